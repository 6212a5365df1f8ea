//! One table of a plan: how its files are opened, and what is made of its rows.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Projection, Schema};
use crate::error::Result;
use crate::side::Side;
use crate::spec::{BadRows, Column, Ignore, Selected, Spec, TableSpec};
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableId {
    /// One of the two that flags join.
    Side(Side),
    /// One of a query's.
    Named(String),
}

impl TableId {
    /// The format flag that applies to this table.
    pub fn flag(&self, name: &str) -> String {
        match self {
            TableId::Side(side) => format!("--{side}-{name}"),
            TableId::Named(_) => format!("--{name}"),
        }
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            TableId::Side(side) => side.fmt(f),
            TableId::Named(name) => name.fmt(f),
        }
    }
}

/// All that reading a table takes. It says nothing of the join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableDef {
    pub id: TableId,
    pub format: TableSpec,
    pub rules: RowRules,
    /// The names by which its columns may be referred to.
    pub names: Vec<Text>,
    /// The columns that it must have.
    pub wanted: Vec<Column>,
    pub key_is_default: bool,
    /// How much is read at a time. The default leaves a chunk, its records and their output in the L2 cache.
    pub chunk_size: usize,
}

/// Which lines are rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowRules {
    pub bad_rows: BadRows,
    /// Nothing is judged by its looks.
    pub as_is: bool,
    /// Hive's: every line is a row, missing last columns are null, and further ones are ignored.
    pub is_declared: bool,
    /// The user has said whether values are quoted.
    pub knows_quotes: bool,
    /// In a table of one column, `""` is a row, which a query writes for the empty string.
    pub keeps_quoted_blanks: bool,
}

impl TableDef {
    pub fn new(id: TableId, format: TableSpec, rules: RowRules) -> TableDef {
        TableDef {
            id,
            format,
            rules,
            names: Vec::new(),
            wanted: Vec::new(),
            key_is_default: false,
            chunk_size: 64 << 10,
        }
    }

    pub fn of(spec: &Spec, side: Side) -> TableDef {
        let selected = spec.select.iter().flat_map(|item| match item.source() {
            Selected::Qualified(owner, columns) if *owner == side => columns.clone(),
            Selected::Onward { side: owner, first } if *owner == side => vec![Column::Number(*first)],
            _ => Vec::new(),
        });
        TableDef {
            names: spec.names_for(side).cloned().collect(),
            wanted: spec.tables[side].key.iter().cloned().chain(selected).collect(),
            key_is_default: spec.key_is_default,
            ..TableDef::new(TableId::Side(side), spec.tables[side].clone(), RowRules::of(spec, side))
        }
    }

    /// The flag that keeps a header in `line` out of the rows. One with other names than `--columns` must be skipped.
    pub fn flag_for_header(&self, names: &[Text], line: u64) -> String {
        let given = Schema::given(&self.format, self.format.format_of(""));
        match given.is_none_or(|given| given.width == names.len() && given.agrees_with(names)) {
            true => self.id.flag("header"),
            false => format!("{} {line}", self.id.flag("skip")),
        }
    }

    pub fn is_named(&self, name: &Text) -> bool {
        self.names.iter().any(|named| named.resembles(name))
    }
}

impl RowRules {
    pub fn of(spec: &Spec, side: Side) -> RowRules {
        let knows_quotes = spec.tables[side].quotes.is_some();
        RowRules {
            bad_rows: spec.bad_rows,
            as_is: spec.as_is,
            is_declared: false,
            knows_quotes,
            keeps_quoted_blanks: false,
        }
    }
}

/// How a table's rows become records. It has no names left to resolve.
#[derive(Clone, Debug)]
pub struct Scan {
    pub schema: Schema,
    pub rules: RowRules,
    pub projection: Projection,
    pub nulls: Vec<Text>,
    pub ignore: Vec<Ignore>,
    pub keeps_null_keys: bool,
    /// As in a query: `\N` in any column is written as the output's null, and a key of `""` is no null.
    pub has_one_null: bool,
}

impl Scan {
    pub fn bind(spec: &Spec, side: Side, schema: &Schema) -> Result<Scan> {
        Ok(Scan {
            projection: Projection::new(spec, side, schema)?,
            schema: schema.clone(),
            rules: RowRules::of(spec, side),
            nulls: spec.nulls.clone(),
            ignore: spec.ignore.clone(),
            keeps_null_keys: spec.how.writes_alone(side, false),
            has_one_null: false,
        })
    }
}
