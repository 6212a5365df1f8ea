//! A table, whoever described it.

use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::DataType;
use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::parallel::lock;
use mrjoin_storage::Mounts;

use super::Latent;
use crate::metastore::Registered;
use crate::syntax::Declaration;
use crate::text::TextLayout;

pub struct Table {
    pub name: String,
    /// Those in the files, then the partitions.
    pub columns: Vec<Column>,
    /// How many are in the files.
    pub stored: usize,
    pub location: Location,
    pub listing: Listing,
    pub layout: Layout,
    /// Whether its files name its columns, so that a result has a header.
    pub has_header: bool,
    pub declaration: Option<Declaration>,
    /// What does not parse is null.
    pub is_lenient: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    /// In lower case.
    pub name: String,
    pub spelling: String,
    /// An error is the name of a type that cannot be read.
    pub data_type: Result<DataType, String>,
    /// What an undeclared column of text is if a query computes with it.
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
pub enum Listing {
    /// Under its location.
    Folders,
    Given(Vec<DataFile>),
    Metastore(Box<Registered>, SharedMounts),
}

#[derive(Clone, Default)]
pub struct SharedMounts(Arc<Mutex<Mounts>>);

impl SharedMounts {
    pub fn locate(&self, path: &str) -> Result<Location> {
        lock(&self.0).locate(path)
    }
}

#[derive(Clone)]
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
