//! Records on disk, as frames: a length, and that many bytes of whole records.
//!
//! They are not compressed: Snappy took longer than the page cache and a fast disk did.

use std::io::{self, Read, Take, Write};
use std::sync::Arc;

use super::Block;
use super::scratch::Strand;

const FRAME: usize = 64 << 10;
/// A buffer that doubled to take the last records would be mostly empty.
const ROOM: usize = FRAME + FRAME / 4;
const HEADER: usize = size_of::<u64>();

pub(super) struct FrameWriter {
    strand: Strand,
    /// Room for the header, then records.
    frame: Vec<u8>,
}

impl FrameWriter {
    pub fn new(strand: Strand) -> FrameWriter {
        FrameWriter { strand, frame: vec![0; HEADER] }
    }

    pub fn append(&mut self, records: &[u8]) -> io::Result<()> {
        self.frame.reserve_exact(records.len().max(ROOM.saturating_sub(self.frame.len())));
        self.frame.extend_from_slice(records);
        if self.frame.len() >= FRAME { self.end_frame().map(drop) } else { Ok(()) }
    }

    /// Returns the offset of the next frame.
    pub fn end_frame(&mut self) -> io::Result<u64> {
        let length = (self.frame.len() - HEADER) as u64;
        if length > 0 {
            self.frame[..HEADER].copy_from_slice(&length.to_le_bytes());
            self.strand.write_all(&self.frame)?;
            self.frame.truncate(HEADER);
            self.frame.shrink_to(ROOM);
        }
        Ok(self.strand.length())
    }

    pub fn finish(mut self) -> io::Result<Strand> {
        self.end_frame().map(|_| self.strand)
    }
}

pub(super) struct FrameReader(Take<Cursor>);

impl FrameReader {
    pub fn new(strand: Arc<Strand>, start: u64, end: u64) -> FrameReader {
        FrameReader(Cursor { strand, offset: start }.take(end - start))
    }

    pub fn is_exhausted(&self) -> bool {
        self.0.limit() == 0
    }

    /// Replaces `block` with the next frame's records.
    pub fn read(&mut self, block: &mut Block) -> io::Result<()> {
        let mut length = [0; HEADER];
        self.0.read_exact(&mut length)?;
        block.bytes.resize(u64::from_le_bytes(length) as usize, 0);
        self.0.read_exact(&mut block.bytes)
    }
}

/// A position of its own in a strand, since both sides of a hot key are read at once.
struct Cursor {
    strand: Arc<Strand>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.strand.read_at(buffer, self.offset).inspect(|&length| self.offset += length as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_back_while_a_neighbour_is_freed() {
        let scratch = Arc::default();
        let mut writers = [0, 1].map(|_| FrameWriter::new(Strand::new(Arc::clone(&scratch))));
        let pieces = Vec::from_iter((0..3000).map(|n: usize| n.to_string().repeat(n % 200).into_bytes()));
        for piece in &pieces {
            writers.iter_mut().for_each(|writer| writer.append(piece).unwrap());
        }
        let [kept, freed] = writers.map(|writer| writer.finish().unwrap());
        drop(freed);
        let (length, mut block, mut read) = (kept.length(), Block::default(), Vec::new());
        let mut reader = FrameReader::new(kept.into(), 0, length);
        while !reader.is_exhausted() {
            reader.read(&mut block).unwrap();
            read.extend_from_slice(&block.bytes);
        }
        assert!(read == pieces.concat());
    }
}
