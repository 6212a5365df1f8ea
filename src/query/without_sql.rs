//! What a build without the sql crate says instead.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::spec::Spec;

use crate::outcome::Outcome;
use crate::run::RunFlags;
use crate::tables::Tables;

pub fn run(_: &RunFlags) -> Result<()> {
    bail!(
        Usage,
        "this mrjoin has no SQL, Parquet, ORC or --partition-by; build it without --no-default-features"
    )
}

pub fn join(flags: &RunFlags, _: Spec, _: Tables, _: &mut Outcome) -> Result<()> {
    run(flags)
}

/// The scanner refuses such files by name.
pub fn has_columnar(_: &Tables) -> Result<bool> {
    Ok(false)
}
