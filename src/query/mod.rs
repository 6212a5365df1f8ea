//! `mrjoin run -e` and `-f`.

mod flags;
#[cfg(feature = "sql")]
mod script;
#[cfg(feature = "sql")]
mod verdict;

pub use flags::QueryFlags;
#[cfg(feature = "sql")]
pub use script::run;

#[cfg(not(feature = "sql"))]
pub fn run(_: &crate::run::RunFlags) -> mrjoin_core::error::Result<()> {
    mrjoin_core::error::bail!(
        Usage,
        "this mrjoin was built without SQL; build it without --no-default-features"
    )
}
