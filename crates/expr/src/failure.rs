//! What becomes of a value that cannot be computed.

use std::hash::{Hash, Hasher};
use std::sync::Mutex;

use mrjoin_core::error::{Error, Kind};
use mrjoin_syntax::Position;
use mrjoin_values::Dialect;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum OnFailure {
    #[default]
    Stop,
    /// As in Hive, a bad value gives NULL, and the account counts it. An overflow still stops the query.
    Count,
    /// As TRY_CAST asks.
    Null,
}

/// Where an operation was written, and what it does if it fails.
#[derive(Clone, Copy, Debug, Default, Eq, Serialize, Deserialize)]
pub struct Site {
    pub position: Position,
    pub on_failure: OnFailure,
}

/// The same expression in two places is the same, as in SELECT and GROUP BY.
impl PartialEq for Site {
    fn eq(&self, other: &Site) -> bool {
        self.on_failure == other.on_failure
    }
}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.on_failure.hash(state);
    }
}

/// Why one row has no result.
#[derive(Clone, Debug)]
pub enum Fault {
    /// One for which Hive gives NULL.
    BadValue(String),
    /// One for which no dialect's answer is right, or none has one.
    Fatal(String),
}

pub type Outcome<T> = Result<T, Fault>;

impl Fault {
    pub fn overflow(operation: impl std::fmt::Display) -> Fault {
        Fault::Fatal(format!("overflow in {operation}"))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        let (Fault::BadValue(message) | Fault::Fatal(message)) = fault;
        Error::new(Kind::Data, message)
    }
}

/// The values that became NULL on one line of a script.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nulled {
    pub line: u32,
    pub values: u64,
    pub example: String,
}

impl Nulled {
    /// `all` stays in the order of the lines.
    pub fn add_to(self, all: &mut Vec<Nulled>) {
        match all.binary_search_by_key(&self.line, |known| known.line) {
            Ok(index) => all[index].values += self.values,
            Err(index) => all.insert(index, self),
        }
    }
}

/// What all expressions of a running statement share.
#[derive(Debug, Default)]
pub struct Environment {
    pub dialect: Dialect,
    pub nulled: Mutex<Vec<Nulled>>,
}

impl Environment {
    pub fn new(dialect: Dialect) -> Environment {
        Environment { dialect, nulled: Mutex::default() }
    }
}
