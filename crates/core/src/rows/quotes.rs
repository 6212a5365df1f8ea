//! The usual quoting, 64 bytes at a time: quotes around whole values, and nowhere else.
//!
//! Both functions give up on anything more, which the scanner then reads value by value. They never decide an error.

use super::RowBuf;
use super::marks::{after, any_of, for_each_block};

/// A bit for each byte from an opening quote up to its closing one. `before` is the same for the previous block.
#[inline(always)]
fn inside(quotes: u64, before: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift))
        ^ (before >> 63).wrapping_neg()
}

#[inline(always)]
fn below(position: usize) -> u64 {
    if position < 64 { (1 << position) - 1 } else { u64::MAX }
}

/// Whether a quote is open at the end of `bytes`, which start at a row. `None` if a quote stands inside a bare value.
#[inline(always)]
pub(super) fn ends_open(bytes: &[u8], delimiter: u8) -> Option<bool> {
    let first = memchr::memchr(b'"', bytes).unwrap_or(bytes.len());
    let boundary = [b'"', delimiter, b'\n', b'\r'];
    let mut boundaries = u64::from(bytes[..first].last().is_none_or(|byte| boundary.contains(byte))) << 63;
    let (mut open, mut strays) = (0, 0);
    for_each_block(
        &bytes[first..],
        #[inline(always)]
        |block| {
            let (quotes, before) = (any_of(block, [b'"']), boundaries);
            (open, boundaries) = (inside(quotes, open), any_of(block, boundary));
            strays |= quotes & open & !after(boundaries, before);
        },
    );
    (strays == 0).then_some(open >> 63 == 1)
}

/// Makes `row` of the line of `length` bytes at the start of `bytes`, in which `marks` are the delimiters.
#[inline(always)]
pub(super) fn unquote(bytes: &[u8], length: usize, marks: &[u64], row: &mut RowBuf) -> Option<()> {
    row.bytes.resize(length + 128, 0);
    row.marks.clear();
    row.marks.resize(marks.len() + 1, 0);
    let (mut kept, mut open, mut opening, mut closing, mut separators) = (0, 0, 0, 0, u64::MAX);
    for (offset, &delimiters) in (0..).step_by(64).zip(marks) {
        // Each quote is dropped by moving a whole block over it, which reads past the line.
        let (source, rest): (&[u8; 128], _) = (bytes[offset..].first_chunk()?, length - offset);
        let mut quotes = any_of(source.first_chunk()?, [b'"']) & below(rest);
        let before = (opening, closing, separators);
        open = inside(quotes, open);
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

        let target: &mut [u8; 128] = row.bytes[kept..].first_chunk_mut()?;
        target[..64].copy_from_slice(&source[..64]);
        let (mut moved, mut dropped) = (separators, 0);
        while quotes != 0 {
            let quote = quotes.trailing_zeros() as usize;
            let place = (quote - dropped) % 64;
            target[place..place + 64].copy_from_slice(&source[quote + 1..quote + 65]);
            moved = (moved & below(place)) | (moved >> 1 & !below(place));
            (quotes, dropped) = (quotes & (quotes - 1), dropped + 1);
        }
        let moved = u128::from(moved) << (kept % 64);
        row.marks[kept / 64] |= moved as u64;
        row.marks[kept / 64 + 1] = (moved >> 64) as u64;
        kept += rest.min(64) - dropped;
    }
    row.bytes.truncate(kept);
    (open >> 63 == 0).then_some(())
}
