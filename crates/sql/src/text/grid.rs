//! A chunk of rows, with the bounds of their values.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringViewArray};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::DataType;
use memchr::memmem;
use mrjoin_core::cpu::Cpu;
use mrjoin_core::error::{Error, Result};
use mrjoin_core::input::{Gate, Origin, locate};
use mrjoin_core::rows::{Chunk, Row, Rows, Scanner, count_lines};

use super::{TextLayout, TextOutput};
use crate::values::strings::{Strings, view};
use crate::values::{TEXT, bytes, parse};

pub struct Grid {
    layout: Arc<TextLayout>,
    /// Its bytes move to `text` when it is indexed.
    chunk: Chunk,
    /// The chunk's bytes, and after them the rows that had to be unquoted or padded.
    text: Buffer,
    origin: Option<Origin>,
    rows: usize,
    /// For each row, the offset of the byte before each of the first columns, and after the last of them.
    bounds: Vec<u32>,
    stride: usize,
    /// Those rows, in order.
    rewritten: Vec<Rewritten>,
    /// Rows and columns, in order, whose values are no nulls whatever they look like.
    literals: Vec<(usize, usize)>,
    /// The first bytes of the nulls.
    may_be_null: [bool; 256],
    is_clean: OnceCell<bool>,
}

struct Rewritten {
    row: usize,
    /// Where its line starts.
    start: usize,
    /// The columns that the line had.
    width: usize,
    is_plain: bool,
}

