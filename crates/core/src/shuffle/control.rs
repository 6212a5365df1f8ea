//! The records in which each mapper tells every reducer what it is doing and what it did.

use serde::{Deserialize, Serialize};

use super::wire::malformed;
use crate::error::{Result, bail};
use crate::plan::FileSchema;
use crate::rows::Format;
use crate::side::{Side, Sides};
use crate::spec::Spec;

/// Every control record starts with this, so that other versions are refused whatever else they change.
const SIGNATURE: &str = "mrjoin/1 ";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Control {
    /// Sent twice, so that `sort -u` shows even when no row is repeated.
    Start(Vec<Split>),
    End(Box<End>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Split {
    /// `None` for standard input that nothing names.
    pub file: Option<String>,
    pub start: u64,
    /// `None` for all of the file.
    pub length: Option<u64>,
}

/// What all mappers of a join must agree on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShufflePlan {
    pub spec: Spec,
    pub held: Side,
    /// The number of mappers, where Hadoop tells it.
    pub mappers: Option<usize>,
    /// Whether `mrjoin` listed the tables. If so, a side that sends nothing is empty and not misnamed.
    pub planned: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub splits: Vec<Split>,
    #[serde(rename = "terms")]
    pub shuffle_plan: ShufflePlan,
    /// The paths of `--left` and `--right` that matched, by position.
    pub names: Vec<(Side, usize)>,
    pub tables: Sides<Option<TableSeen>>,
    /// The rows sent to the reducer that gets this record.
    pub rows: Sides<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableSeen {
    #[serde(rename = "witness")]
    pub file_schema: Option<FileSchema>,
    /// The format of the pieces sent. The left table's is the output's; the right's
    /// mappers may not know that.
    pub format: Format,
}

impl Control {
    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{SIGNATURE}{}", serde_json::to_string(self).expect("control records serialise")).into_bytes()
    }

    pub fn parse(value: &[u8]) -> Result<Control> {
        match value.strip_prefix(SIGNATURE.as_bytes()) {
            Some(json) => serde_json::from_slice(json).map_err(|_| malformed()),
            None if value.starts_with(b"mrjoin/") => {
                bail!(Shuffle, "the mapper is from another version of mrjoin than the reducer")
            }
            None => Err(malformed()),
        }
    }
}

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.file.as_deref().unwrap_or("standard input"))?;
        if self.start > 0 { write!(f, " from byte {}", self.start) } else { Ok(()) }
    }
}
