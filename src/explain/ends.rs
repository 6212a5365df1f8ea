//! Before the join: lines at a table's ends that stand out from its rows, by what both tables show.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{FileType, open_lines};
use mrjoin_core::input::looks::Look;
use mrjoin_core::input::{Extent, Part, Preview, Source};
use mrjoin_core::plan::{Plan, Schema, TableDef, TableId};
use mrjoin_core::rows::{Chunk, LineBreaks, Scanner};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_core::text::{Text, list};

use crate::bind::first_source;
use crate::tables::{Table, Tables};

type Row = Vec<Text>;

/// A table's first rows, the header among them, and where its key starts.
struct Top<'a> {
    file: String,
    schema: &'a Schema,
    rows: Vec<Row>,
    first_line: u64,
    key: usize,
}

pub fn check(spec: &Spec, tables: &Tables, plan: &Plan) -> Result<()> {
    let top = |side: Side| {
        plan.scans[side].as_ref().map_or(Ok(None), |scan| {
            Top::of(&tables.sides[side], &TableDef::of(spec, side), &scan.schema, scan.projection.key[0])
        })
    };
    let tops = Sides::try_new(top)?;
    for side in Side::BOTH {
        let Some(top) = &tops[side] else { continue };
        if let Some(other) = tops[side.other()].as_ref().filter(|_| !spec.tables[side].header_is_stated) {
            top.check_first_row(other, spec, side)?;
        }
        top.check_strays(&tables.sides[side], &TableDef::of(spec, side))?;
    }
    Ok(())
}

/// What one table shows without another.
#[cfg(feature = "sql")]
pub fn check_alone(table: &Table, def: &TableDef, schema: &Schema) -> Result<()> {
    Top::of(table, def, schema, 0)?.map_or(Ok(()), |top| top.check_strays(table, def))
}

