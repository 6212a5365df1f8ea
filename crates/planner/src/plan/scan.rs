//! Scans.

use std::sync::Arc;

use mrjoin_core::side::Side;
use mrjoin_expr::{Column, ColumnId, Expr};
use mrjoin_formats::{Field, Reading, Split};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Scan {
    /// Which of the program's tables it reads.
    pub table: usize,
    pub name: String,
    pub columns: Vec<(Column, Field)>,
    /// As those of a filter. A column is decoded only for the rows that pass the conditions before its first use.
    pub conditions: Vec<Expr>,
    /// Those that have chosen the files, and so need no test.
    pub partition_conditions: Vec<Expr>,
    pub runtime_filters: Vec<RuntimeFilter>,
    /// The files, once they are listed. A task is told its own.
    #[serde(skip)]
    pub splits: Arc<Vec<Split>>,
    /// Without its fields, which are those of the columns.
    pub reading: Arc<Reading>,
    /// Its line in the account.
    pub line: usize,
}

/// The keys of a join's build side, by which a scan drops rows that can have no partner.
#[derive(Clone, Serialize, Deserialize)]
pub struct RuntimeFilter {
    pub filter: usize,
    pub column: Column,
    /// Below an aggregate it must drop all of a group or none, or a partial sum could cause an error.
    pub is_required: bool,
    /// The join's line and side, if the scan is right below it. The rows that are dropped are then its unmatched ones.
    pub counts_for: Option<(usize, Side)>,
}

impl Scan {
    pub fn field(&self, id: ColumnId) -> Option<&Field> {
        self.columns.iter().find(|(column, _)| column.id == id).map(|(_, field)| field)
    }

    pub fn reading_of<'a>(&self, fields: impl IntoIterator<Item = &'a Field>) -> Arc<Reading> {
        Arc::new(Reading { fields: fields.into_iter().cloned().collect(), ..Reading::clone(&self.reading) })
    }

    pub fn bytes(&self) -> u64 {
        self.splits.iter().map(Split::bytes).sum()
    }
}
