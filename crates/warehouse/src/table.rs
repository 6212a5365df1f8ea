//! A table as a query sees it.

use std::rc::Rc;
use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::spec::BadRows;
use mrjoin_core::text::Text;
use mrjoin_formats::{Field, Layout, Reading, Source, Split};
use mrjoin_values::{Dialect, Type};

use crate::definition::Definition;
use crate::places::Places;
use crate::settings::Settings;
use crate::store::Store;

pub struct Table {
    pub name: String,
    /// Those in its files, and then those that its partitions give.
    pub columns: Vec<TableColumn>,
    /// How many are in its files.
    pub stored: usize,
    pub location: Location,
    pub listing: Listing,
    pub layout: Layout,
    /// Whether its files name the columns.
    pub has_header: bool,
    /// `None` if it is just files.
    pub definition: Option<Definition>,
    pub bad_rows: BadRows,
    /// Of a table that is just files: some of them, and the values that its partition folders had.
    pub(crate) looked_at: (Vec<Split>, Vec<(Text, Text)>),
}

#[derive(Clone)]
pub struct TableColumn {
    /// In lower case.
    pub name: String,
    pub spelling: String,
    /// An error is the name of one that cannot be read.
    pub ty: Result<Type, String>,
    /// A folder above the table is a column only for a query that names it.
    pub is_hidden: bool,
}

pub enum Listing {
    /// Whatever is in its folder.
    Folders,
    /// Its partitions are those that a store has.
    Registered {
        store: Rc<dyn Store>,
        places: Places,
        settings: Settings,
    },
    Given(Vec<DataFile>),
}

impl TableColumn {
    pub fn new(spelling: &str, ty: Result<Type, String>) -> TableColumn {
        TableColumn { name: spelling.to_lowercase(), spelling: spelling.into(), ty, is_hidden: false }
    }
}

impl Table {
    pub fn partition_columns(&self) -> &[TableColumn] {
        &self.columns[self.stored..]
    }

    /// For files that are to give a declared table its columns.
    pub fn refuse_partitions(&self) -> Result<()> {
        if self.partition_columns().iter().any(|key| !key.is_hidden) {
            bail!(
                Usage,
                "finding the partitions of {} from its folders is not supported; declare its columns",
                self.name
            );
        }
        Ok(())
    }

    /// Whether a column is text only because nobody has said what it is.
    pub fn is_untyped(&self, column: usize) -> bool {
        self.definition.is_none() && (column >= self.stored || self.layout.as_text().is_some())
    }

    /// Where a scan finds a column that has this type.
    pub fn source_of(&self, column: usize, ty: &Type) -> Source {
        column.checked_sub(self.stored).map_or(Source::Stored(column, ty.clone()), Source::Partition)
    }

    pub fn reading(&self, fields: Vec<Field>, dialect: &Dialect) -> Arc<Reading> {
        Arc::new(Reading {
            table: self.name.clone(),
            column_names: self.columns[..self.stored].iter().map(|column| column.name.clone()).collect(),
            fields,
            forgives_bad_values: self.definition.is_some() && self.bad_rows == BadRows::Pad,
            dialect: dialect.clone(),
        })
    }
}
