//! A table's columns.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail, error};
use crate::rows::Format;
use crate::side::Side;
use crate::spec::{Column, TableSpec};
use crate::text::{Text, count, list};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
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

impl Schema {
    /// The schema that `--columns` gives.
    pub fn given(table: &TableSpec, format: Format) -> Option<Schema> {
        let (header, names) = (table.has_header(&[]), table.given_names().map(<[Text]>::to_vec));
        let width = table.columns.as_ref()?.width();
        Some(Schema { format, width, header, names, partitions: Vec::new(), outer_partitions: 0 })
    }

    pub fn total_width(&self) -> usize {
        self.width + self.partitions.len()
    }

    /// Without the folders above the table, which are columns only by name.
    pub(super) fn own_width(&self) -> usize {
        self.total_width() - self.outer_partitions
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

    /// Whether a name would find a column, or several.
    pub fn has(&self, name: &Text) -> bool {
        !matches!(self.find(name), Ok(None))
    }

    /// A column's position, from 0.
    pub fn resolve(&self, side: Side, column: &Column) -> Result<usize> {
        let found = match column {
            Column::Number(number) => number.checked_sub(1).filter(|&index| index < self.total_width()),
            Column::Name(name) => self.find(name)?.map(|(index, _)| index),
        };
        found.ok_or_else(|| match column {
            Column::Name(_) if self.lacks_its_names() => names_needed(side),
            Column::Name(name) if self.has(&Text([b"\"", &name[..], b"\""].concat())) => {
                error!(Usage, "the {side} table has the column {column} only in quotes; use --{side}-quotes")
            }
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

/// A table's schema, and the file that showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSchema {
    pub file: String,
    #[serde(rename = "shape")]
    pub schema: Schema,
}

impl FileSchema {
    /// All files of a table must have one schema.
    pub fn confirm(&self, other: &FileSchema) -> Result<()> {
        let (ours, theirs) = (&self.schema, &other.schema);
        let differ = |has: &dyn Fn(&Schema) -> String, advice: &str| {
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
            differ(
                &|schema| format!("the delimiter {}", schema.format.delimiter),
                "say which with --delimiter",
            )
        } else if ours.partitions != theirs.partitions {
            differ(
                &|schema| format!("the partition folders [{}]", list(&schema.partitions)),
                "all files need the same",
            )
        } else if ours.width != theirs.width {
            differ(&Schema::describe, "mend the file, or see --columns and --bad-rows")
        } else if theirs.names.as_ref().is_some_and(|names| !ours.agrees_with(names)) {
            differ(&Schema::describe, "all files need the same header")
        } else {
            Ok(())
        }
    }
}
