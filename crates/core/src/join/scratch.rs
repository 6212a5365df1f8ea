//! Several growing sequences of bytes in one temporary file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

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
        self.scratch
            .file()?
            .write_at(&bytes[..length], place)
            .inspect(|&written| self.length += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