impl<'a> Top<'a> {
    fn of(table: &Table, def: &TableDef, schema: &'a Schema, key: usize) -> Result<Option<Top<'a>>> {
        let Some(mut source) = first_source(table, def)? else { return Ok(None) };
        let Preview(mut rows) = Preview::new(&source.peek()?, source.format);
        rows.retain(|row| row.values.len() == schema.width);
        let Some(first_line) = rows.first().map(|row| row.line).filter(|_| key < schema.width) else {
            return Ok(None);
        };
        let rows = rows.into_iter().map(|row| row.values).collect();
        Ok(Some(Top { file: source.origin.file, schema, rows, first_line, key }))
    }

    fn check_strays(&self, table: &Table, def: &TableDef) -> Result<()> {
        self.check_other_headers()?;
        last_row(table, def).map_or(Ok(()), |last| self.check_totals(&last, &def.id))
    }

    fn data(&self) -> &[Row] {
        &self.rows[usize::from(self.schema.header)..]
    }

    /// In a table of words, only the other table shows what the first row is.
    fn check_first_row(&self, other: &Top, spec: &Spec, side: Side) -> Result<()> {
        let (first, file) = (&self.rows[0][self.key], &self.file);
        let lower = first.trim_ascii().to_ascii_lowercase();
        let is_usual_name = [&b"id"[..], b"key", b"name", b"code"]
            .iter()
            .any(|name| lower == *name || lower.ends_with(&[b"_", *name].concat()));
        let is_in = |rows: &[Row], key: usize| rows.iter().any(|row| row[key] == *first);
        let heads_the_other = other.rows[0][other.key].resembles(first);
        if !self.schema.header
            && heads_the_other
            && (other.schema.header || is_usual_name)
            && !is_in(other.data().get(1..).unwrap_or(&[]), other.key)
        {
            bail!(
                Data,
                "{file}: the first row, {}, looks like a header, but would be read as data; \
                 use {}, or --{side}-no-header if it is data",
                list(&self.rows[0]),
                TableDef::of(spec, side).flag_for_header(&self.rows[0], self.first_line)
            );
        }
        let is_named =
            spec.names_for(side).any(|name| self.rows[0].iter().any(|value| value.resembles(name)));
        if self.schema.header && !is_named && !heads_the_other && is_in(other.data(), other.key) {
            bail!(
                Data,
                "{file}: the first row would be read as a header, but {first} is a key of the other table; \
                 use --{side}-no-header, or --{side}-header if these are names"
            );
        }
        Ok(())
    }

    /// A header with other names than the first has the key's name in it, among numbers or dates.
    fn check_other_headers(&self) -> Result<()> {
        let name = &self.rows[0][self.key];
        let is_header = |row: &&Row| **row != self.rows[0] && row[self.key].resembles(name);
        match self.data().iter().find(is_header).filter(|_| self.schema.header) {
            Some(row)
                if self.stands_out(row)
                    && !row.iter().zip(&self.rows[0]).all(|(a, b)| a.eq_ignore_ascii_case(b)) =>
            {
                bail!(
                    Data,
                    "{}: {} looks like another header among the rows; give the files apart (--as-is if it is a row)",
                    self.file,
                    list(row)
                )
            }
            _ => Ok(()),
        }
    }

    fn check_totals(&self, last: &Row, table: &TableId) -> Result<()> {
        let label =
            last.iter().find(|value| !value.is_empty()).map(|value| value.trim_ascii().to_ascii_lowercase());
        let is_total = |label: Vec<u8>| {
            [&b"total"[..], b"totals", b"grand total", b"sum"]
                .contains(&label.strip_suffix(b":").unwrap_or(&label))
        };
        if last.len() == self.schema.width
            && label.is_some_and(is_total)
            && (self.stands_out(last) || self.has_a_gap(last))
        {
            bail!(
                Data,
                "the {table} table's last line, {}, looks like a footer of totals; remove it (--as-is if it is a row)",
                list(last)
            );
        }
        Ok(())
    }

    /// Whether a row is empty in a column that all others fill with numbers, dates or codes.
    fn has_a_gap(&self, odd: &Row) -> bool {
        let is_filled = |column: usize| {
            self.data().iter().filter(|row| *row != odd).all(|row| Look::of(&row[column]).has_digits())
        };
        self.data().len() > 2
            && odd.iter().enumerate().any(|(column, value)| value.is_empty() && is_filled(column))
    }

    /// Whether a row has a word in a column where all others have numbers, dates or codes.
    fn stands_out(&self, odd: &Row) -> bool {
        odd.iter().enumerate().any(|(column, value)| {
            let others = self
                .data()
                .iter()
                .filter(|row| *row != odd && !(self.schema.header && **row == self.rows[0]));
            Look::of(value) == Look::Word
                && Look::shared_by(others.map(|row| &*row[column])).is_some_and(|(look, _)| look.has_digits())
        })
    }
}

/// `None` where it cannot be had cheaply. An error is the join's to report.
fn last_row(table: &Table, def: &TableDef) -> Option<Row> {
    const TAIL: u64 = 4 << 10;
    let (file, mut parts) = (table.files.last()?, table.peek_parts());
    let size = file.status.size;
    let part = match file.status.file_type {
        FileType::Regular if size <= 2 * TAIL => parts.pop()?,
        FileType::Regular if file.codec().is_none() && !file.location.is_encrypted() => Part {
            origin: file.origin(Extent::LaterSplit(size - TAIL), LineBreaks::Forbidden),
            open: Box::new(|| open_lines(&file.location, size, size - TAIL..size)),
        },
        _ => return None,
    };
    let (mut source, mut chunk, mut scanner, mut last) =
        (Source::open(part, def).ok()?, Chunk::default(), Scanner::default(), None);
    while source.next_chunk(&mut chunk).ok()? {
        let mut rows = scanner.scan(&chunk.bytes, source.format, LineBreaks::Quoted);
        while let Some(row) = rows.next_row().ok()? {
            if !row.is_blank() {
                last = Some(row.values().map(Text::from).collect());
            }
        }
    }
    last
}
