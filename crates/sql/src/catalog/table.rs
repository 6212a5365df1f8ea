//! A table, whoever described it.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::DataType;
use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location, local};
use mrjoin_core::parallel::lock;
use mrjoin_storage::Mounts;
use serde::{Deserialize, Serialize};

use super::Latent;
use crate::metastore::Registered;
use crate::syntax::Declaration;
use crate::text::TextLayout;

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    /// Those in the files, then the partitions.
    pub columns: Vec<Column>,
    /// How many are in the files.
    pub stored: usize,
    /// Neither travels to a task, which is given its files.
    #[serde(skip, default = "nowhere")]
    pub location: Location,
    #[serde(skip)]
    pub listing: Listing,
    pub layout: Layout,
    /// Whether its files name its columns, so that a result has a header.
    pub has_header: bool,
    pub declaration: Option<Declaration>,
    /// What does not parse is null.
    pub is_lenient: bool,
}

fn nowhere() -> Location {
    local("")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// In lower case.
    pub name: String,
    pub spelling: String,
    /// An error is the name of a type that cannot be read.
    pub data_type: Result<DataType, String>,
    /// What an undeclared column of text is if a query computes with it.
    #[serde(skip)]
    pub latent: Latent,
    /// A CHAR, whose trailing spaces mean nothing.
    pub is_padded: bool,
    /// It can be named, but is not among `*`.
    pub is_hidden: bool,
}

impl Column {
    pub fn new(spelling: &str, data_type: Result<DataType, String>) -> Column {
        Column {
            name: spelling.to_lowercase(),
            spelling: spelling.into(),
            data_type,
            latent: Latent::Text,
            is_padded: false,
            is_hidden: false,
        }
    }
}

/// How its files are found.
#[derive(Default)]
pub enum Listing {
    /// Under its location.
    #[default]
    Folders,
    Given(Vec<DataFile>),
    Metastore(Box<Registered>, SharedMounts),
}

#[derive(Clone)]
pub struct SharedMounts(Arc<Mutex<Mounts>>);

impl SharedMounts {
    pub fn new(mounts: Mounts) -> SharedMounts {
        SharedMounts(Arc::new(Mutex::new(mounts)))
    }

    pub fn locate(&self, path: &str) -> Result<Location> {
        lock(&self.0).locate(path)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Layout {
    Text(Arc<TextLayout>),
    /// Parquet or ORC, which a file's first bytes tell apart.
    Columnar,
}

#[derive(Clone)]
pub struct TableFile {
    pub file: DataFile,
    pub layout: Layout,
    /// The value of each partition column.
    pub partition: Arc<[Option<String>]>,
    /// The bytes whose lines or row groups are read, if not all.
    pub range: Option<Range<u64>>,
}

impl Table {
    pub fn partition_columns(&self) -> &[Column] {
        &self.columns[self.stored..]
    }

    pub fn text_layout(&self) -> Option<&Arc<TextLayout>> {
        match &self.layout {
            Layout::Text(layout) => Some(layout),
            Layout::Columnar => None,
        }
    }
}
