//! A table's columns.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail, error};
use crate::rows::Format;
use crate::side::Side;
use crate::spec::{Column, TableSpec};
use crate::text::{Text, count, list};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub format: Format,
    /// The number of columns in the file. Partition columns follow them.
    pub width: usize,
    pub header: bool,
    /// Unknown, despite a header, in a split that does not start the file.
    pub names: Option<Vec<Text>>,
    pub partitions: Vec<Text>,
    /// How many of those, at the end, stay out of the default row.
    #[serde(default)]
    pub outer_partitions: usize,
}

/// How well a column answers to a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Fit {
    /// The name is `key`, and this is the key.
    Fallback,
    Loose,
    Exact,
}

impl Shape {
    /// The shape that `--columns` gives.
    pub fn given(table: &TableSpec, format: Format) -> Option<Shape> {
        let (header, names) = (table.has_header(&[]), table.given_names().map(<[Text]>::to_vec));
        let width = table.columns.as_ref()?.width();
        Some(Shape { format, width, header, names, partitions: Vec::new(), outer_partitions: 0 })
    }

    pub fn total_width(&self) -> usize {
        self.width + self.partitions.len()
    }

    pub fn name(&self, column: usize) -> Option<&Text> {
        match column.checked_sub(self.width) {
            Some(partition) => self.partitions.get(partition),
            None => self.names.as_ref()?.get(column),
        }
    }

    pub(super) fn lacks_its_names(&self) -> bool {
        self.header && self.names.is_none()
    }

    pub(super) fn find(&self, name: &Text) -> Result<Option<(usize, Fit)>> {
        for fit in [Fit::Exact, Fit::Loose] {
            let fits = |known: &Text| if fit == Fit::Exact { known == name } else { known.resembles(name) };
            let mut found = (0..self.total_width()).filter(|&column| self.name(column).is_some_and(fits));
            match (found.next(), found.next()) {
                (Some(column), None) => return Ok(Some((column, fit))),
                (Some(a), Some(b)) => {
                    bail!(Usage, "columns {} and {} are both called {name}; use a number", a + 1, b + 1)
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// A column's position, from 0.
    pub fn resolve(&self, side: Side, column: &Column) -> Result<usize> {
        let found = match column {
            Column::Number(number) => number.checked_sub(1).filter(|&index| index < self.total_width()),
            Column::Name(name) => self.find(name)?.map(|(index, _)| index),
        };
        found.ok_or_else(|| match column {
            Column::Name(_) if self.lacks_its_names() => names_needed(side),
            Column::Number(number)
                if self.find(&Text(number.to_string().into())).is_ok_and(|named| named.is_some()) =>
            {
                error!(
                    Usage,
                    "the {side} table has no column {number}; as a name, write it as '\"{number}\"'"
                )
            }
            _ if self.width == 1 => error!(
                Usage,
                "the {side} table has no column {column}: split at {}, it has {}; check --delimiter",
                self.format.delimiter,
                self.describe()
            ),
            _ => error!(Usage, "the {side} table has no column {column}; it has {}", self.describe()),
        })
    }

    pub fn describe(&self) -> String {
        let columns = count(self.total_width(), "column");
        match &self.names {
            Some(names) => format!("{columns} ({})", list(names.iter().chain(&self.partitions))),
            None => columns,
        }
    }

    /// Whether these are its names, as far as it has any. Loosely equal will do,
    /// unless it confuses two columns.
    pub fn agrees_with(&self, names: &[Text]) -> bool {
        let Some(ours) = &self.names else { return true };
        let exact: HashSet<_> = ours.iter().collect();
        let agree = |(a, b): (&Text, &Text)| a == b || (a.resembles(b) && !exact.contains(b));
        ours.len() == names.len() && ours.iter().zip(names).all(agree)
    }
}

pub(super) fn names_needed(side: Side) -> Error {
    error!(
        Usage,
        "this split does not start with the {side} table's header; give the names with --{side}-columns"
    )
}

/// A table's shape, and the file that showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub file: String,
    pub shape: Shape,
}

impl Witness {
    /// All files of a table must have one shape.
    pub fn confirm(&self, other: &Witness) -> Result<()> {
        let (ours, theirs) = (&self.shape, &other.shape);
        let differ = |has: &dyn Fn(&Shape) -> String, advice: &str| {
            Err(error!(
                Data,
                "{} has {}, but {} of the same table has {}; {advice}",
                other.file,
                has(theirs),
                self.file,
                has(ours)
            ))
        };
        if ours.format != theirs.format {
            differ(&|shape| format!("the delimiter {}", shape.format.delimiter), "say which with --delimiter")
        } else if ours.partitions != theirs.partitions {
            differ(
                &|shape| format!("the partition folders [{}]", list(&shape.partitions)),
                "all files need the same",
            )
        } else if ours.width != theirs.width {
            differ(&Shape::describe, "mend the file, or see --columns and --bad-rows")
        } else if theirs.names.as_ref().is_some_and(|names| !ours.agrees_with(names)) {
            differ(&Shape::describe, "all files need the same header")
        } else {
            Ok(())
        }
    }
}
