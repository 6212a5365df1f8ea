//! Finds every delimiter and line end of a chunk, 64 bytes at a time.

use wide::u8x16;

#[derive(Default)]
pub(super) struct Marks {
    /// 0, then the offset just past each delimiter, CR and LF. Entries past the last line's are left-overs.
    pub bounds: Vec<u32>,
    /// The index in `bounds` of each CR and LF.
    pub line_ends: Vec<u32>,
}

impl Marks {
    pub fn find(&mut self, bytes: &[u8], delimiter: u8) {
        self.line_ends.clear();
        let (blocks, tail) = bytes.as_chunks::<64>();
        let mut last = [if delimiter == b' ' { 0 } else { b' ' }; 64];
        last[..tail.len()].copy_from_slice(tail);
        let mut found = 1;
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            if self.bounds.len() < found + 64 {
                self.bounds.resize(found + 4096, 0);
            }
            let (marks, mut line_ends) = masks(block, delimiter);
            while line_ends != 0 {
                let before = (line_ends - 1) & !line_ends;
                self.line_ends.push(found as u32 + (marks & before).count_ones());
                line_ends &= line_ends - 1;
            }
            found += write_offsets(marks, index as u32 * 64 + 1, &mut self.bounds[found..found + 64]);
        }
    }
}

/// A bit for each delimiter or line end, and a bit for each line end.
#[inline(always)]
fn masks(block: &[u8; 64], delimiter: u8) -> (u64, u64) {
    let (mut marks, mut line_ends) = (0, 0);
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let is = |byte| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
        let ends = is(b'\n') | is(b'\r');
        marks |= u64::from((ends | is(delimiter)).to_bitmask()) << (16 * index);
        line_ends |= u64::from(ends.to_bitmask()) << (16 * index);
    }
    (marks, line_ends)
}

/// Writes `base` plus the position of each set bit, and returns their number. It writes in groups, past the
/// last bit, because a loop that ends exactly is mispredicted at nearly every block.
#[inline(always)]
fn write_offsets(mut bits: u64, base: u32, out: &mut [u32]) -> usize {
    let count = bits.count_ones() as usize;
    for group in out.chunks_mut(8) {
        for offset in group {
            *offset = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}
