//! Statements as they were written.

mod expression;
mod query;
mod statement;

use std::fmt;

pub use expression::*;
pub use query::*;
pub use statement::*;

use crate::Position;

#[derive(Clone, Debug)]
pub struct Name {
    /// In lower case, as names are compared.
    pub key: String,
    pub spelling: String,
    pub is_quoted: bool,
    pub position: Position,
}

impl Name {
    pub fn new(spelling: &str, position: Position) -> Name {
        Name { key: spelling.to_lowercase(), spelling: spelling.into(), is_quoted: false, position }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.key)
    }
}

/// In lower case.
#[derive(Clone, Debug, Default)]
pub struct TableName {
    pub database: Option<String>,
    pub table: String,
    pub position: Position,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.table),
            None => f.write_str(&self.table),
        }
    }
}
