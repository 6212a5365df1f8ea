//! Compresses a stream in pieces, several at once.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use super::Finish;

/// Large enough that starting afresh costs about 1% in size.
const PIECE: usize = 512 << 10;

/// On tables, gzip's usual level of 6 takes twice as long for files that are a twentieth smaller.
const GZIP_LEVEL: u32 = 3;
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scheme {
    /// The pieces form one member, since some readers stop after the first.
    Gzip,
    /// Each piece is a frame.
    Zstd,
}

type Compressed = io::Result<(Vec<u8>, Crc)>;

impl Scheme {
    fn compress(self, text: &[u8]) -> Compressed {
        let mut checksum = Crc::new();
        if self == Scheme::Zstd {
            return Ok((zstd::bulk::compress(text, 0)?, checksum));
        }
        checksum.update(text);
        let mut encoder = DeflateEncoder::new(Vec::with_capacity(text.len()), Compression::new(GZIP_LEVEL));
        encoder.write_all(text)?;
        // This ends on a whole byte, and not with the last block.
        Ok((encoder.flush_finish()?, checksum))
    }
}

pub(super) struct Encoder {
    scheme: Scheme,
    threads: usize,
    writer: Box<dyn Finish>,
    piece: Vec<u8>,
    /// In the stream's order.
    begun: VecDeque<JoinHandle<Compressed>>,
    checksum: Crc,
}

impl Encoder {
    pub fn new(scheme: Scheme, threads: usize, mut writer: Box<dyn Finish>) -> io::Result<Encoder> {
        if scheme == Scheme::Gzip {
            writer.write_all(&GZIP_HEADER)?;
        }
        Ok(Encoder {
            scheme,
            threads,
            writer,
            piece: Vec::new(),
            begun: VecDeque::new(),
            checksum: Crc::new(),
        })
    }

    /// Hands the piece to a thread, and writes earlier ones until only `at_most` are under way.
    fn begin_piece(&mut self, at_most: usize) -> io::Result<()> {
        let (scheme, piece) = (self.scheme, std::mem::take(&mut self.piece));
        self.begun.push_back(thread::Builder::new().spawn(move || scheme.compress(&piece))?);
        for thread in self.begun.drain(..self.begun.len().saturating_sub(at_most)) {
            let (bytes, checksum) = thread.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            self.checksum.combine(&checksum);
            self.writer.write_all(&bytes)?;
        }
        Ok(())
    }
}

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE {
            self.begin_piece(2 * (self.threads - 1))?;
            self.piece.reserve_exact(PIECE);
        }
        self.piece.write(&bytes[..bytes.len().min(PIECE - self.piece.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Finish for Encoder {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.begin_piece(0)?;
        if self.scheme == Scheme::Gzip {
            let [sum, length] = [self.checksum.sum(), self.checksum.amount()].map(u32::to_le_bytes);
            self.writer.write_all(&[&LAST_DEFLATE_BLOCK[..], &sum, &length].concat())?;
        }
        self.writer.finish()
    }
}
