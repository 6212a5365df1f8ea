//! Lets a very large output leave the page cache as it is written.
//!
//! It would otherwise push the inputs out, and take fresh memory for every page, which a virtual machine is slow to get.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::LazyLock;

use crate::machine::{self, leave_the_cache};
use crate::rows::Finish;

/// About where the kernel starts to write a file back anyway. Smaller outputs stay, for whoever reads them next.
static CACHED: LazyLock<u64> = LazyLock::new(|| machine::memory() / 10);
const STRIDE: u64 = 16 << 20;
/// How far behind the writer the disk may be.
const LAG: u64 = 8 * STRIDE;

pub(super) struct Uncached {
    file: File,
    written: u64,
}

impl Uncached {
    pub(super) fn new(file: File) -> Uncached {
        Uncached { file, written: 0 }
    }
}

impl Write for Uncached {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (before, length) = (self.written, self.file.write(bytes)?);
        self.written += length as u64;
        // A pipe has no position.
        if before / STRIDE < self.written / STRIDE
            && self.written > *CACHED + LAG
            && let Ok(position) = self.file.stream_position()
        {
            let end = position / STRIDE * STRIDE;
            leave_the_cache(&self.file, end.saturating_sub(LAG)..end);
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Uncached {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_left_the_cache_is_in_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes = Vec::from_iter((0..3 * STRIDE / 8).flat_map(u64::to_le_bytes));
        let mut writer = Uncached { file: file.reopen().unwrap(), written: *CACHED + LAG };
        bytes.chunks(700_001).for_each(|rows| writer.write_all(rows).unwrap());
        assert!(std::fs::read(file.path()).unwrap() == bytes);
    }
}
