//! A scanned row.

use std::ops::Range;

/// A row's values, unquoted, with one byte after each: value `i` is `bytes[bounds[i]..bounds[i + 1] - 1]`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) bounds: &'a [u32],
    /// Delimiters stand between the values, and no value holds a byte that its format treats specially.
    pub plain: bool,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn width(self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn value(self, column: usize) -> &'a [u8] {
        self.span(column..column + 1)
    }

    pub fn values(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.width()).map(move |column| self.value(column))
    }

    /// Adjacent values with the bytes between them.
    #[inline]
    pub fn span(self, columns: Range<usize>) -> &'a [u8] {
        &self.bytes[self.bounds[columns.start] as usize..self.bounds[columns.end] as usize - 1]
    }

    /// Whether every value is empty.
    #[inline]
    pub fn is_blank(self) -> bool {
        (self.bounds[self.width()] - self.bounds[0]) as usize == self.width()
    }
}

/// Room for a row that differs from its bytes in the file: unquoted, padded or extended.
#[derive(Default)]
pub struct RowBuf {
    bytes: Vec<u8>,
    bounds: Vec<u32>,
    delimiter: u8,
    plain: bool,
}

impl RowBuf {
    pub fn clear(&mut self, delimiter: u8) {
        self.bytes.clear();
        self.bounds.clear();
        self.bounds.push(0);
        (self.delimiter, self.plain) = (delimiter, true);
    }

    pub fn copy_from(&mut self, row: Row, delimiter: u8) {
        self.clear(delimiter);
        self.bytes.extend_from_slice(row.span(0..row.width()));
        self.bytes.push(delimiter);
        self.bounds.extend(row.bounds[1..].iter().map(|bound| bound - row.bounds[0]));
        self.plain = row.plain;
    }

    pub fn push(&mut self, value: &[u8]) {
        self.extend_value(value);
        self.end_value();
    }

    pub(super) fn extend_value(&mut self, bytes: &[u8]) {
        let delimiter = self.delimiter;
        let is_special = |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        self.plain &= !bytes.iter().fold(false, |found, &byte| found | is_special(byte));
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn end_value(&mut self) {
        self.bytes.push(self.delimiter);
        self.bounds.push(self.bytes.len() as u32);
    }

    pub fn row(&self) -> Row<'_> {
        Row { bytes: &self.bytes, bounds: &self.bounds, plain: self.plain }
    }
}
