//! Finds a line's end and its delimiters, 64 bytes at a time.

use wide::u8x16;

/// Returns the length of the first line of `bytes`, which must have a line end, and its number of delimiters.
/// `marks` gets a bit for each of the line's bytes, set at the delimiters.
#[inline(always)]
pub(super) fn mark_line(bytes: &[u8], delimiter: u8, marks: &mut Vec<u64>) -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return mark_line_with(
            bytes,
            marks,
            #[inline(always)]
            |block| unsafe { masks_avx2(block, delimiter) },
        );
    }
    mark_line_with(bytes, marks, |block| masks(block, delimiter))
}

#[inline(always)]
fn mark_line_with(
    bytes: &[u8],
    marks: &mut Vec<u64>,
    masks: impl Fn(&[u8; 64]) -> (u64, u64),
) -> (usize, usize) {
    marks.clear();
    let (mut offset, mut count) = (0, 0);
    loop {
        let (mut delimiters, line_ends) = match bytes[offset..].first_chunk() {
            Some(block) => masks(block),
            None => masks(&padded(&bytes[offset..])),
        };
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

#[cold]
fn padded(tail: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    block[..tail.len()].copy_from_slice(tail);
    block
}

/// A bit for each delimiter, and a bit for each CR and LF.
#[inline(always)]
fn masks(block: &[u8; 64], delimiter: u8) -> (u64, u64) {
    let (mut delimiters, mut line_ends) = (0, 0);
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let is = |byte| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
        delimiters |= u64::from(is(delimiter).to_bitmask()) << (16 * index);
        line_ends |= u64::from((is(b'\n') | is(b'\r')).to_bitmask()) << (16 * index);
    }
    (delimiters, line_ends)
}

/// `masks` in half the instructions. `wide` picks its vectors when it is compiled, and so cannot use these.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn masks_avx2(block: &[u8; 64], delimiter: u8) -> (u64, u64) {
    use std::arch::x86_64::*;
    let (mut delimiters, mut line_ends) = (0, 0);
    for (index, lane) in block.as_chunks::<32>().0.iter().enumerate() {
        // SAFETY: the lane has 32 bytes, and this load needs no alignment.
        let lane = unsafe { _mm256_loadu_si256(lane.as_ptr().cast()) };
        let is = |byte: u8| _mm256_cmpeq_epi8(lane, _mm256_set1_epi8(byte as i8));
        let bits = |matches| {
            let mut bits = u64::from(_mm256_movemask_epi8(matches) as u32);
            // SAFETY: it is a comment. It hides where the bits are from, or LLVM may turn them back into vectors, bit by bit.
            unsafe {
                std::arch::asm!("/* {0} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags))
            };
            bits << (32 * index)
        };
        delimiters |= bits(is(delimiter));
        line_ends |= bits(_mm256_or_si256(is(b'\n'), is(b'\r')));
    }
    (delimiters, line_ends)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_processor_marks_alike() {
        for (length, end) in (0..200).flat_map(|length| [(length, b'\n'), (length, b'\r')]) {
            let line: Vec<u8> =
                (0..length).map(|at| if at % 7 == 3 { 0xFE } else { b'x' }).chain([end, 0xFE]).collect();
            let (mut native, mut portable) = (Vec::new(), Vec::new());
            assert_eq!(mark_line(&line, 0xFE, &mut native), (length, (length + 3) / 7));
            assert_eq!(
                mark_line_with(&line, &mut portable, |block| masks(block, 0xFE)),
                (length, (length + 3) / 7)
            );
            assert_eq!(native, portable);
        }
    }
}
