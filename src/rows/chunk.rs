//! Cuts a stream into chunks of whole rows, which threads can then scan independently.

use std::io::{ErrorKind, Read};

use memchr::{memchr_iter, memrchr2};

use super::{Format, MAX_ROW, Reader, count_lines, end_of_line, is_line_end};
use crate::error::{Error, Kind, Result, bail};
use crate::text::size;

/// Whole rows. The last byte is a line end, even if the file's is not.
#[derive(Clone, Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The number of the first line, from 1.
    pub line: u64,
}

pub struct Chunker {
    reader: Reader,
    size: usize,
    /// Bytes that were read but not handed out. They start at a row.
    pending: Vec<u8>,
    /// The number of the line at which `pending` starts.
    line: u64,
    exhausted: bool,
    /// Set if line ends inside this format's quotes do not end a row.
    quoting: Option<Format>,
}

impl Chunker {
    pub fn new(reader: Reader, size: usize) -> Chunker {
        Chunker { reader, size, pending: Vec::new(), line: 1, exhausted: false, quoting: None }
    }

    /// The number of the next line.
    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn respect_quotes(&mut self, format: Format) {
        self.quoting = format.quotes.then_some(format);
    }

    /// The next `length` bytes or more, unless the stream ends first.
    pub fn peek(&mut self, length: usize) -> Result<&[u8]> {
        let mut bytes = std::mem::take(&mut self.pending);
        let filled = bytes.len();
        self.fill(&mut bytes, filled, length.max(filled))?;
        self.pending = bytes;
        Ok(&self.pending)
    }

    pub fn skip_byte_order_mark(&mut self) -> Result<()> {
        if self.peek(3)?.starts_with("\u{feff}".as_bytes()) {
            self.pending.drain(..3);
        }
        Ok(())
    }

    /// Drops `lines` lines, or all that there are.
    pub fn skip_lines(&mut self, mut lines: u64) -> Result<()> {
        let mut chunk = Chunk::default();
        while lines > 0 && self.next_chunk(&mut chunk)? {
            let mut skipped = 0;
            while let Some(length) = end_of_line(&chunk.bytes[skipped..]).filter(|_| lines > 0) {
                skipped += length;
                lines -= 1;
            }
            self.put_back(&chunk, skipped);
        }
        Ok(())
    }

    /// Takes back the latest chunk from `offset` on.
    pub fn put_back(&mut self, chunk: &Chunk, offset: usize) {
        self.pending.splice(..0, chunk.bytes[offset..].iter().copied());
        self.line = chunk.line + count_lines(&chunk.bytes[..offset]);
    }

    /// Refills `chunk`, or returns `false` at the end.
    pub fn next_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let bytes = &mut chunk.bytes;
        let mut filled = self.pending.len();
        // Old contents are overwritten and not cleared, so that `fill` has little to zero.
        bytes.resize(filled.max(bytes.len()), 0);
        bytes[..filled].copy_from_slice(&self.pending);
        let mut wanted = self.size.max(filled + 1);
        let end = loop {
            self.fill(bytes, filled, wanted)?;
            filled = bytes.len();
            if self.exhausted {
                bytes.extend(bytes.last().is_some_and(|&last| !is_line_end(last)).then_some(b'\n'));
                break bytes.len();
            }
            if let Some(end) = self.end_of_last_row(bytes) {
                break end;
            }
            if filled > MAX_ROW + 1 {
                let limit = size(MAX_ROW as u64);
                match end_of_line(&bytes[..MAX_ROW]) {
                    Some(_) => bail!(
                        Data,
                        "a quote is not closed within {limit}; \
                         if quotes are ordinary text here, use --no-quotes"
                    ),
                    None => {
                        bail!(Data, "the line is longer than the limit of {limit}; is this a text table?")
                    }
                }
            }
            wanted = (2 * filled).min(MAX_ROW + 2);
        };
        self.pending.clear();
        self.pending.extend(bytes.drain(end..));
        chunk.line = self.line;
        self.line += count_lines(bytes);
        Ok(end > 0)
    }

    /// Reads on after `bytes[..filled]` until there are `wanted` bytes or the stream ends.
    fn fill(&mut self, bytes: &mut Vec<u8>, mut filled: usize, wanted: usize) -> Result<()> {
        bytes.resize(wanted, 0);
        while filled < wanted && !self.exhausted {
            match self.reader.read(&mut bytes[filled..]) {
                Ok(0) => self.exhausted = true,
                Ok(length) => filled += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::from_io(error, Kind::Input)),
            }
        }
        bytes.truncate(filled);
        Ok(())
    }

    fn end_of_last_row(&self, bytes: &[u8]) -> Option<usize> {
        // A final CR may be the first half of a CRLF.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let last_line_end =
            |from: usize, to: usize| memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1);
        let Some(format) = self.quoting else {
            return last_line_end(0, bytes.len());
        };
        // Only line ends outside quotes count. The scanner's rule holds: a quote opens a
        // value only as its first byte.
        let mut end = None;
        let mut outside_since = Some(0);
        for quote in memchr_iter(b'"', bytes) {
            outside_since = match outside_since {
                None => Some(quote + 1),
                // Directly after a closing quote, this is the second half of `""`.
                Some(since)
                    if since == quote
                        || is_line_end(bytes[quote - 1])
                        || format.is_delimiter(bytes[quote - 1]) =>
                {
                    end = last_line_end(since, quote).or(end);
                    None
                }
                unchanged => unchanged,
            };
        }
        outside_since.and_then(|since| last_line_end(since, bytes.len())).or(end)
    }
}
