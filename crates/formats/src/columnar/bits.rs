//! Small things that both formats do with bits.

use arrow::buffer::BooleanBuffer;

use super::Decoded;

/// Seven bits in each byte, with the lowest first.
#[inline]
pub fn read_varint(bytes: &mut &[u8]) -> Decoded<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or("a number is cut short")?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err("a number is too long".into())
}

#[inline]
pub fn write_varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The bits that a number needs.
#[inline]
pub fn width_of(value: u64) -> usize {
    (64 - value.leading_zeros()) as usize
}

/// Files hold values only for the rows that have one. This moves each to its row, and leaves anything in the others.
#[inline]
pub fn spread<T: Copy + Default>(values: Vec<T>, are_there: &BooleanBuffer) -> Vec<T> {
    let mut spread = vec![T::default(); are_there.len().next_multiple_of(64)];
    let mut rest = &values[..];
    for (word, rows) in are_there.bit_chunks().iter_padded().zip(spread.as_chunks_mut::<64>().0) {
        let (own, later) = rest.split_at(word.count_ones() as usize);
        rest = later;
        if word == u64::MAX {
            rows.copy_from_slice(own);
            continue;
        }
        let mut bits = word;
        for &value in own {
            rows[bits.trailing_zeros() as usize % 64] = value;
            bits &= bits - 1;
        }
    }
    spread.truncate(are_there.len());
    spread
}

/// For each of some rows in order, whether it has a value; and for those that have, how many values are before it.
#[inline]
pub fn ranks(
    are_there: &BooleanBuffer,
    rows: impl ExactSizeIterator<Item = usize>,
) -> (BooleanBuffer, Vec<u32>) {
    let mut total = 0;
    let with_those_before = |word: u64| {
        total += word.count_ones();
        (word, total - word.count_ones())
    };
    let words: Vec<_> = are_there.bit_chunks().iter_padded().map(with_those_before).collect();
    let (count, mut rows) = (rows.len(), rows);
    let (mut ranks, mut kept) = (vec![0; count + 1], 0);
    let picked = BooleanBuffer::collect_bool(count, |_| {
        let row = rows.next().unwrap_or(0);
        let (word, before) = words[row / 64];
        let is_there = word >> (row % 64) & 1 == 1;
        ranks[kept] = before + (word & !(u64::MAX << (row % 64))).count_ones();
        kept += usize::from(is_there);
        is_there
    });
    ranks.truncate(kept);
    (picked, ranks)
}
