//! Which lines are rows: counts them all, and holds those that pass to the table's width.

use super::Origin;
use super::looks::{is_footer, is_ruler};
use super::stray::{Screen, Stray};
use crate::account::Tally;
use crate::error::{Error, Result, bail};
use crate::plan::{RowRules, Schema, TableId};
use crate::rows::{Chunk, Format, Row, RowBuf, Rows};
use crate::spec::BadRows;
use crate::text::{Shown, count};

pub struct Gate {
    columns: usize,
    format: Format,
    rules: RowRules,
    screen: Screen,
    row: RowBuf,
    pub tally: Tally,
    pub repeated_headers: u64,
    /// Rows of a declared table that had further columns.
    pub cut: u64,
}

impl Gate {
    pub fn new(schema: &Schema, rules: RowRules) -> Gate {
        let (row, tally) = Default::default();
        let screen = Screen::new(schema, rules);
        Gate {
            columns: schema.width,
            format: schema.format,
            rules,
            screen,
            row,
            tally,
            repeated_headers: 0,
            cut: 0,
        }
    }

    /// The row with its padding and partition values, or `None` if it is to be skipped.
    #[inline(always)]
    pub fn admit<'a>(&'a mut self, row: Row<'a>, origin: &Origin) -> Result<Option<Row<'a>>> {
        self.tally.read += 1;
        let is_usual = row.width() == self.columns && !row.is_blank() && self.screen.find(row).is_none();
        if is_usual && origin.partitions.is_empty() {
            return Ok(Some(row));
        } else if !is_usual && !self.judge(row)? {
            return Ok(None);
        } else if self.rules.is_declared && row.width() > self.columns && origin.partitions.is_empty() {
            return Ok(Some(row));
        }
        self.row.copy_from(row, self.format.delimiter.bytes()[0]);
        let null = self.format.null();
        for _ in row.width()..self.columns {
            self.row.push(null);
        }
        origin
            .partitions
            .iter()
            .for_each(|partition| self.row.push(partition.value.as_deref().unwrap_or(null)));
        Ok(Some(self.row.row()))
    }

    /// Every line of a declared table is a row, however many columns it has.
    pub fn count_declared(&mut self, width: usize) {
        self.tally.padded += u64::from(width < self.columns);
        self.cut += u64::from(width > self.columns);
    }

    /// Whether an unusual line is a row.
    #[inline(never)]
    fn judge(&mut self, row: Row) -> Result<bool> {
        let RowRules { bad_rows, as_is, is_declared, keeps_quoted_blanks, .. } = self.rules;
        if is_declared {
            self.count_declared(row.width());
            return Ok(true);
        }
        let (tally, width) = (&mut self.tally, row.width());
        // Spaces alone can be a value only in a table of one column.
        if row.is_blank() || (width == 1 && row.bytes().trim_ascii().is_empty()) {
            if keeps_quoted_blanks && self.columns == 1 && row.is_literal(0) {
                return Ok(true);
            }
            tally.blank += 1;
            return Ok(false);
        }
        let stray = match width == self.columns {
            true => self.screen.find(row),
            false if as_is => None,
            false if bad_rows == BadRows::Pad && is_ruler(row.values()) => Some(Stray::Ruler),
            false => is_footer(row.bytes()).then_some(Stray::Footer),
        };
        // Half of a row that an escape continues must be neither skipped nor padded.
        let is_continued = !as_is && !self.format.escapes && row.values().any(|value| value.ends_with(b"\\"));
        match (stray, bad_rows) {
            (Some(Stray::SameHeader), _) => {
                (tally.read, self.repeated_headers) = (tally.read - 1, self.repeated_headers + 1)
            }
            (Some(Stray::Ruler | Stray::Footer), BadRows::Skip) => tally.bad += 1,
            (Some(stray), _) => return Err(stray.refusal(row)),
            (None, BadRows::Skip) if !is_continued => tally.bad += 1,
            (None, BadRows::Pad) if !is_continued && width < self.columns => {
                tally.padded += 1;
                return Ok(true);
            }
            (None, _) => bail!(
                Data,
                "{} where the table has {} (like its first row, or --columns): {}; \
                 check --delimiter, or use --bad-rows skip{}",
                count(width, "column"),
                self.columns,
                Shown(row.bytes()),
                if width < self.columns { " or pad" } else { "" }
            ),
        }
        Ok(false)
    }

    pub(super) fn free_buffers(&mut self) {
        self.row = RowBuf::default();
    }
}

/// Says what was dropped from among a table's rows.
pub fn tell_of_strays(table: &TableId, repeated_headers: u64, byte_order_marks: u64) {
    for (number, what) in [(repeated_headers, "repeated header"), (byte_order_marks, "byte-order mark")] {
        if number > 0 {
            log::warn!("dropped {} among the {table} table's rows", count(number as usize, what));
        }
    }
}

/// Names the line of the row that failed.
pub fn locate(mut error: Error, rows: &Rows, origin: &Origin, chunk: &Chunk) -> Error {
    if rows.looks_escaped() {
        error.message +=
            "; if backslashes are escapes here, use --escapes (with --no-quotes if values have none)";
    }
    error.at(origin.place(chunk.line + rows.lines_before()))
}
