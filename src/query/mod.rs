//! What `mrjoin run` does through the sql crate: `-e` and `-f`, Parquet, ORC and partitioned output.

mod flags;
#[cfg(feature = "sql")]
mod script;
#[cfg(feature = "sql")]
mod verdict;
#[cfg(not(feature = "sql"))]
mod without_sql;
#[cfg(feature = "sql")]
mod writing;

pub use flags::QueryFlags;
#[cfg(feature = "sql")]
pub use script::{has_columnar, join, run};
#[cfg(not(feature = "sql"))]
pub use without_sql::{has_columnar, join, run};
