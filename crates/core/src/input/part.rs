//! A file or split that is yet to be opened.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::rows::{LineBreaks, Reader};
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The first lines of the file, and maybe all of it. A header that is not in it may be in the next split.
    FirstSplit,
    /// The lines after this byte.
    LaterSplit(u64),
    Whole,
}

pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A Hive partition folder, `name=value`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub name: Text,
    /// `None` for Hive's default partition, which stands for null.
    pub value: Option<Text>,
    /// The table's own path runs through it. It is then a column only for a join that names it.
    pub is_outer: bool,
}

/// The partitions in a file's path, of which the first `depth` components name the table. Outer ones come last.
pub fn partitions_in(components: &[&str], depth: usize) -> Vec<Partition> {
    let decode = |text| Text(percent_decode_str(text).collect());
    let mut partitions: Vec<Partition> = Vec::new();
    for (index, folder) in components[..components.len().saturating_sub(1)].iter().enumerate() {
        if let Some((name, value)) = folder.split_once('=').filter(|(name, _)| !name.is_empty()) {
            let (name, value) = (decode(name), (value != DEFAULT_PARTITION).then(|| decode(value)));
            partitions.retain(|above| !(above.is_outer && above.name == name));
            partitions.push(Partition { name, value, is_outer: index < depth });
        }
    }
    partitions.sort_by_key(|partition| partition.is_outer);
    partitions
}

/// Where bytes come from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub file: String,
    pub extent: Extent,
    pub partitions: Vec<Partition>,
    pub line_breaks: LineBreaks,
}

impl Origin {
    /// Names a line, counted from the start of the extent.
    pub fn place(&self, line: u64) -> String {
        match self.extent {
            Extent::LaterSplit(start) => format!("{}: line {line} of the split at byte {start}", self.file),
            Extent::FirstSplit | Extent::Whole => format!("{}: line {line}", self.file),
        }
    }

    pub fn partition_names(&self) -> Vec<Text> {
        self.partitions.iter().map(|partition| partition.name.clone()).collect()
    }
}

pub struct Part<'a> {
    pub origin: Origin,
    /// Gives the text, decompressed.
    pub open: Box<dyn FnOnce() -> Result<Reader> + Send + 'a>,
}
