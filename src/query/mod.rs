//! What `mrjoin` does through the sql crate: `-e` and `-f`, Parquet, ORC and partitioned output.

mod flags;
#[cfg(feature = "sql")]
mod front;
#[cfg(feature = "sql")]
mod script;
#[cfg(feature = "sql")]
mod verdict;
#[cfg(not(feature = "sql"))]
mod without_sql;

pub use flags::QueryFlags;
#[cfg(feature = "sql")]
pub use flags::parse_pair;
#[cfg(feature = "sql")]
pub use front::CommandFront;
use mrjoin_core::error::Result;
use mrjoin_core::spec::Spec;
#[cfg(feature = "sql")]
pub use script::{OnCluster, advice, has_columnar, join, read_script, run};
#[cfg(not(feature = "sql"))]
pub use without_sql::{OnCluster, has_columnar, join, run};

use crate::common::CommonFlags;

pub type FindCluster<'a> = dyn Fn(&Spec) -> Result<OnCluster> + Sync + 'a;

/// What `run` or `submit` asks for.
#[cfg_attr(not(feature = "sql"), expect(dead_code))]
pub struct Request<'a> {
    pub common: &'a CommonFlags,
    pub output: Option<&'a str>,
    /// For what runs on this machine.
    pub threads: usize,
    pub is_dry: bool,
    pub cluster: Option<&'a FindCluster<'a>>,
}
