//! A scanned row.

use std::ops::Range;

use super::is_line_end;
use crate::machine::nth_bit;

/// A row's values, unquoted, with one byte between each two. A join needs few of a row's boundaries, so they
/// are kept as bits and counted out on demand.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) bytes: &'a [u8],
    /// A bit for each byte, set at those between values.
    pub(super) marks: &'a [u64],
    /// The offsets of those bits, or nothing if they are to be counted out.
    pub(super) offsets: &'a [usize],
    pub(super) width: usize,
    /// In order, the columns that were quoted or escaped so as not to be null: `""`, or `\\N`.
    pub(super) literals: &'a [usize],
    /// No value before this column is a literal, or holds a byte that its format treats specially.
    pub(super) plain_until: usize,
}

impl<'a> Row<'a> {
    /// Whether the columns before `end` are as their format writes them.
    #[inline(always)]
    pub fn is_plain_until(self, end: usize) -> bool {
        end <= self.plain_until
    }

    #[inline(always)]
    pub fn width(self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn value(self, column: usize) -> &'a [u8] {
        let start = self.start_of(column);
        &self.bytes[start..self.end_from(start)]
    }

    pub fn values(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.values_of(0..self.width)
    }

    #[inline(always)]
    pub fn values_of(self, columns: Range<usize>) -> impl Iterator<Item = &'a [u8]> + Clone {
        let mut start = self.start_of(columns.start);
        columns.map(move |_| {
            let value = &self.bytes[start..self.end_from(start)];
            start += value.len() + 1;
            value
        })
    }

    /// Adjacent values with the bytes between them.
    #[inline(always)]
    pub fn span(self, columns: Range<usize>) -> &'a [u8] {
        if columns.start + 1 == columns.end {
            return self.value(columns.start);
        }
        let end = if columns.end == self.width { self.bytes.len() } else { self.mark(columns.end - 1) };
        &self.bytes[self.start_of(columns.start)..end]
    }

    /// All values, with the bytes between them.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// A bit for each of those bytes, set at the ones between values.
    #[inline(always)]
    pub fn marks(self) -> &'a [u64] {
        self.marks
    }

    pub fn literals(self) -> &'a [usize] {
        self.literals
    }

    /// Whether a value that looks like its format's null is text all the same.
    pub fn is_literal(self, column: usize) -> bool {
        self.literals.binary_search(&column).is_ok()
    }

    /// The same row, in which any value is found at once. Counting bits is quicker only for a few.
    pub fn indexed(self, offsets: &'a mut Vec<usize>) -> Row<'a> {
        offsets.clear();
        offsets.extend(self.values().scan(0, |next, value| {
            *next += value.len() + 1;
            Some(*next - 1)
        }));
        Row { offsets, ..self }
    }

    /// Whether every value is empty.
    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.bytes.len() + 1 == self.width
    }

    #[inline(always)]
    fn start_of(self, column: usize) -> usize {
        if column == 0 { 0 } else { self.mark(column - 1) + 1 }
    }

    /// The offset of the byte after a column that is not the last.
    #[inline(always)]
    fn mark(self, mut column: usize) -> usize {
        if let Some(&offset) = self.offsets.get(column) {
            return offset;
        }
        let mut word = 0;
        while let Some(later) = column.checked_sub(self.marks[word].count_ones() as usize) {
            (column, word) = (later, word + 1);
        }
        64 * word + nth_bit(self.marks[word], column)
    }

    /// The end of the value that starts at `offset`.
    #[inline(always)]
    fn end_from(self, mut offset: usize) -> usize {
        while let Some(bits) = self.marks.get(offset / 64).map(|word| word >> (offset % 64)) {
            if bits != 0 {
                return offset + bits.trailing_zeros() as usize;
            }
            offset = (offset | 63) + 1;
        }
        self.bytes.len()
    }
}

/// Room for a row that differs from its bytes in the file: unquoted, padded or extended.
#[derive(Default)]
pub struct RowBuf {
    pub(super) bytes: Vec<u8>,
    pub(super) marks: Vec<u64>,
    pub(super) literals: Vec<usize>,
    pub(super) width: usize,
    delimiter: u8,
    pub(super) plain_until: usize,
}

impl RowBuf {
    /// Makes it a row of one empty value.
    pub(super) fn clear(&mut self, delimiter: u8) {
        self.bytes.clear();
        self.marks.clear();
        self.literals.clear();
        (self.width, self.delimiter, self.plain_until) = (1, delimiter, usize::MAX);
    }

    pub fn copy_from(&mut self, row: Row, delimiter: u8) {
        row.bytes.clone_into(&mut self.bytes);
        row.marks.clone_into(&mut self.marks);
        row.literals.clone_into(&mut self.literals);
        (self.width, self.delimiter, self.plain_until) = (row.width, delimiter, row.plain_until);
    }

    pub fn push(&mut self, value: &[u8]) {
        let (word, bit) = (self.bytes.len() / 64, self.bytes.len() % 64);
        self.marks.resize(word + 1, 0);
        self.marks[word] |= 1 << bit;
        self.bytes.push(self.delimiter);
        self.width += 1;
        self.extend_last(value);
    }

    pub(super) fn extend_last(&mut self, bytes: &[u8]) {
        let delimiter = self.delimiter;
        let is_special =
            |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\\') | is_line_end(byte);
        if bytes.iter().fold(false, |found, &byte| found | is_special(byte)) {
            self.plain_until = self.plain_until.min(self.width - 1);
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn mark_last_as_literal(&mut self) {
        self.literals.push(self.width - 1);
        self.plain_until = self.plain_until.min(self.width - 1);
    }

    #[inline(always)]
    pub fn row(&self) -> Row<'_> {
        Row {
            bytes: &self.bytes,
            marks: &self.marks,
            offsets: &[],
            literals: &self.literals,
            width: self.width,
            plain_until: self.plain_until,
        }
    }
}
