//! A scanned row.

use std::ops::Range;

use super::is_line_end;

/// A row's values, unquoted, with one byte between each two. A join needs few of a row's boundaries, so they
/// are kept as bits and [`Bounds`](super::Bounds) counts out those.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) bytes: &'a [u8],
    /// A bit for each byte, set at those between values.
    pub(super) marks: &'a [u64],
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

    pub fn values(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.run().values()
    }

    /// All its columns.
    pub fn run(self) -> Run<'a> {
        Run { row: self, columns: 0..self.width, start: 0, bytes: self.bytes }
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

    /// Whether every value is empty.
    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.bytes.len() + 1 == self.width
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

/// Adjacent columns of a row.
#[derive(Clone)]
pub struct Run<'a> {
    pub(super) row: Row<'a>,
    pub(super) columns: Range<usize>,
    /// Where in the row its bytes start.
    pub(super) start: usize,
    pub(super) bytes: &'a [u8],
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub(super) fn values(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let Run { row, columns, mut start, .. } = self;
        columns.map(move |_| {
            let value = &row.bytes[start..row.end_from(start)];
            start += value.len() + 1;
            value
        })
    }

    /// Splits before `column`, which is inside the run and not its first.
    pub(super) fn split_at(self, column: usize) -> (Run<'a>, Run<'a>) {
        let Run { row, columns, start, bytes } = self;
        let next = (columns.start..column).fold(start, |start, _| row.end_from(start) + 1);
        (
            Run { row, columns: columns.start..column, start, bytes: &bytes[..next - start - 1] },
            Run { row, columns: column..columns.end, start: next, bytes: &bytes[next - start..] },
        )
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
            literals: &self.literals,
            width: self.width,
            plain_until: self.plain_until,
        }
    }
}
