//! The usual quoting, 64 bytes at a time: quotes around whole values, and nowhere else.
//!
//! Both functions give up on anything more, which the scanner then reads value by value. They never decide an error.

use super::RowBuf;
use super::marks::{after, for_each_block};
use crate::cpu::Cpu;

/// A bit for each byte from an opening quote up to its closing one. `before` is the same for the previous block.
#[inline(always)]
fn inside(quotes: u64, before: u64, cpu: Cpu) -> u64 {
    cpu.running_parity(quotes) ^ (before >> 63).wrapping_neg()
}

#[inline(always)]
fn below(position: usize) -> u64 {
    if position < 64 { (1 << position) - 1 } else { u64::MAX }
}

/// Whether a quote is open at the end of `bytes`, which start at a row. `None` if a quote stands inside a bare value.
#[inline(always)]
pub(super) fn ends_open(bytes: &[u8], delimiter: u8, cpu: Cpu) -> Option<bool> {
    let first = memchr::memchr(b'"', bytes).unwrap_or(bytes.len());
    let boundary = [b'"', delimiter, b'\n', b'\r'];
    let mut boundaries = u64::from(bytes[..first].last().is_none_or(|byte| boundary.contains(byte))) << 63;
    let (mut open, mut strays) = (0, 0);
    for_each_block(
        &bytes[first..],
        #[inline(always)]
        |block| {
            let (quotes, before) = (cpu.any_of(block, [b'"']), boundaries);
            (open, boundaries) = (inside(quotes, open, cpu), cpu.any_of(block, boundary));
            strays |= quotes & open & !after(boundaries, before);
        },
    );
    (strays == 0).then_some(open >> 63 == 1)
}

/// Makes `row`, which is clear, of the line of `length` bytes at the start of `bytes`, in which `marks` are the delimiters.
#[inline(always)]
pub(super) fn unquote(bytes: &[u8], length: usize, marks: &[u64], row: &mut RowBuf, cpu: Cpu) -> Option<()> {
    row.bytes.resize(length + 128, 0);
    row.marks.push(0);
    let (mut kept, mut open, mut opening, mut closing, mut separators) = (0, 0, 0, 0, u64::MAX);
    for (offset, &delimiters) in (0..).step_by(64).zip(marks) {
        // Dropping the quotes reads past the line.
        let (source, rest): (&[u8; 128], _) = (bytes[offset..].first_chunk()?, length - offset);
        let quotes = cpu.any_of(source.first_chunk()?, [b'"']) & below(rest);
        let before = (opening, closing, separators);
        open = inside(quotes, open, cpu);
        (opening, closing, separators) = (quotes & open, quotes & !open, delimiters & !open);
        let ends = separators | !below(rest);
        if (opening & !after(separators, before.2)) | (after(closing, before.1) & !ends) != 0 {
            return None;
        }
        let mut empty = closing & after(opening, before.0);
        let column_of_first = |bits: u64| {
            row.width - 1 + (separators & below(bits.trailing_zeros() as usize)).count_ones() as usize
        };
        if let special @ 1.. = (delimiters & open) | empty {
            row.plain_until = row.plain_until.min(column_of_first(special));
        }
        while empty != 0 {
            row.literals.push(column_of_first(empty));
            empty &= empty - 1;
        }
        row.width += separators.count_ones() as usize;

        let moved = cpu.squeeze(source, separators, quotes, row.bytes[kept..].first_chunk_mut()?);
        let moved = u128::from(moved) << (kept % 64);
        row.marks[kept / 64] |= moved as u64;
        row.marks.truncate(kept / 64 + 1);
        row.marks.push((moved >> 64) as u64);
        kept += rest.min(64) - quotes.count_ones() as usize;
    }
    row.bytes.truncate(kept);
    (open >> 63 == 0).then_some(())
}
