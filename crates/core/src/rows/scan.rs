//! The one row scanner.
//!
//! A line without quotes or escapes is used where it lies, with its delimiters marked. Any other is
//! unquoted into a buffer. Both give the same [`Row`].

use memchr::{memchr, memchr2, memchr3};

use super::marks::mark_line;
use super::{
    BYTE_ORDER_MARK, Delimiter, Format, LineBreaks, Row, RowBuf, count_lines, end_of_line, is_line_end,
    quotes,
};
use crate::cpu::Cpu;
use crate::error::{Result, bail};
use crate::text::Shown;

/// Buffers that are reused from chunk to chunk.
#[derive(Default)]
pub struct Scanner {
    marks: Vec<u64>,
    unquoted: RowBuf,
    /// How many rows started with a byte-order mark, as they do where `cat` has joined files.
    pub byte_order_marks: u64,
}

impl Scanner {
    pub fn free_buffers(&mut self) {
        (self.marks, self.unquoted) = Default::default();
    }

    /// The rows of `bytes`, which start at a row and end with a line end.
    pub fn scan<'a>(&'a mut self, bytes: &'a [u8], format: Format, line_breaks: LineBreaks) -> Rows<'a> {
        let Scanner { marks, unquoted, byte_order_marks } = self;
        let delimiter = format.delimiter.bytes()[0];
        let mut rows = Rows {
            bytes,
            format,
            delimiter,
            line_breaks,
            marks,
            unquoted,
            byte_order_marks,
            start: 0,
            end: 0,
            plain_until: 0,
        };
        rows.find_next_special();
        rows
    }
}

pub struct Rows<'a> {
    bytes: &'a [u8],
    format: Format,
    /// Its first byte.
    delimiter: u8,
    line_breaks: LineBreaks,
    marks: &'a mut Vec<u64>,
    unquoted: &'a mut RowBuf,
    byte_order_marks: &'a mut u64,
    /// The latest row is `bytes[start..end]`, line end included.
    start: usize,
    end: usize,
    /// Lines that end by this offset need no unquoting.
    plain_until: usize,
}

