//! What `mrjoin` does through the sql crate: `-e` and `-f`, Parquet, ORC and partitioned output.

mod flags;
#[cfg(feature = "sql")]
mod runner;
#[cfg(feature = "sql")]
mod script;
#[cfg(feature = "sql")]
mod verdict;
#[cfg(not(feature = "sql"))]
mod without_sql;

pub use flags::QueryFlags;
#[cfg(feature = "sql")]
pub use script::{advice, has_columnar, join, run};
#[cfg(not(feature = "sql"))]
pub use without_sql::{has_columnar, join, run};

use crate::common::CommonFlags;
use crate::submit::JobFlags;

/// What `run` or `submit` asks for.
#[cfg_attr(not(feature = "sql"), expect(dead_code))]
pub struct Request<'a> {
    pub common: &'a CommonFlags,
    pub output: Option<&'a str>,
    /// For what runs on this machine.
    pub threads: usize,
    pub is_dry: bool,
    pub job: Option<&'a JobFlags>,
}
