//! Where in a script a mistake is, and what may have been meant.

use std::fmt;

use mrjoin_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

/// Both count from 1. The default is nowhere, as for a plan that flags made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Position = Position { line: 1, column: 1 };

    pub fn after(self, text: &str) -> Position {
        let step = |Position { line, column }, c| match c {
            '\n' => Position { line: line + 1, column: 1 },
            _ => Position { line, column: column + 1 },
        };
        text.chars().fold(self, step)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

pub trait Place {
    /// Gives an error its place, unless it has a more exact one.
    fn place(self, position: Position) -> Self;
}

impl Place for Error {
    fn place(self, position: Position) -> Error {
        if position == Position::default() || self.message.starts_with("line ") {
            self
        } else {
            self.at(position)
        }
    }
}

impl<T> Place for Result<T> {
    fn place(self, position: Position) -> Result<T> {
        self.map_err(|error| error.place(position))
    }
}

/// A suggestion for a name that is not known, or nothing if no name is near enough to be a slip of the hand.
pub fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let most_slips = (name.chars().count() / 3).clamp(1, 3);
    let slips = known.into_iter().map(|other| (strsim::osa_distance(name, other.as_ref()), other));
    let near = slips.filter(|(slips, _)| (1..=most_slips).contains(slips) && *slips < name.chars().count());
    match near.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref()))) {
        Some((_, other)) => format!(" (the nearest is {})", other.as_ref()),
        None => String::new(),
    }
}