impl Rows<'_> {
    /// The next row, blank ones included.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        self.next_row_on(Cpu::PORTABLE)
    }

    /// The same, for a loop in [`Cpu::run`].
    #[inline(always)]
    pub fn next_row_on(&mut self, cpu: Cpu) -> Result<Option<Row<'_>>> {
        if self.end == self.bytes.len() {
            return Ok(None);
        }
        self.start = self.end;
        let rest = &self.bytes[self.start..];
        let (length, delimiters) = mark_line(rest, self.delimiter, self.marks, cpu);
        if self.start + length >= self.plain_until || (rest[0] == 0xEF && rest.starts_with(BYTE_ORDER_MARK)) {
            if !cpu.run(
                #[inline(always)]
                |cpu| self.unquote_line(length, cpu),
            ) {
                self.unquote()?;
            }
            return Ok(Some(self.unquoted.row()));
        }
        self.end_at(self.start + length + 1);
        Ok(Some(Row {
            bytes: &rest[..length],
            marks: self.marks,
            literals: &[],
            width: delimiters + 1,
            plain_until: usize::MAX,
        }))
    }

    /// Where the latest row, or the one that failed, lies in the chunk.
    pub fn extent(&self) -> std::ops::Range<usize> {
        self.start..self.end
    }

    /// Whether that row, or the line end before it, would read otherwise with backslash escapes.
    pub fn looks_escaped(&self) -> bool {
        let end = self.start + end_of_line(&self.bytes[self.start..]).unwrap_or(0);
        let is_escape =
            |pair: &[u8]| pair[0] == b'\\' && [b'"', b'\n', b'\r', self.delimiter].contains(&pair[1]);
        !self.format.escapes_bare_values()
            && self.bytes[self.start.saturating_sub(2)..end].windows(2).any(is_escape)
    }

    /// How many lines of the chunk come before that row.
    pub fn lines_before(&self) -> u64 {
        count_lines(&self.bytes[..self.start])
    }

    #[inline(always)]
    fn end_at(&mut self, end: usize) {
        self.end = end + usize::from(self.bytes[end - 1] == b'\r' && self.bytes.get(end) == Some(&b'\n'));
    }

    fn find_next_special(&mut self) {
        let rest = &self.bytes[self.end..];
        let found = match self.format {
            Format { delimiter: Delimiter::Spaces | Delimiter::Long(..), .. } => Some(0),
            Format { quotes: true, escapes: true, .. } => memchr2(b'"', b'\\', rest),
            Format { quotes: true, .. } => memchr(b'"', rest),
            Format { escapes: true, .. } => memchr(b'\\', rest),
            Format { .. } => None,
        };
        self.plain_until = found.map_or(usize::MAX, |at| self.end + at);
    }

    /// Takes the line of `length` bytes that was just marked, if it is a row with the usual quoting.
    #[inline(always)]
    fn unquote_line(&mut self, length: usize, cpu: Cpu) -> bool {
        let (rest, Format { delimiter, quotes, escapes }) = (&self.bytes[self.start..], self.format);
        self.unquoted.clear(self.delimiter);
        let is_usual = quotes
            && matches!(delimiter, Delimiter::Byte(_))
            && !rest.starts_with(BYTE_ORDER_MARK)
            && !(escapes && memchr(b'\\', &rest[..length]).is_some())
            && quotes::unquote(rest, length, self.marks, self.unquoted, cpu).is_some();
        if is_usual {
            self.end_at(self.start + length + 1);
            self.find_next_special();
        }
        is_usual
    }

    fn unquote(&mut self) -> Result<()> {
        let (bytes, Format { delimiter, quotes, .. }) = (self.bytes, self.format);
        self.unquoted.clear(self.delimiter);
        let mut at = self.start;
        while bytes[at..].starts_with(BYTE_ORDER_MARK) {
            at += BYTE_ORDER_MARK.len();
            *self.byte_order_marks += 1;
        }
        let is_spaced = delimiter == Delimiter::Spaces;
        at += if is_spaced { delimiter.length_at(&bytes[at..]) } else { 0 };
        loop {
            at = if quotes && bytes[at] == b'"' { self.quoted_value(at)? } else { self.bare_value(at)? };
            let next = at + delimiter.length_at(&bytes[at..]);
            if next == at || (is_spaced && is_line_end(bytes[next])) {
                self.end_at(next + 1);
                self.find_next_special();
                return Ok(());
            }
            self.unquoted.push(b"");
            at = next;
        }
    }

    /// Copies the value that starts at `start`, and returns the offset of the byte after it.
    fn bare_value(&mut self, start: usize) -> Result<usize> {
        let (bytes, delimiter, escapes) =
            (self.bytes, self.format.delimiter, self.format.escapes_bare_values());
        let ends_at = |at: usize| is_line_end(bytes[at]) || delimiter.length_at(&bytes[at..]) > 0;
        let mut at = start;
        loop {
            let length = match delimiter {
                Delimiter::Byte(byte) if !escapes => memchr3(byte, b'\n', b'\r', &bytes[at..]),
                _ => (at..bytes.len()).position(|at| ends_at(at) || (escapes && bytes[at] == b'\\')),
            };
            let end = at + length.expect("a chunk ends with a line end");
            self.unquoted.extend_last(&bytes[at..end]);
            if ends_at(end) {
                if escapes && bytes[start..end] == *br"\\N" {
                    self.unquoted.mark_last_as_literal();
                }
                return Ok(end);
            }
            at = self.escape(end)?;
        }
    }

    /// Copies what the backslash at `at` stands for, and returns the offset after the escape.
    /// One that escapes nothing is text, which keeps `\N`.
    fn escape(&mut self, at: usize) -> Result<usize> {
        let bytes = self.bytes;
        let (text, length): (&[u8], _) = match bytes[at + 1..] {
            [b'\r', b'\n', ..] => (b"\r\n", 3),
            [b'n', ..] if !self.format.quotes => (b"\n", 2),
            [b'r', ..] if !self.format.quotes => (b"\r", 2),
            [b't', ..] if !self.format.quotes => (b"\t", 2),
            [b'0', ..] => (b"\0", 2),
            [byte, ..] if byte == self.delimiter || b"\\\"'\n\r".contains(&byte) => {
                (&bytes[at + 1..at + 2], 2)
            }
            _ => (b"\\", 1),
        };
        if is_line_end(bytes[at + 1]) && self.line_breaks == LineBreaks::Forbidden {
            bail!(Data / ReadWhole, "a line break is escaped, and Hadoop cuts rows at every line break");
        } else if at + length == bytes.len() {
            bail!(Data, "the file ends with a backslash, which escapes nothing; is it cut short?");
        }
        self.unquoted.extend_last(text);
        Ok(at + length)
    }

    /// Like `bare_value`, for a value whose opening quote is at `opening`.
    fn quoted_value(&mut self, opening: usize) -> Result<usize> {
        let bytes = self.bytes;
        let mut at = opening + 1;
        loop {
            let rest = &bytes[at..];
            let found = match self.line_breaks {
                LineBreaks::Quoted => memchr(b'"', rest),
                LineBreaks::Forbidden => memchr3(b'"', b'\n', b'\r', rest),
            };
            let Some(quote) = found.map(|length| at + length) else {
                bail!(Data / QuotesAreText, "a quote is never closed");
            };
            if self.format.escapes
                && let Some(length) = memchr(b'\\', &bytes[at..quote])
            {
                self.unquoted.extend_last(&rest[..length]);
                at = self.escape(at + length)?;
                continue;
            }
            if bytes[quote] != b'"' {
                bail!(
                    Data / ReadWhole,
                    "a quote is not closed on its line, and Hadoop cuts rows at every line break"
                );
            }
            self.unquoted.extend_last(&bytes[at..quote]);
            match bytes[quote + 1] {
                b'"' => self.unquoted.extend_last(b"\""),
                next if is_line_end(next) || self.format.delimiter.length_at(&bytes[quote + 1..]) > 0 => {
                    if quote == opening + 1 {
                        self.unquoted.mark_last_as_literal();
                    }
                    return Ok(quote + 1);
                }
                _ => bail!(
                    Data / OtherDelimiterOrQuotesAreText,
                    "text follows the closing quote in {}",
                    Shown(&bytes[opening..quote + 2])
                ),
            }
            at = quote + 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn both_ways_of_unquoting_agree() {
        const VALUES: [&str; 12] = [
            "",
            "a",
            "bare text",
            r#""""#,
            r#""a""#,
            r#""a,b""#,
            r#""a longer value, in quotes""#,
            r#"",""#,
            r#""a""b""#,
            r#"5" x"#,
            r#""a"b"#,
            "\"a\nb\"",
        ];
        let (format, mut taken) = (Format::new(Delimiter::COMMA, None), 0);
        for (cpu, seed) in Cpu::available().flat_map(|cpu| (0..20_000u64).map(move |seed| (cpu, seed))) {
            let random = |index: u64| xxh3_64(&(seed << 8 | index).to_le_bytes()) as usize;
            let kinds = if seed % 4 == 0 { VALUES.len() } else { 8 };
            let values: Vec<_> = (0..=seed % 40).map(|index| VALUES[random(index) % kinds]).collect();
            let text = format!("{}\n{}\n", values.join(","), "\",".repeat(100)).into_bytes();
            let (mut ours, mut theirs) = (Scanner::default(), Scanner::default());
            let mut quick = ours.scan(&text, format, LineBreaks::Quoted);
            let mut slow = theirs.scan(&text, format, LineBreaks::Quoted);
            let (length, _) = mark_line(&text, b',', quick.marks, cpu);
            if quick.unquote_line(length, cpu) {
                slow.unquote().unwrap();
                let [quick, slow] = [&quick, &slow].map(|rows| {
                    let row = rows.unquoted.row();
                    (Vec::from_iter(row.values()), row.literals, row.plain_until, rows.end)
                });
                assert_eq!(quick, slow, "{values:?}");
                taken += 1;
            }
        }
        assert!(taken > 15_000 * Cpu::available().count(), "{taken}");
    }
}