impl Grid {
    /// Only the first `columns` can be asked for.
    pub fn new(layout: Arc<TextLayout>, columns: usize) -> Grid {
        let mut may_be_null = [false; 256];
        for null in layout.nulls.iter().map(|null| &null[..]).chain([layout.schema.format.null()]) {
            null.first().into_iter().for_each(|&first| may_be_null[usize::from(first)] = true);
        }
        let (chunk, text, bounds, rewritten, literals, is_clean) = Default::default();
        Grid {
            layout,
            chunk,
            text,
            origin: None,
            rows: 0,
            bounds,
            stride: columns + 1,
            rewritten,
            literals,
            may_be_null,
            is_clean,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The chunk to fill next. It has the last one's memory, unless a column still does.
    pub(super) fn next_chunk(&mut self) -> &mut Chunk {
        self.chunk.bytes = std::mem::take(&mut self.text).into_vec().unwrap_or_default();
        &mut self.chunk
    }

    /// Finds the rows of the chunk.
    pub(super) fn index(&mut self, origin: &Origin, scanner: &mut Scanner, gate: &mut Gate) -> Result<()> {
        let (mut chunk, mut extra) = (std::mem::take(&mut self.chunk), Vec::new());
        (self.rows, self.is_clean, self.origin) = (0, OnceCell::new(), Some(origin.clone()));
        self.rewritten.clear();
        self.literals.clear();
        let mut rows = scanner.scan(&chunk.bytes, self.layout.schema.format, origin.line_breaks);
        Cpu::best()
            .run(
                #[inline(always)]
                |cpu| self.index_rows(&mut rows, &chunk.bytes, origin, gate, &mut extra, cpu),
            )
            .map_err(|error| locate(error, &rows, origin, &chunk))?;
        chunk.bytes.append(&mut extra);
        (self.text, self.chunk) = (std::mem::take(&mut chunk.bytes).into(), chunk);
        Ok(())
    }

    #[inline(always)]
    fn index_rows(
        &mut self,
        rows: &mut Rows,
        bytes: &[u8],
        origin: &Origin,
        gate: &mut Gate,
        extra: &mut Vec<u8>,
        cpu: Cpu,
    ) -> Result<()> {
        loop {
            let start = rows.extent().end;
            let Some(line) = rows.next_row_on(cpu)? else { return Ok(()) };
            let Some(row) = gate.admit(line, origin)? else { continue };
            if std::ptr::eq(row.bytes().as_ptr(), &bytes[start]) {
                self.push_bounds(row, start);
            } else {
                self.rewritten.push(Rewritten {
                    row: self.rows,
                    start,
                    width: line.width(),
                    is_plain: row.is_plain_until(row.width()),
                });
                self.literals.extend(row.literals().iter().map(|&column| (self.rows, column)));
                self.push_bounds(row, bytes.len() + extra.len());
                extra.extend_from_slice(row.bytes());
            }
        }
    }

    /// Writes offsets eight at a time, whether there are so many or not, which spares a branch for each.
    #[inline(always)]
    fn push_bounds(&mut self, row: Row, start: usize) {
        let (first, start) = (self.rows * self.stride, start as u32);
        let end = first + self.stride;
        if self.bounds.len() < end + 72 {
            self.bounds.resize(2 * end + 72, 0);
        }
        self.bounds[first] = start.wrapping_sub(1);
        let (mut next, mut base) = (first + 1, start);
        for &word in row.marks() {
            if next >= end {
                break;
            }
            let (mut bits, count) = (word, word.count_ones() as usize);
            for group in self.bounds[next..next + 64].as_chunks_mut::<8>().0 {
                for bound in group {
                    *bound = base + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
            (next, base) = (next + count, base + 64);
        }
        if row.width() < self.stride {
            self.bounds[first + row.width()] = start + row.bytes().len() as u32;
        }
        self.rows += 1;
    }

    #[inline(always)]
    fn bytes(&self, row: usize, columns: Range<usize>) -> &[u8] {
        let bounds = &self.bounds[row * self.stride..];
        &self.text[bounds[columns.start].wrapping_add(1) as usize..bounds[columns.end] as usize]
    }

    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> Option<&[u8]> {
        let value = self.bytes(row, column..column + 1);
        let is_suspect = value.first().is_none_or(|&first| self.may_be_null[usize::from(first)]);
        (!is_suspect || !self.is_null(value, row, column)).then_some(value)
    }

    #[inline(never)]
    fn is_null(&self, value: &[u8], row: usize, column: usize) -> bool {
        self.rewriting_of(row).is_some_and(|line| column >= line.width)
            || (self.layout.nulls.iter().any(|null| **null == *value)
                && self.literals.binary_search(&(row, column)).is_err())
    }

    fn rewriting_of(&self, row: usize) -> Option<&Rewritten> {
        self.rewritten.binary_search_by_key(&row, |line| line.row).ok().map(|index| &self.rewritten[index])
    }

    /// Puts a row's file and line in front of an error.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        let start = self
            .rewriting_of(row)
            .map_or(self.bounds[row * self.stride].wrapping_add(1) as usize, |line| line.start);
        let origin = self.origin.as_ref().expect("a grid with rows has an origin");
        error.at(origin.place(self.chunk.line + count_lines(&self.text[..start])))
    }

    /// Whether every value is UTF-8, as it is if the chunk is and no character holds the delimiter.
    fn is_clean(&self) -> bool {
        *self.is_clean.get_or_init(|| {
            self.layout.schema.format.delimiter.bytes().is_ascii() && bytes::is_clean(&self.text)
        })
    }

    /// A column of any type but text, for `rows`. An error is the row whose value does not parse.
    pub fn parsed(
        &self,
        column: usize,
        rows: &[u32],
        data_type: &DataType,
        rules: parse::Rules,
    ) -> Result<ArrayRef, usize> {
        let values = parse::column(
            data_type,
            rows.len(),
            #[inline(always)]
            |index| self.value(rows[index] as usize, column).filter(|value| !value.is_empty()),
            rules,
        );
        values.map_err(|index| rows[index] as usize)
    }

    pub fn strings(&self, column: usize, rows: &[u32], trims: bool) -> ArrayRef {
        let (mut strings, is_clean) = (Strings::with_capacity(rows.len()), self.is_clean());
        for &row in rows {
            let mut value = self.value(row as usize, column);
            while trims && let Some(shorter) = value.and_then(|value| value.strip_suffix(b" ")) {
                value = Some(shorter);
            }
            match value {
                Some(value) if !is_clean && !bytes::is_clean(value) => {
                    strings.push(Some(bytes::protect(value).as_bytes()))
                }
                value => strings.push(value),
            }
        }
        // SAFETY: each value is clean, or was protected.
        unsafe { strings.finish(&TEXT) }
    }

    /// Adjacent columns as one string, in the output's format.
    pub fn spans(&self, columns: Range<usize>, rows: &[u32], output: &TextOutput) -> Result<ArrayRef> {
        let is_kept = |null: &[u8]| {
            *null == output.null || (!null.is_empty() && memmem::find(&self.text, null).is_none())
        };
        let format = self.layout.schema.format;
        // Where an empty value is no null, a format with quotes would give it some.
        let keeps_empty =
            !output.writing.format.quotes || self.layout.nulls.iter().any(|null| null.is_empty());
        let can_copy = output.writing.can_copy(format)
            && keeps_empty
            && self.is_clean()
            && self.layout.nulls.iter().all(|null| is_kept(null));
        // Unless few rows are left, the chunk itself is the column's buffer.
        if can_copy && self.rewritten.is_empty() && 2 * rows.len() > self.rows {
            let start = |row: usize| self.bounds[row * self.stride + columns.start].wrapping_add(1);
            let views = rows
                .iter()
                .map(|&row| view(self.bytes(row as usize, columns.clone()), 0, start(row as usize)))
                .collect();
            // SAFETY: the chunk is clean, and each view is of a stretch between its delimiters.
            return Ok(Arc::new(unsafe {
                StringViewArray::new_unchecked(views, vec![self.text.clone()], None)
            }));
        }
        let (mut strings, mut text) = (Strings::with_capacity(rows.len()), Vec::new());
        for row in rows.iter().map(|&row| row as usize) {
            if can_copy
                && (self.rewritten.is_empty()
                    || self.rewriting_of(row).is_none_or(|line| line.is_plain && line.width >= columns.end))
            {
                strings.push(Some(self.bytes(row, columns.clone())));
                continue;
            }
            text.clear();
            for column in columns.clone() {
                if column > columns.start {
                    output.writing.push_delimiter(&mut text);
                }
                output.write(self.value(row, column), &mut text).map_err(|error| self.locate(error, row))?;
            }
            if bytes::is_clean(&text) {
                strings.push(Some(&text))
            } else {
                strings.push(Some(bytes::protect(&text).as_bytes()))
            }
        }
        // SAFETY: each span is clean, or was protected.
        Ok(unsafe { strings.finish(&TEXT) })
    }
}
