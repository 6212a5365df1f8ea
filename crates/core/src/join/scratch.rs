//! Several growing sequences of bytes in one temporary file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::machine;

/// How much of a strand stays in the page cache. A large spill would otherwise push all other files out of it.
const CACHED: u64 = 16 << 20;
const STRIDE: u64 = 2 << 20;

/// The file has no name, so it vanishes however the process ends.
#[derive(Default)]
pub struct Scratch {
    file: OnceLock<File>,
    allotted: AtomicU64,
}

impl Scratch {
    fn file(&self) -> io::Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => tempfile::tempfile().map(|file| self.file.get_or_init(|| file)),
        }
    }
}

/// One sequence. Its extents grow with it, so they are few, and what stays unused of the last is a hole.
pub struct Strand {
    scratch: Arc<Scratch>,
    /// Where each starts in the strand, and where in the file.
    extents: Vec<(u64, u64)>,
    length: u64,
    capacity: u64,
}

impl Strand {
    pub fn new(scratch: Arc<Scratch>) -> Strand {
        Strand { scratch, extents: Vec::new(), length: 0, capacity: 0 }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (place, length) = self.locate(offset, buffer.len());
        self.scratch.file()?.read_at(&mut buffer[..length], place)
    }

    /// The place of `offset` in the file, and how many of `wanted` bytes follow it there.
    fn locate(&self, offset: u64, wanted: usize) -> (u64, usize) {
        let next = self.extents.partition_point(|&(start, _)| start <= offset);
        let (start, place) = self.extents[next - 1];
        let end = self.extents.get(next).map_or(self.capacity, |&(start, _)| start);
        (place + offset - start, wanted.min((end - offset) as usize))
    }

    /// Called after each write, with the length before it.
    fn leave_the_cache(&self, file: &File, before: u64) {
        if before / STRIDE == self.length / STRIDE {
            return;
        }
        for stride in (CACHED / STRIDE..self.length / STRIDE).rev().take(3) {
            let (place, length) = self.locate(stride * STRIDE, STRIDE as usize);
            machine::leave_the_cache(file, place..place + length as u64);
        }
    }
}

/// Gives its part of the file back. What is still in the page cache then never reaches the disk.
#[cfg(target_os = "linux")]
impl Drop for Strand {
    fn drop(&mut self) {
        use rustix::fs::{FallocateFlags, fallocate};
        for &(start, _) in &self.extents {
            let (place, length) = self.locate(start, usize::MAX);
            // Where the file system cannot, the room comes back with the file.
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = self.scratch.file.get().map(|file| fallocate(file, hole, place, length as u64));
        }
    }
}

impl Write for Strand {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.length == self.capacity {
            let size = self.capacity.clamp(64 << 10, 64 << 20);
            self.extents.push((self.capacity, self.scratch.allotted.fetch_add(size, Relaxed)));
            self.capacity += size;
        }
        let (place, length) = self.locate(self.length, bytes.len());
        let (file, before) = (self.scratch.file()?, self.length);
        let written = file.write_at(&bytes[..length], place)?;
        self.length += written as u64;
        self.leave_the_cache(file, before);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_left_the_cache_comes_back() {
        let words = (0..(CACHED + 6 * STRIDE) / 8).flat_map(u64::to_le_bytes);
        let (written, mut strand) = (Vec::from_iter(words), Strand::new(Arc::default()));
        written.chunks(70_001).for_each(|frame| strand.write_all(frame).unwrap());
        let (mut read, mut offset) = (vec![0; written.len()], 0);
        while offset < read.len() {
            offset += strand.read_at(&mut read[offset..], offset as u64).unwrap();
        }
        assert!(read == written);
    }
}
