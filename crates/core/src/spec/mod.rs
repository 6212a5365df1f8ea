//! What the user asked for. Nothing here has looked at a table.

mod advice;
pub mod columns;
mod flags;
pub mod names;
mod table;

pub use advice::advice;
pub use columns::{Column, Selected};
pub use flags::{JoinFlags, parse_size};
use serde::{Deserialize, Serialize};
pub use table::{Columns, TableSpec};

use crate::error::{Result, bail};
use crate::rows::{Delimiter, Format};
use crate::side::{Side, Sides};
use crate::text::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JoinType {
    #[default]
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

impl JoinType {
    /// Whether rows that match are written as pairs.
    #[inline]
    pub fn pairs(self) -> bool {
        !matches!(self, JoinType::Semi | JoinType::Anti)
    }

    /// Whether a row of `side` is written on its own, once it is known whether it `matched`.
    #[inline]
    pub fn writes_alone(self, side: Side, matched: bool) -> bool {
        use JoinType::*;
        match side {
            Side::Left if matched => self == Semi,
            Side::Left => matches!(self, Left | Full | Anti),
            Side::Right => !matched && matches!(self, Right | Full),
        }
    }

    /// Whether rows of `side` are ever written on their own. Each must then be in just one task.
    pub fn preserves(self, side: Side) -> bool {
        self.writes_alone(side, true) || self.writes_alone(side, false)
    }
}

impl std::fmt::Display for JoinType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BadRows {
    #[default]
    Fail,
    Skip,
    Pad,
}

/// A difference between keys that `--ignore` can overlook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ignore {
    Case,
    Spaces,
    Zeros,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub how: JoinType,
    pub tables: Sides<TableSpec>,
    /// Empty for the default row.
    pub select: Vec<Selected>,
    pub fill: Option<Text>,
    pub nulls: Vec<Text>,
    pub ignore: Vec<Ignore>,
    pub unique: Option<Side>,
    pub bad_rows: BadRows,
    pub memory: Option<u64>,
    pub output_delimiter: Option<Delimiter>,
    pub output_header: bool,
    #[serde(default)]
    pub key_is_default: bool,
    /// Turns off the checks that judge a file by its looks.
    #[serde(default)]
    pub as_is: bool,
}

impl Spec {
    /// The side to hold where sizes are unknown. Repeated keys show only in a table that is held.
    pub fn held(&self) -> Side {
        self.unique.unwrap_or(Side::Right)
    }

    /// The output's format, given the left table's.
    pub fn output_format(&self, left: Format) -> Format {
        let left = Format { delimiter: left.delimiter.written(), ..left };
        let other = self
            .output_delimiter
            .map(Delimiter::written)
            .filter(|&other| other != left.delimiter || left.escapes);
        other.map_or(left, |delimiter| Format::new(delimiter, None))
    }

    /// The names by which the flags may refer to columns of a table.
    pub fn names_for(&self, side: Side) -> impl Iterator<Item = &Text> {
        let bare = self.select.iter().filter_map(|item| match item.source() {
            Selected::Bare(name) => Some(name),
            _ => None,
        });
        self.tables[side].named.iter().chain(bare)
    }

    /// Makes both sides read the one table alike, so that a header is not data to either.
    pub fn make_self_join(&mut self) -> Result<()> {
        let Sides { left, right } = &mut self.tables;
        let reading = |table: &TableSpec| {
            (table.delimiter, table.quotes, table.escapes, table.header, table.columns.clone(), table.skip)
        };
        if reading(left) != reading(right) {
            bail!(Usage, "a self-join reads one table; give its format without --left-... and --right-...");
        }
        left.named.extend(right.named.clone());
        right.named = left.named.clone();
        Ok(())
    }
}
