//! The codecs with which pages and streams are written.

use std::io;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Snappy,
    /// Without a header, as ORC has it.
    Deflate,
    Gzip,
    Zstd,
    Lz4,
}

/// It keeps its tables from block to block.
pub enum Compressor {
    None,
    Snappy(Box<snap::raw::Encoder>),
    Deflate(flate2::Compress),
    Gzip,
    Zstd(zstd::bulk::Compressor<'static>),
    Lz4,
}

/// Beyond this level, zlib takes much longer for little gain on columns.
const ZLIB_LEVEL: flate2::Compression = flate2::Compression::new(2);

impl Compressor {
    pub fn new(compression: Compression) -> io::Result<Compressor> {
        Ok(match compression {
            Compression::None => Compressor::None,
            Compression::Snappy => Compressor::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Deflate => Compressor::Deflate(flate2::Compress::new(ZLIB_LEVEL, false)),
            Compression::Gzip => Compressor::Gzip,
            Compression::Zstd => Compressor::Zstd(zstd::bulk::Compressor::new(1)?),
            Compression::Lz4 => Compressor::Lz4,
        })
    }

    pub fn compress(&mut self, block: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Compressor::None => Ok(block.to_vec()),
            Compressor::Snappy(encoder) => Ok(encoder.compress_vec(block)?),
            Compressor::Deflate(deflater) => {
                let mut out = Vec::with_capacity(block.len() + block.len() / 4 + 1024);
                deflater.reset();
                match deflater.compress_vec(block, &mut out, flate2::FlushCompress::Finish)? {
                    flate2::Status::StreamEnd => Ok(out),
                    _ => Err(io::Error::other("a block grew too much in compression")),
                }
            }
            Compressor::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), ZLIB_LEVEL);
                io::Write::write_all(&mut encoder, block).and_then(|()| encoder.finish())
            }
            Compressor::Zstd(compressor) => compressor.compress(block),
            Compressor::Lz4 => Ok(lz4_flex::block::compress(block)),
        }
    }
}
