//! Hadoop's framing of Snappy, which is not the standard one.
//!
//! A file is a series of blocks. A block is its uncompressed length, then chunks until that length is
//! reached. A chunk is its compressed length, then raw Snappy. Lengths are 32 bits, big-endian.

use std::io::{self, BufRead, Cursor, ErrorKind, Read, Write};

use super::Finish;

/// Hadoop's chunks are 256 KiB unless configured otherwise.
const MAX_CHUNK: usize = 64 << 20;

pub struct Decoder<R> {
    reader: R,
    /// Uncompressed bytes that the current block's later chunks must give.
    owed: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(reader: R) -> Self {
        Decoder { reader, owed: 0, chunk: Cursor::default() }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut length = [0; 4];
        self.reader.read_exact(&mut length)?;
        Ok(u32::from_be_bytes(length) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let malformed = || {
            io::Error::new(
                ErrorKind::InvalidData,
                "this is not Snappy in Hadoop's framing, or it is cut short",
            )
        };
        let length = self.read_length()?;
        let mut compressed = Vec::new();
        if length > MAX_CHUNK
            || self.reader.by_ref().take(length as u64).read_to_end(&mut compressed)? < length
        {
            return Err(malformed());
        }
        if snap::raw::decompress_len(&compressed)? > self.owed.min(MAX_CHUNK) {
            return Err(malformed());
        }
        self.chunk = Cursor::new(snap::raw::Decoder::new().decompress_vec(&compressed)?);
        self.owed -= self.chunk.get_ref().len();
        Ok(())
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.owed > 0 {
                self.read_chunk()?;
            } else if self.reader.fill_buf()?.is_empty() {
                break;
            } else {
                self.owed = self.read_length()?;
            }
        }
        self.chunk.read(buffer)
    }
}

pub(super) struct Encoder(pub Box<dyn Finish>);

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A chunk must fit the buffer of Hadoop's decompressor.
        let block = &bytes[..bytes.len().min(128 << 10)];
        if !block.is_empty() {
            let compressed = snap::raw::Encoder::new().compress_vec(block)?;
            let lengths = [block.len(), compressed.len()].map(|length| (length as u32).to_be_bytes());
            self.0.write_all(&[lengths.as_flattened(), &compressed].concat())?;
        }
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Finish for Encoder {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.finish()
    }
}
