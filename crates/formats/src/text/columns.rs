//! A grid's columns, in their types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use mrjoin_core::error::{Error, Result, error};
use mrjoin_core::text::Shown;
use mrjoin_expr::Fault;
use mrjoin_expr::json::Decoder;
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Strings, Type, column, nested};

use super::grid::Grid;
use super::nested::NestedText;
use crate::conform::conform;
use crate::layout::Syntax;
use crate::reading::{Counts, Field, Piece, Reading, Source, Values};

pub struct TextPiece {
    pub grid: Grid,
    pub reading: Arc<Reading>,
    pub counts: Counts,
    /// The numbers of all rows, and more.
    every_row: Vec<u32>,
    /// All the fields of JSON lines come from one pass over them.
    objects: Option<ArrayRef>,
}

impl TextPiece {
    pub fn new(grid: Grid, reading: Arc<Reading>) -> TextPiece {
        TextPiece { grid, reading, counts: Counts::default(), every_row: Vec::new(), objects: None }
    }

    /// For when the grid has new rows.
    pub fn renew(&mut self) {
        self.every_row.extend(self.every_row.len() as u32..self.grid.rows() as u32);
        self.objects = None;
    }

    fn decode(&mut self, field: &Field, rows: &[u32]) -> Result<ArrayRef> {
        let (index, declared) = match &field.source {
            Source::Span(span) => return self.grid.spans(span.columns.clone(), rows, &span.output),
            Source::Stored(index, declared) => (*index, declared),
            Source::Inferred(index) => (*index, &field.ty),
            Source::Partition(_) | Source::FileName => unreachable!("no file stores it"),
        };
        let (grid, dialect) = (&self.grid, &self.reading.dialect);
        if index >= grid.layout.schema.width {
            return Ok(column::all_null(&field.ty, rows.len()));
        }
        let has_escapes = matches!(grid.layout.syntax, Syntax::Escaped(_));
        let is_parsed = declared.is_number() || declared.is_temporal() || *declared == Type::Boolean;
        if *declared == Type::String && !has_escapes {
            let mut strings = Strings::with_capacity(rows.len());
            rows.iter().for_each(|&row| strings.push(grid.value(row as usize, index)));
            return Ok(strings.finish());
        } else if is_parsed && !has_escapes {
            return self.parsed(field, index, rows);
        }
        let values: Vec<_> =
            rows.iter().map(|&row| (row as usize, grid.value(row as usize, index))).collect();
        let mut text = NestedText { layout: &grid.layout, dialect, failed: Vec::new() };
        let whole = text.column(&values, declared, 0).map_err(|error| error.at(&field.name))?;
        let (column, failed) = (conform(&whole, declared, &field.ty, dialect)?, text.failed);
        if let Some((row, value, ty)) = failed.first() {
            self.note_bad_values(
                field,
                *row,
                &format!("{} is {}, which is no {ty}", field.name, Shown(value)),
                failed.len(),
            )?;
        }
        Ok(column)
    }

    fn parsed(&mut self, field: &Field, index: usize, rows: &[u32]) -> Result<ArrayRef> {
        let grid = &self.grid;
        let grammar =
            if matches!(field.source, Source::Inferred(_)) { Grammar::Exact } else { grid.layout.grammar };
        let parsed = parse::column(
            &field.ty,
            rows.len(),
            #[inline(always)]
            |own| grid.value(rows[own] as usize, index).filter(|value| !value.is_empty()),
            grammar,
            &self.reading.dialect.zone,
        );
        if let Some(&own) = parsed.failed.first() {
            let row = rows[own] as usize;
            let cause = format!(
                "{} is {}, which is no {}",
                field.name,
                Shown(grid.value(row, index).unwrap_or_default()),
                field.ty
            );
            self.note_bad_values(field, row, &cause, parsed.failed.len())?;
        }
        Ok(parsed.column)
    }

    fn note_bad_values(&mut self, field: &Field, row: usize, cause: &str, values: usize) -> Result<()> {
        let advice = match field.source {
            Source::Inferred(_) => {
                format!(
                    "its first rows were; if it means no value use --null, and otherwise write CAST({} AS a type that holds it)",
                    field.name
                )
            }
            _ if !self.reading.forgives_bad_values => {
                "if it means no value, declare it with NULL DEFINED AS; --bad-rows pad makes such values NULL"
                    .into()
            }
            _ => {
                self.counts.bad_values += values as u64;
                self.counts
                    .bad_value
                    .get_or_insert_with(|| self.grid.locate(error!(Data, "{cause}"), row).message);
                return Ok(());
            }
        };
        Err(self.grid.locate(error!(Data, "{cause}; {advice}"), row))
    }

    /// Hive stops at a line that is not JSON, and Spark gives NULLs.
    fn of_json(&mut self, field: usize, rows: Option<&[u32]>, is_hives: bool) -> Result<ArrayRef> {
        let reading = self.reading.clone();
        let stored =
            || reading.fields.iter().enumerate().filter(|(_, own)| matches!(own.source, Source::Stored(..)));
        if self.objects.is_none() {
            let ty = Type::struct_of(stored().map(|(_, own)| (&own.name, own.ty.clone())));
            let mut decoder = Decoder { is_hives, zone: &reading.dialect.zone, mismatches: Vec::new() };
            self.objects =
                Some(decoder.decode((0..self.grid.rows()).map(|row| self.grid.value(row, 0)), &ty));
            for mismatch in decoder.mismatches {
                match mismatch.fault {
                    Fault::BadValue(cause) if reading.forgives_bad_values => {
                        self.note_bad_values(&reading.fields[field], mismatch.row, &cause, 1)?
                    }
                    fault => return Err(self.grid.locate(Error::from(fault), mismatch.row)),
                }
            }
        }
        let index = stored().position(|(own, _)| own == field).expect("it is stored");
        let all = nested::field(self.objects.as_ref().expect("they were decoded"), index);
        Ok(rows
            .filter(|rows| rows.len() < all.len())
            .map_or(all.clone(), |rows| column::take(&all, &UInt32Array::from(rows.to_vec()))))
    }
}

impl Piece for TextPiece {
    fn rows(&self) -> usize {
        self.grid.rows()
    }

    fn column(&mut self, field: usize, rows: Option<&[u32]>) -> Result<Values> {
        if let Syntax::Json { is_hives } = self.grid.layout.syntax {
            return self.of_json(field, rows, is_hives).map(Values::Plain);
        }
        let (reading, every_row) = (self.reading.clone(), std::mem::take(&mut self.every_row));
        let column = self.decode(&reading.fields[field], rows.unwrap_or(&every_row[..self.grid.rows()]));
        self.every_row = every_row;
        column.map(Values::Plain)
    }
}
