//! Cuts a stream into chunks of whole rows, which threads can then scan independently.

use std::io::{ErrorKind, Read};

use super::row_end::end_of_last_row;
use super::{BYTE_ORDER_MARK, Format, MAX_ROW, Reader, count_lines, end_of_line, is_line_end};
use crate::error::{Error, Kind, Result, bail};
use crate::text::size;

/// Whole rows. The last byte is a line end, even if the file's is not.
#[derive(Clone, Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The number of the first line, from 1.
    pub line: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Chunk,
    End,
    /// The next chunk would be longer than was allowed. It stays unread.
    Long,
}

pub struct Chunker {
    reader: Reader,
    size: usize,
    /// Bytes that were read but not handed out. They start at a row.
    pending: Vec<u8>,
    /// The number of the line at which `pending` starts.
    line: u64,
    exhausted: bool,
    /// Set if line ends that this format quotes or escapes do not end a row.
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
        self.quoting = (format.quotes || format.escapes).then_some(format);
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
        if self.peek(3)?.starts_with(BYTE_ORDER_MARK) {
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
        self.pending = [&chunk.bytes[offset..], &self.pending].concat();
        self.line = chunk.line + count_lines(&chunk.bytes[..offset]);
    }

    /// Refills `chunk`, or returns `false` at the end.
    pub fn next_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        self.next_chunk_within(usize::MAX, chunk).map(|next| next == Next::Chunk)
    }

    pub fn next_chunk_within(&mut self, limit: usize, chunk: &mut Chunk) -> Result<Next> {
        let bytes = &mut chunk.bytes;
        let mut filled = self.pending.len();
        if filled > limit {
            return Ok(Next::Long);
        }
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
            if let Some(end) = end_of_last_row(bytes, self.quoting) {
                break end;
            }
            if filled > MAX_ROW + 1 {
                let limit = size(MAX_ROW as u64);
                match end_of_line(&bytes[..MAX_ROW]) {
                    Some(_) => bail!(Data / QuotesAreText, "a quote is not closed within {limit}"),
                    None => {
                        bail!(Data, "the line is longer than the limit of {limit}; is this a text table?")
                    }
                }
            }
            if filled > limit {
                std::mem::swap(&mut self.pending, bytes);
                return Ok(Next::Long);
            }
            wanted = (2 * filled).min(MAX_ROW + 2);
        };
        self.pending.clear();
        self.pending.shrink_to(self.size);
        self.pending.extend(bytes.drain(end..));
        chunk.line = self.line;
        self.line += count_lines(bytes);
        Ok(if end > 0 { Next::Chunk } else { Next::End })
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
}
