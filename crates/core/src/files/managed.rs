//! Recognises tables whose files are not their rows: a log or a catalog says which of them count.

use std::collections::HashSet;

use super::Location;
use crate::error::{Error, Result, bail, error};

/// The folder in which a statement keeps the steps that put its partitions in place.
pub const COMMIT: &str = ".mrjoin-commit";

fn refusal(folder: &Location, kind: &str) -> Error {
    error!(
        Data,
        "{folder} is {kind}, whose files also hold deleted, old and uncommitted rows; \
         export it to a plain table with Hive or Spark"
    )
}

/// The kind of table that a folder is, if it has an entry of this name.
fn kind_shown_by(folder: &Location, name: &str) -> Option<&'static str> {
    // Hive pads its write ids to seven digits, which tells them from dates.
    let is_id = |id: &str| id.len() == 7 && id.bytes().all(|byte| byte.is_ascii_digit());
    let is_transaction =
        |prefix| name.strip_prefix(prefix).and_then(|ids| ids.split('_').next()).is_some_and(is_id);
    let has_snapshots = || {
        let names = folder.fs.names(&folder.join(name).path);
        names.is_ok_and(|names| names.iter().any(|name| name.contains(".metadata.json")))
    };
    match name {
        "_delta_log" => Some("a Delta table"),
        ".hoodie" => Some("a Hudi table"),
        "_spark_metadata" => Some("the output of a Structured Streaming query"),
        "metadata" if has_snapshots() => Some("an Iceberg table"),
        "_orc_acid_version" | "_metadata_acid" => Some("a transactional Hive table"),
        _ => ["base_", "delta_", "delete_delta_"]
            .into_iter()
            .any(is_transaction)
            .then_some("a transactional Hive table"),
    }
}

pub(super) fn refuse_entry(folder: &Location, name: &str) -> Result<()> {
    if name == COMMIT {
        bail!(
            Input,
            "{folder} may hold old and new partitions, since a statement is writing it or was killed; \
             the next query that reads it finishes that work"
        );
    }
    kind_shown_by(folder, name).map_or(Ok(()), |kind| Err(refusal(folder, kind)))
}

/// Refuses a path that lies inside such a table. `cleared` has the paths that were looked at before.
pub(super) fn refuse_inside(path: &Location, cleared: &mut HashSet<String>) -> Result<()> {
    let mut entry = path.at(path.fs.canonical(&path.path));
    while entry.path != "/" && cleared.insert(entry.path.clone()) {
        let folder = entry.parent();
        refuse_entry(&folder, if entry.name() == "data" { "metadata" } else { entry.name() })?;
        if !cleared.contains(&folder.path) {
            for log in ["_delta_log", ".hoodie"] {
                if folder.join(log).status().is_ok_and(|status| status.is_some()) {
                    refuse_entry(&folder, log)?;
                }
            }
        }
        entry = folder;
    }
    Ok(())
}
