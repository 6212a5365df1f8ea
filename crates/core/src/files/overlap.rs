//! An output never replaces an input.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{DataFile, FileType, Location, local};
use crate::error::{Result, bail};

pub fn refuse_inputs<'a>(target: &Location, inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    if target.status()?.is_none() { Ok(()) } else { refuse_inputs_in(std::slice::from_ref(target), inputs) }
}

/// For targets that exist. Both they and the inputs may be thousands, so no pair of them is compared.
pub fn refuse_inputs_in<'a>(
    targets: &[Location],
    inputs: impl IntoIterator<Item = &'a DataFile>,
) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    let mut by_path = HashMap::<_, Vec<_>>::new();
    for target in targets {
        by_path.entry(PathBuf::from(target.fs.canonical(&target.path))).or_default().push(target);
    }
    let holder_of = |place: &Location| {
        let path = place.fs.canonical(&place.path);
        let mut above = Path::new(&path).ancestors().filter_map(|folder| by_path.get(folder)).flatten();
        above.find(|target| target.holds(place))
    };
    for input in inputs {
        // Standard input may be redirected from a target.
        let redirected = (input.status.file_type == FileType::Stream).then(|| local("/dev/stdin"));
        if let Some(target) =
            [&input.location, &input.root()].into_iter().chain(&redirected).find_map(holder_of)
        {
            bail!(Output, "{target}: the output would replace the input {}", input.location);
        }
    }
    Ok(())
}

/// With `> folder/out`, a join of that folder would read its own rows, perhaps for ever.
pub fn refuse_redirected_input<'a>(inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    let stdout = local("/dev/stdout");
    match stdout.status() {
        Ok(Some(status)) if status.file_type == FileType::Regular => refuse_inputs(&stdout, inputs),
        _ => Ok(()),
    }
}
