//! An output never replaces an input.

use super::{DataFile, FileType, Location, local};
use crate::error::{Result, bail};

pub fn refuse_inputs<'a>(target: &Location, inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    // Standard input may be redirected from the target.
    let is_stdin =
        |input: &DataFile| input.status.file_type == FileType::Stream && target.holds(&local("/dev/stdin"));
    let is_replaced =
        |input: &&DataFile| target.holds(&input.location) || target.holds(&input.root()) || is_stdin(input);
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
