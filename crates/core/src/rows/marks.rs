//! Finds a line's end and its delimiters, 64 bytes at a time.

use wide::u8x16;

use crate::machine::with_modern_instructions;

/// Returns the length of the first line of `bytes`, which must have a line end, and its number of delimiters.
/// `marks` gets a bit for each of the line's bytes, set at the delimiters.
#[inline(always)]
pub(super) fn mark_line(bytes: &[u8], delimiter: u8, marks: &mut Vec<u64>) -> (usize, usize) {
    marks.clear();
    let (mut offset, mut count, mut spare) = (0, 0, None);
    loop {
        let block = block_at(bytes, offset, &mut spare);
        let (mut delimiters, line_ends) = (any_of(block, [delimiter]), any_of(block, [b'\n', b'\r']));
        // All bits below the first line end, or all if there is none.
        delimiters &= line_ends.wrapping_sub(1) & !line_ends;
        marks.push(delimiters);
        count += delimiters.count_ones() as usize;
        if line_ends != 0 {
            return (offset + line_ends.trailing_zeros() as usize, count);
        }
        offset += 64;
    }
}

/// CRLF is one line end.
pub fn count_lines(bytes: &[u8]) -> u64 {
    with_modern_instructions(
        #[inline(always)]
        || {
            let (mut lines, mut returns) = (0, 0);
            for_each_block(
                bytes,
                #[inline(always)]
                |block| {
                    let before = std::mem::replace(&mut returns, any_of(block, [b'\r']));
                    let feeds = any_of(block, [b'\n']) & !after(returns, before);
                    lines += u64::from((returns | feeds).count_ones());
                },
            );
            lines
        },
    )
}

/// A bit for each byte that follows one of `bits`, or the last of `before`.
#[inline(always)]
pub(super) fn after(bits: u64, before: u64) -> u64 {
    bits << 1 | before >> 63
}

/// Zeros follow the last byte.
#[inline(always)]
pub(super) fn for_each_block(bytes: &[u8], mut visit: impl FnMut(&[u8; 64])) {
    let (blocks, tail) = bytes.as_chunks();
    for block in blocks {
        visit(block);
    }
    visit(&padded(tail));
}

/// Likewise.
#[inline(always)]
fn block_at<'a>(bytes: &'a [u8], offset: usize, spare: &'a mut Option<[u8; 64]>) -> &'a [u8; 64] {
    match bytes[offset..].first_chunk() {
        Some(block) => block,
        None => spare.insert(padded(&bytes[offset..])),
    }
}

#[cold]
fn padded(tail: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    block[..tail.len()].copy_from_slice(tail);
    block
}

/// A bit for each byte that is one of `wanted`.
#[inline(always)]
pub(super) fn any_of<const N: usize>(block: &[u8; 64], wanted: [u8; N]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { any_of_avx2(block, wanted) };
    }
    any_of_portable(block, wanted)
}

#[inline(always)]
fn any_of_portable<const N: usize>(block: &[u8; 64], wanted: [u8; N]) -> u64 {
    let mut bits = 0;
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let mut matches = u8x16::splat(0);
        for byte in wanted {
            matches |= u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
        }
        bits |= u64::from(matches.to_bitmask()) << (16 * index);
    }
    bits
}

/// Half the instructions. `wide` picks its vectors when it is compiled, and so cannot use these.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn any_of_avx2<const N: usize>(block: &[u8; 64], wanted: [u8; N]) -> u64 {
    use std::arch::x86_64::*;
    let mut all = 0;
    for (index, lane) in block.as_chunks::<32>().0.iter().enumerate() {
        // SAFETY: the lane has 32 bytes, and this load needs no alignment.
        let lane = unsafe { _mm256_loadu_si256(lane.as_ptr().cast()) };
        let mut matches = _mm256_setzero_si256();
        for byte in wanted {
            matches = _mm256_or_si256(matches, _mm256_cmpeq_epi8(lane, _mm256_set1_epi8(byte as i8)));
        }
        let mut bits = u64::from(_mm256_movemask_epi8(matches) as u32);
        // SAFETY: it is a comment. It hides where the bits are from, or LLVM may turn them back into vectors, bit by bit.
        unsafe {
            std::arch::asm!("/* {0} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags))
        };
        all |= bits << (32 * index);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_line_end_counts_once_wherever_it_lies() {
        for length in 0..130 {
            let text = format!("{}\r\n\n\r\r\nx\r", "x".repeat(length));
            assert_eq!(count_lines(text.as_bytes()), 5);
        }
    }

    #[test]
    fn every_processor_marks_alike() {
        for (length, end) in (0..200).flat_map(|length| [(length, b'\n'), (length, b'\r')]) {
            let line: Vec<u8> =
                (0..length).map(|at| if at % 7 == 3 { 0xFE } else { b'x' }).chain([end, 0xFE]).collect();
            assert_eq!(mark_line(&line, 0xFE, &mut Vec::new()), (length, (length + 3) / 7));
            let block = *block_at(&line, length / 2, &mut None);
            assert_eq!(any_of(&block, [0xFE, end]), any_of_portable(&block, [0xFE, end]));
        }
    }
}
