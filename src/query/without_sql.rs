//! What a build without the sql crate says instead.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::spec::Spec;

use super::Request;
use crate::outcome::Outcome;
use crate::tables::Tables;

pub struct OnCluster;

pub fn run(_: &Request) -> Result<()> {
    bail!(
        Usage,
        "this mrjoin has no SQL, Parquet, ORC or --partition-by; build it without --no-default-features"
    )
}

pub fn join(request: &Request, _: Spec, _: Tables, _: &mut Outcome) -> Result<()> {
    run(request)
}

/// The scanner refuses such files by name.
pub fn has_columnar(_: &Tables) -> Result<bool> {
    Ok(false)
}
