//! The file `_mrjoin`, which says what we wrote in a folder: a line for each file, with its size and name.

use std::collections::HashSet;
use std::io::Read;

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{FileType, Location, Status};

const MARKER: &str = "_mrjoin";
const SUCCESS: &str = "_SUCCESS";

fn line(name: &str, status: &Status) -> String {
    format!("{}\t{name}", status.size)
}

/// Marks a finished folder as ours.
pub fn write(folder: &Location) -> Result<()> {
    if folder.join(SUCCESS).status()?.is_none() {
        folder.join(SUCCESS).write(std::io::empty())?;
    }
    let lines: String = folder.list()?.iter().map(|(name, status)| line(name, status) + "\n").collect();
    folder.join(MARKER).write(lines.as_bytes())
}

pub enum Contents {
    /// Or nothing.
    Ours,
    /// There is no marker.
    Foreign,
    /// Somebody added or changed this entry.
    Mixed(String),
}

pub fn judge(folder: &Location) -> Result<Contents> {
    let (entries, marker) = (folder.list()?, folder.join(MARKER));
    if !entries.iter().any(|(name, _)| name == MARKER) {
        return Ok(if entries.is_empty() { Contents::Ours } else { Contents::Foreign });
    }
    let mut text = String::new();
    marker.open(0, u64::MAX)?.read_to_string(&mut text).context(Kind::Input, &marker)?;
    let written: HashSet<_> = text.lines().collect();
    let is_ours = |(name, status): &(String, Status)| {
        // Hadoop's local file system keeps a checksum beside each file.
        let checked = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc"));
        let is_listed = match checked.unwrap_or(name) {
            MARKER | SUCCESS => true,
            // Version 0.1 left the marker empty.
            part if written.is_empty() || checked.is_some() => is_part(part),
            _ => written.contains(line(name, status).as_str()),
        };
        is_listed && status.file_type == FileType::Regular
    };
    Ok(entries
        .into_iter()
        .find(|entry| !is_ours(entry))
        .map_or(Contents::Ours, |(name, _)| Contents::Mixed(name)))
}

fn is_part(name: &str) -> bool {
    let stem = mrjoin_core::rows::Codec::split_suffix(name).0.trim_end_matches(".csv");
    let number = ["part-m-", "part-r-", "part-"].iter().find_map(|prefix| stem.strip_prefix(prefix));
    number.is_some_and(|number| number.len() >= 5 && number.bytes().all(|byte| byte.is_ascii_digit()))
}
