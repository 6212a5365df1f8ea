//! The one row scanner.
//!
//! A line without quotes is used where it lies, with its delimiters marked. Any other is
//! unquoted into a buffer. Both give the same [`Row`].

use memchr::{memchr, memchr3};

use super::marks::mark_line;
use super::{Delimiter, Format, LineBreaks, Row, RowBuf, count_lines, is_line_end};
use crate::error::{Result, bail};
use crate::text::Shown;

/// Buffers that are reused from chunk to chunk.
#[derive(Default)]
pub struct Scanner {
    marks: Vec<u64>,
    unquoted: RowBuf,
}

impl Scanner {
    /// The rows of `bytes`, which start at a row and end with a line end.
    pub fn scan<'a>(&'a mut self, bytes: &'a [u8], format: Format, line_breaks: LineBreaks) -> Rows<'a> {
        let Scanner { marks, unquoted } = self;
        let mut rows = Rows { bytes, format, line_breaks, marks, unquoted, start: 0, end: 0, plain_until: 0 };
        rows.find_next_quote();
        rows
    }
}

pub struct Rows<'a> {
    bytes: &'a [u8],
    format: Format,
    line_breaks: LineBreaks,
    marks: &'a mut Vec<u64>,
    unquoted: &'a mut RowBuf,
    /// The latest row is `bytes[start..end]`, line end included.
    start: usize,
    end: usize,
    /// Lines that end by this offset need no unquoting.
    plain_until: usize,
}

impl Rows<'_> {
    /// The next row, blank ones included.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        if self.end == self.bytes.len() {
            return Ok(None);
        }
        self.start = self.end;
        let rest = &self.bytes[self.start..];
        let (length, delimiters) = mark_line(rest, self.format.delimiter.byte(), self.marks);
        if self.start + length >= self.plain_until {
            self.unquote()?;
            return Ok(Some(self.unquoted.row()));
        }
        self.end_at(self.start + length + 1);
        Ok(Some(Row { bytes: &rest[..length], marks: self.marks, width: delimiters + 1, plain: true }))
    }

    /// Where the latest row, or the one that failed, lies in the chunk.
    pub fn extent(&self) -> std::ops::Range<usize> {
        self.start..self.end
    }

    /// How many lines of the chunk come before that row.
    pub fn lines_before(&self) -> u64 {
        count_lines(&self.bytes[..self.start])
    }

    #[inline(always)]
    fn end_at(&mut self, end: usize) {
        self.end = end + usize::from(self.bytes[end - 1] == b'\r' && self.bytes.get(end) == Some(&b'\n'));
    }

    fn find_next_quote(&mut self) {
        self.plain_until = match self.format {
            Format { delimiter: Delimiter::Spaces, .. } => 0,
            Format { quotes: false, .. } => usize::MAX,
            Format { quotes: true, .. } => {
                memchr(b'"', &self.bytes[self.end..]).map_or(usize::MAX, |at| self.end + at)
            }
        };
    }

    fn unquote(&mut self) -> Result<()> {
        let (bytes, format) = (self.bytes, self.format);
        let past_blanks = |at: usize| match format.delimiter {
            Delimiter::Spaces => {
                at + bytes[at..].iter().take_while(|&&byte| format.is_delimiter(byte)).count()
            }
            Delimiter::Byte(_) => at,
        };
        self.unquoted.clear(format.delimiter.byte());
        let mut at = past_blanks(self.start);
        loop {
            at =
                if format.quotes && bytes[at] == b'"' { self.quoted_value(at)? } else { self.bare_value(at) };
            at = past_blanks(at);
            if is_line_end(bytes[at]) {
                break;
            }
            self.unquoted.push(b"");
            at += usize::from(format.delimiter != Delimiter::Spaces);
        }
        self.end_at(at + 1);
        self.find_next_quote();
        Ok(())
    }

    /// Copies the value that starts at `at`, and returns the offset of the byte after it.
    fn bare_value(&mut self, at: usize) -> usize {
        let rest = &self.bytes[at..];
        let length = match self.format.delimiter {
            Delimiter::Byte(delimiter) => memchr3(delimiter, b'\n', b'\r', rest),
            Delimiter::Spaces => {
                rest.iter().position(|&byte| self.format.is_delimiter(byte) || is_line_end(byte))
            }
        };
        let length = length.expect("a chunk ends with a line end");
        self.unquoted.extend_last(&rest[..length]);
        at + length
    }

    /// Like `bare_value`, for a value whose opening quote is at `opening`.
    fn quoted_value(&mut self, opening: usize) -> Result<usize> {
        let bytes = self.bytes;
        let mut at = opening + 1;
        loop {
            let found = match self.line_breaks {
                LineBreaks::Quoted => memchr(b'"', &bytes[at..]),
                LineBreaks::Forbidden => memchr3(b'"', b'\n', b'\r', &bytes[at..]),
            };
            let Some(quote) = found.map(|length| at + length) else {
                bail!(Data, "a quote is never closed; if quotes are ordinary text here, use --no-quotes");
            };
            if bytes[quote] != b'"' {
                bail!(
                    Data,
                    "a quote is not closed on its line, and Hadoop cuts rows at every line break; \
                     use mrjoin run or, if quotes are ordinary text here, --no-quotes"
                );
            }
            self.unquoted.extend_last(&bytes[at..quote]);
            match bytes[quote + 1] {
                b'"' => self.unquoted.extend_last(b"\""),
                next if is_line_end(next) || self.format.is_delimiter(next) => return Ok(quote + 1),
                _ => bail!(
                    Data,
                    "text follows the closing quote in {}; check --delimiter or, if quotes are ordinary \
                     text here, use --no-quotes",
                    Shown(&bytes[opening..quote + 2])
                ),
            }
            at = quote + 2;
        }
    }
}
