//! A chunk of rows, with the bounds of their values.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::buffer::Buffer;
use memchr::memmem;
use mrjoin_core::cpu::Cpu;
use mrjoin_core::error::{Error, Result};
use mrjoin_core::input::{Gate, Origin, locate};
use mrjoin_core::rows::{Chunk, Row, Rows, Scanner, count_lines, end_of_line};
use mrjoin_values::{Strings, view_of};

use super::TextOutput;
use super::lines::Cutter;
use crate::layout::{Syntax, TextLayout};

pub struct Grid {
    pub layout: Arc<TextLayout>,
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
            if let Some(&first) = null.first() {
                may_be_null[usize::from(first)] = true;
            }
        }
        let is_one_value = matches!(layout.syntax, Syntax::Json { .. } | Syntax::Lines);
        Grid {
            stride: 1 + if is_one_value { 1 } else { columns.min(layout.schema.width) },
            layout,
            chunk: Chunk::default(),
            text: Buffer::default(),
            origin: None,
            rows: 0,
            bounds: Vec::new(),
            rewritten: Vec::new(),
            literals: Vec::new(),
            may_be_null,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The chunk to fill next. It has the last one's memory, unless a column still does.
    pub fn next_chunk(&mut self) -> &mut Chunk {
        self.chunk.bytes = std::mem::take(&mut self.text).into_vec().unwrap_or_default();
        &mut self.chunk
    }

    /// Finds the rows of the chunk.
    pub fn index(
        &mut self,
        origin: &Origin,
        scanner: &mut Scanner,
        gate: &mut Gate,
        cutter: Option<&Cutter>,
    ) -> Result<()> {
        let mut chunk = std::mem::take(&mut self.chunk);
        let mut extra = Vec::new();
        self.rows = 0;
        self.origin = Some(origin.clone());
        self.rewritten.clear();
        self.literals.clear();
        if let Some(cutter) = cutter {
            self.index_lines(&chunk, origin, cutter, gate, &mut extra)?;
        } else {
            let mut rows = scanner.scan(&chunk.bytes, self.layout.schema.format, origin.line_breaks);
            let indexed = Cpu::best().run(
                #[inline(always)]
                |cpu| self.index_rows(&mut rows, &chunk.bytes, origin, gate, &mut extra, cpu),
            );
            indexed.map_err(|error| locate(error, &rows, origin, &chunk))?;
        }
        chunk.bytes.append(&mut extra);
        self.text = std::mem::take(&mut chunk.bytes).into();
        self.chunk = chunk;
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
        let is_sparks = self.layout.is_sparks_csv();
        loop {
            let start = rows.extent().end;
            let Some(line) = rows.next_row_on(cpu)? else { return Ok(()) };
            if is_sparks && line.width() == 1 && line.bytes().trim_ascii().is_empty() && !line.is_literal(0) {
                gate.tally.read += 1;
                gate.tally.blank += 1;
                continue;
            }
            let Some(row) = gate.admit(line, origin)? else { continue };
            if std::ptr::eq(row.bytes().as_ptr(), &bytes[start]) {
                self.push_bounds(row, start);
            } else {
                let is_plain = row.is_plain_until(row.width());
                self.rewritten.push(Rewritten { row: self.rows, start, width: line.width(), is_plain });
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
            let mut bits = word;
            for group in self.bounds[next..next + 64].as_chunks_mut::<8>().0 {
                for bound in group {
                    *bound = base + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
            next += word.count_ones() as usize;
            base += 64;
        }
        if row.width() < self.stride {
            self.bounds[first + row.width()] = start + row.bytes().len() as u32;
        }
        self.rows += 1;
    }

    /// For the SerDes whose rules are not the scanner's.
    fn index_lines(
        &mut self,
        chunk: &Chunk,
        origin: &Origin,
        cutter: &Cutter,
        gate: &mut Gate,
        extra: &mut Vec<u8>,
    ) -> Result<()> {
        let (mut start, mut ends) = (0, Vec::new());
        self.bounds.clear();
        while start < chunk.bytes.len() {
            let rest = &chunk.bytes[start..];
            let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
            let line_start = start;
            start += line.len() + end_of_line(&rest[line.len()..]).unwrap_or(0);
            gate.tally.read += 1;
            if cutter.skips(line) {
                gate.tally.blank += 1;
                continue;
            }
            ends.clear();
            let rewritten_at = chunk.bytes.len() + extra.len();
            let place = || origin.place(chunk.line + count_lines(&chunk.bytes[..line_start]));
            let is_rewritten = cutter.cut(line, &mut ends, extra).map_err(|error| error.at(place()))?;
            let (first, width) = (if is_rewritten { rewritten_at } else { line_start }, ends.len());
            if cutter.has_columns() {
                gate.count_declared(width);
            }
            if is_rewritten || width + 1 < self.stride {
                self.rewritten.push(Rewritten { row: self.rows, start: line_start, width, is_plain: false });
            }
            self.bounds.push((first as u32).wrapping_sub(1));
            // The columns that a row lacks end before they start, and so are null.
            let end = |column: usize| ends.get(column).map_or(0, |end| (first + end) as u32);
            self.bounds.extend((0..self.stride - 1).map(end));
            self.rows += 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn extent(&self, row: usize, columns: Range<usize>) -> Range<usize> {
        let bounds = &self.bounds[row * self.stride..];
        bounds[columns.start].wrapping_add(1) as usize..bounds[columns.end] as usize
    }

    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> Option<&[u8]> {
        let value = self.text.get(self.extent(row, column..column + 1))?;
        let is_suspect = value.first().is_none_or(|&first| self.may_be_null[usize::from(first)]);
        (!is_suspect || !self.is_null(value, row, column)).then_some(value)
    }

    #[inline(never)]
    fn is_null(&self, value: &[u8], row: usize, column: usize) -> bool {
        let is_missing = self.rewriting_of(row).is_some_and(|line| column >= line.width);
        // Comparing the lengths first spares empty values a call of memcmp.
        let is_it = |null: &mrjoin_core::text::Text| {
            null.len() == value.len() && (value.is_empty() || **null == *value)
        };
        is_missing
            || (self.layout.is_sparks_csv() && is_it(&self.layout.nulls[0]))
            || (self.layout.nulls.iter().any(is_it) && self.literals.binary_search(&(row, column)).is_err())
    }

    #[inline]
    fn rewriting_of(&self, row: usize) -> Option<&Rewritten> {
        self.rewritten.binary_search_by_key(&row, |line| line.row).ok().map(|index| &self.rewritten[index])
    }

    /// Puts a row's file and line in front of an error.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        let start = self.rewriting_of(row).map_or(self.extent(row, 0..0).start, |line| line.start);
        let origin = self.origin.as_ref().expect("a grid with rows has an origin");
        error.at(origin.place(self.chunk.line + count_lines(&self.text[..start])))
    }

    /// Adjacent columns as one string, in the output's format.
    pub fn spans(&self, columns: Range<usize>, rows: &[u32], output: &TextOutput) -> Result<ArrayRef> {
        let is_kept = |null: &[u8]| {
            *null == output.null || (!null.is_empty() && memmem::find(&self.text, null).is_none())
        };
        // Where an empty value is no null, a format with quotes would give it some.
        let keeps_empty =
            !output.writing.format.quotes || self.layout.nulls.iter().any(|null| null.is_empty());
        let can_copy = output.writing.can_copy(self.layout.schema.format)
            && keeps_empty
            && self.layout.nulls.iter().all(|null| is_kept(null));
        // Unless few rows are left, the chunk itself is the column's buffer.
        if can_copy && self.rewritten.is_empty() && 2 * rows.len() > self.rows {
            let view = |&row: &u32| {
                let extent = self.extent(row as usize, columns.clone());
                view_of(&self.text[extent.clone()], 0, extent.start as u32)
            };
            let views = rows.iter().map(view).collect();
            // SAFETY: each view is of a stretch of the one buffer.
            return Ok(Arc::new(unsafe {
                BinaryViewArray::new_unchecked(views, vec![self.text.clone()], None)
            }));
        }
        let (mut strings, mut text) = (Strings::with_capacity(rows.len()), Vec::new());
        for row in rows.iter().map(|&row| row as usize) {
            if can_copy
                && self.rewriting_of(row).is_none_or(|line| line.is_plain && line.width >= columns.end)
            {
                strings.push(Some(&self.text[self.extent(row, columns.clone())]));
                continue;
            }
            text.clear();
            for column in columns.clone() {
                if column > columns.start {
                    output.writing.push_delimiter(&mut text);
                }
                output.write(self.value(row, column), &mut text).map_err(|error| self.locate(error, row))?;
            }
            strings.push(Some(&text));
        }
        Ok(strings.finish())
    }
}
