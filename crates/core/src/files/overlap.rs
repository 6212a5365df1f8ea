//! An output never replaces an input.

use super::{DataFile, FileType, Location, local};
use crate::error::{Result, bail};

pub fn refuse_inputs<'a>(target: &Location, inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    if target.status()?.is_none() {
        return Ok(());
    }
    let target_once = target.at(target.fs.canonical(&target.path));
    // Standard input may be redirected from the target.
    let is_replaced = |input: &&DataFile| match input.status.file_type {
        FileType::Stream if target_once.holds_canonical(&local("/dev/stdin")) => true,
        _ => target_once.holds_canonical(&input.location) || target_once.holds_canonical(&input.root()),
    };
    match inputs.into_iter().find(is_replaced) {
        Some(input) => bail!(Output, "{target}: the output would replace the input {}", input.location),
        None => Ok(()),
    }
}

/// With `> folder/out`, a join of that folder would read its own rows, perhaps for ever.
pub fn refuse_redirected_input<'a>(inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    let stdout = local("/dev/stdout");
    match stdout.status() {
        Ok(Some(status)) if status.file_type == FileType::Regular => refuse_inputs(&stdout, inputs),
        _ => Ok(()),
    }
}
