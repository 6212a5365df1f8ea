//! A stream's bytes, which are compressed in blocks.

use std::io;

use bytes::Bytes;

use super::messages::Codec;
use crate::columnar::{Compression, Compressor, Decoded};

/// That of the files that are written. It is also the default of those that are read.
pub const BLOCK: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Blocks {
    pub codec: Codec,
    pub size: usize,
}

/// It is fetched when it is first read, and decompressed a block at a time.
pub struct Input {
    fetch: Option<Box<dyn FnOnce() -> Decoded<Bytes>>>,
    stored: Bytes,
    blocks: Blocks,
    /// Those from `at` to `end` are unread.
    buffer: Vec<u8>,
    at: usize,
    end: usize,
}

impl Input {
    pub fn new(blocks: Blocks, fetch: impl FnOnce() -> Decoded<Bytes> + 'static) -> Input {
        Input {
            fetch: Some(Box::new(fetch)),
            stored: Bytes::new(),
            blocks,
            buffer: Vec::new(),
            at: 0,
            end: 0,
        }
    }

    /// At least so many bytes, unless the stream ends sooner.
    #[inline(always)]
    pub fn peek(&mut self, wanted: usize) -> Decoded<&[u8]> {
        if self.end - self.at < wanted {
            self.fill(wanted)?;
        }
        Ok(&self.buffer[self.at..self.end])
    }

    #[inline(always)]
    pub fn consume(&mut self, bytes: usize) {
        self.at += bytes;
    }

    pub fn take(&mut self, bytes: usize) -> Decoded<&[u8]> {
        if self.peek(bytes)?.len() < bytes {
            return Err("a stream is cut short".into());
        }
        self.at += bytes;
        Ok(&self.buffer[self.at - bytes..self.at])
    }

    fn fill(&mut self, wanted: usize) -> Decoded<()> {
        if let Some(fetch) = self.fetch.take() {
            self.stored = fetch()?;
        }
        while self.end - self.at < wanted && !self.stored.is_empty() {
            self.buffer.copy_within(self.at..self.end, 0);
            (self.at, self.end) = (0, self.end - self.at);
            let (length, codec) = match (self.blocks.codec, &self.stored[..]) {
                (Codec::None, all) => (all.len().min(self.blocks.size), Codec::None),
                (codec, &[a, b, c, ..]) => {
                    self.stored = self.stored.slice(3..);
                    (
                        u32::from_le_bytes([a, b, c, 0]) as usize >> 1,
                        if a & 1 == 1 { Codec::None } else { codec },
                    )
                }
                _ => return Err("a block is cut short".into()),
            };
            let block = self.stored.split_to(length);
            let room = match codec {
                Codec::None => length,
                Codec::Snappy => snap::raw::decompress_len(&block)?.min(self.blocks.size),
                _ => self.blocks.size,
            };
            self.buffer.resize(self.buffer.len().max(self.end + room), 0);
            self.end += decompress(codec, &block, &mut self.buffer[self.end..])?;
        }
        Ok(())
    }
}

fn decompress(codec: Codec, block: &[u8], out: &mut [u8]) -> Decoded<usize> {
    let mut copy = |bytes: &[u8]| {
        out[..bytes.len()].copy_from_slice(bytes);
        bytes.len()
    };
    Ok(match codec {
        Codec::None => copy(block),
        Codec::Lzo => copy(&lzokay_native::decompress_all(block, None)?),
        Codec::Snappy => snap::raw::Decoder::new().decompress(block, out)?,
        Codec::Lz4 => lz4_flex::block::decompress_into(block, out)?,
        Codec::Zstd => zstd::bulk::decompress_to_buffer(block, out)?,
        Codec::Zlib => {
            let mut inflater = flate2::Decompress::new(false);
            inflater.decompress(block, out, flate2::FlushDecompress::Finish)?;
            inflater.total_out() as usize
        }
    })
}

/// A stream that is being written.
#[derive(Default)]
pub struct Output {
    /// What is yet to be compressed.
    pub open: Vec<u8>,
    stored: Vec<u8>,
}

impl Output {
    pub fn bytes(&self) -> usize {
        self.open.len() + self.stored.len()
    }

    /// Compresses what fills whole blocks.
    pub fn flush(&mut self, compressor: &mut Compressor) -> io::Result<()> {
        self.store(self.open.len() / BLOCK * BLOCK, compressor)
    }

    pub fn finish(mut self, compressor: &mut Compressor) -> io::Result<Vec<u8>> {
        self.store(self.open.len(), compressor).map(|()| self.stored)
    }

    fn store(&mut self, bytes: usize, compressor: &mut Compressor) -> io::Result<()> {
        for block in self.open[..bytes].chunks(BLOCK) {
            if matches!(compressor, Compressor::None) {
                self.stored.extend_from_slice(block);
                continue;
            }
            let compressed = compressor.compress(block)?;
            let (kept, is_original) =
                if compressed.len() < block.len() { (&compressed[..], 0) } else { (block, 1) };
            self.stored.extend_from_slice(&((kept.len() as u32) << 1 | is_original).to_le_bytes()[..3]);
            self.stored.extend_from_slice(kept);
        }
        self.open.drain(..bytes);
        Ok(())
    }
}

pub fn codec_of(compression: Compression) -> Codec {
    match compression {
        Compression::None => Codec::None,
        Compression::Snappy => Codec::Snappy,
        Compression::Deflate | Compression::Gzip => Codec::Zlib,
        Compression::Zstd => Codec::Zstd,
        Compression::Lz4 => Codec::Lz4,
    }
}
