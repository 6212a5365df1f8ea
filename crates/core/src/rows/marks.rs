//! Finds a line's end and its delimiters, 64 bytes at a time.

use crate::cpu::Cpu;

/// Returns the length of the first line of `bytes`, which must have a line end, and its number of delimiters.
/// `marks` gets a bit for each of the line's bytes, set at the delimiters.
#[inline(always)]
pub(super) fn mark_line(bytes: &[u8], delimiter: u8, marks: &mut Vec<u64>, cpu: Cpu) -> (usize, usize) {
    marks.clear();
    let (mut offset, mut count, mut spare) = (0, 0, None);
    loop {
        let block = block_at(bytes, offset, &mut spare);
        let (mut delimiters, line_ends) = (cpu.any_of(block, [delimiter]), cpu.any_of(block, [b'\n', b'\r']));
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
    Cpu::best().run(
        #[inline(always)]
        |cpu| {
            let (mut lines, mut returns) = (0, 0);
            for_each_block(
                bytes,
                #[inline(always)]
                |block| {
                    let before = std::mem::replace(&mut returns, cpu.any_of(block, [b'\r']));
                    let feeds = cpu.any_of(block, [b'\n']) & !after(returns, before);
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
            for cpu in Cpu::available() {
                assert_eq!(mark_line(&line, 0xFE, &mut Vec::new(), cpu), (length, (length + 3) / 7));
            }
        }
    }
}
