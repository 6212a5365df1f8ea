//! Compression, chosen by suffix as Hadoop chooses it.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::{Deserialize, Serialize};

use super::ahead::Ahead;
use super::pieces::{self, Scheme};
use super::snappy;

pub type Reader = Box<dyn Read + Send>;

/// A writer whose output is complete only after `finish`.
pub trait Finish: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    #[value(alias = "gz")]
    Gzip,
    #[value(alias = "bz2")]
    Bzip2,
    Deflate,
    #[value(alias = "zst")]
    Zstd,
    Snappy,
}

impl Codec {
    pub fn suffix(self) -> &'static str {
        match self {
            Codec::Gzip => ".gz",
            Codec::Bzip2 => ".bz2",
            Codec::Deflate => ".deflate",
            Codec::Zstd => ".zst",
            Codec::Snappy => ".snappy",
        }
    }

    /// A file's name without its compression suffix, and the codec that the suffix names.
    pub fn split_suffix(name: &str) -> (&str, Option<Codec>) {
        let mut codecs = <Codec as clap::ValueEnum>::value_variants().iter();
        codecs
            .find_map(|&codec| Some((name.strip_suffix(codec.suffix())?, Some(codec))))
            .unwrap_or((name, None))
    }

    pub fn of_file(name: &str) -> Option<Codec> {
        Codec::split_suffix(name).1
    }

    /// Reads all of a file's concatenated streams. A zero-byte file is empty, as it is to Hadoop.
    pub fn decompress(self, reader: Reader) -> io::Result<Reader> {
        let mut reader = BufReader::with_capacity(64 << 10, reader);
        if reader.fill_buf()?.is_empty() {
            return Ok(Box::new(io::empty()));
        }
        Ok(Ahead::wrap(match self {
            Codec::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
            Codec::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
            Codec::Deflate => Box::new(MultiZlibDecoder(flate2::bufread::ZlibDecoder::new(Box::new(reader)))),
            Codec::Zstd => Box::new(zstd::Decoder::with_buffer(reader)?),
            Codec::Snappy => Box::new(snappy::Decoder::new(reader)),
        }))
    }

    /// `writer` itself, if there is no codec. Only gzip and zstd use several threads.
    pub fn wrap(
        codec: Option<Codec>,
        threads: usize,
        writer: Box<dyn Finish>,
    ) -> io::Result<Box<dyn Finish>> {
        Ok(match codec {
            None => writer,
            Some(Codec::Gzip) => Box::new(pieces::Encoder::new(Scheme::Gzip, threads, writer)?),
            Some(Codec::Zstd) => Box::new(pieces::Encoder::new(Scheme::Zstd, threads, writer)?),
            Some(Codec::Bzip2) => Box::new(bzip2::write::BzEncoder::new(writer, Default::default())),
            Some(Codec::Deflate) => Box::new(flate2::write::ZlibEncoder::new(writer, Default::default())),
            Some(Codec::Snappy) => Box::new(snappy::Encoder(writer)),
        })
    }
}

macro_rules! finish_then_finish_the_inner_writer {
    ($($encoder:ty),+) => {$(
        impl Finish for $encoder {
            fn finish(self: Box<Self>) -> io::Result<()> {
                (*self).finish()?.finish()
            }
        }
    )+};
}

finish_then_finish_the_inner_writer!(
    flate2::write::ZlibEncoder<Box<dyn Finish>>,
    bzip2::write::BzEncoder<Box<dyn Finish>>
);

/// Hadoop reads concatenated zlib streams, as `hadoop fs -getmerge` makes them; flate2 stops after the first.
struct MultiZlibDecoder(flate2::bufread::ZlibDecoder<Box<dyn BufRead + Send>>);

impl Read for MultiZlibDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
            let rest = self.0.reset(Box::new(io::empty()));
            self.0.reset(rest);
        }
    }
}
