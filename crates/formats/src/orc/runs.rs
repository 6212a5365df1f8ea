//! Writes ORC's run-length encodings.

use super::integers::WIDTHS;
use crate::columnar::bits::{width_of, write_varint};

const LONGEST_RUN: usize = 512;

#[inline(always)]
pub fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

pub fn write_bytes(mut bytes: &[u8], out: &mut Vec<u8>) {
    let repeats = |bytes: &[u8]| bytes.iter().take(130).take_while(|&&byte| byte == bytes[0]).count();
    while !bytes.is_empty() {
        let length = match repeats(bytes) {
            repeated @ 3.. => {
                out.extend([repeated as u8 - 3, bytes[0]]);
                repeated
            }
            _ => {
                let literals = (0..bytes.len().min(128))
                    .take_while(|&at| repeats(&bytes[at..bytes.len().min(at + 3)]) < 3)
                    .count();
                out.push((literals as u8).wrapping_neg());
                out.extend_from_slice(&bytes[..literals]);
                literals
            }
        };
        bytes = &bytes[length..];
    }
}

/// In version 2, without its patched runs.
pub fn write_integers(values: &[i64], is_signed: bool, out: &mut Vec<u8>) {
    let stored = |value: i64| if is_signed { zigzag(value) } else { value as u64 };
    for block in values.chunks(LONGEST_RUN) {
        let width = width_of(block.iter().fold(0, |all, &value| all | stored(value)));
        // A run of one value must save more than the headers that it costs.
        let least_repeats = (32 / width.max(1) + 2).max(3);
        let (mut start, mut at) = (0, 0);
        let end = if is_ascending(block) { 0 } else { block.len() };
        while at < end {
            let repeats = block[at..].iter().take_while(|&&value| value == block[at]).count();
            if repeats >= least_repeats {
                write_run(&block[start..at], stored, out);
                write_run(&block[at..at + repeats], stored, out);
                start = at + repeats;
            }
            at += repeats;
        }
        write_run(&block[start..], stored, out);
    }
}

fn is_ascending(values: &[i64]) -> bool {
    values.len() >= 3 && values.is_sorted() && values[values.len() - 1].checked_sub(values[0]).is_some()
}

fn write_run(values: &[i64], stored: impl Fn(i64) -> u64 + Copy, out: &mut Vec<u8>) {
    let Some(&first) = values.first() else { return };
    let mut header = |kind: u8, width_code: usize| {
        out.extend([
            kind << 6 | (width_code as u8) << 1 | ((values.len() - 1) >> 8) as u8,
            (values.len() - 1) as u8,
        ])
    };
    if !is_ascending(values) {
        let width_code = code_of(values.iter().fold(0, |all, &value| all | stored(value)));
        header(1, width_code);
        return pack(values.iter().map(|&value| stored(value)), WIDTHS[width_code], out);
    }
    let step = values[1] - first;
    let later = values[1..].windows(2).map(|pair| (pair[1] - pair[0]) as u64);
    let is_even = later.clone().all(|own| own == step as u64);
    if is_even && step == 0 && values.len() <= 10 {
        let bytes = width_of(stored(first)).div_ceil(8).max(1);
        out.push((bytes as u8 - 1) << 3 | (values.len() as u8 - 3));
        return out.extend_from_slice(&stored(first).to_be_bytes()[8 - bytes..]);
    }
    // Here the code 0 means that all steps are the first.
    let width_code = if is_even { 0 } else { code_of(later.clone().fold(0, |all, own| all | own)).max(1) };
    header(3, width_code);
    write_varint(stored(first).into(), out);
    write_varint(zigzag(step).into(), out);
    if !is_even {
        pack(later, WIDTHS[width_code], out);
    }
}

fn code_of(all_bits: u64) -> usize {
    WIDTHS.partition_point(|&width| width < width_of(all_bits))
}

#[inline(always)]
fn pack(values: impl Iterator<Item = u64>, width: usize, out: &mut Vec<u8>) {
    let (mut waiting, mut bits) = (0u128, 0);
    for value in values {
        waiting = waiting << width | u128::from(value);
        bits += width;
        if bits >= 64 {
            bits -= 64;
            out.extend_from_slice(&((waiting >> bits) as u64).to_be_bytes());
        }
    }
    out.extend_from_slice(&((waiting << (64 - bits)) as u64).to_be_bytes()[..bits.div_ceil(8)]);
}

#[cfg(test)]
mod tests {
    use super::super::integers::{Integers, Runs};
    use super::super::messages::Codec;
    use super::super::stream::{Blocks, Input};
    use super::*;

    fn read(bytes: Vec<u8>, runs: Runs, is_signed: bool, count: usize) -> Vec<i64> {
        let input = Input::new(Blocks { codec: Codec::None, size: 100 }, || Ok(bytes.into()));
        Integers::new(input, runs, is_signed).read(count).unwrap()
    }

    #[test]
    fn what_is_written_is_read() {
        let shapes: [fn(i64) -> i64; 6] =
            [|n| n, |n| n / 7 * 3, |n| n * n, |n| -(n / 40 % 3), |n| n.wrapping_mul(i64::MAX / 3), |n| n % 2];
        for (shape, count) in shapes.iter().flat_map(|shape| [1, 2, 3, 11, 1500].map(|count| (shape, count)))
        {
            let (values, mut integers, mut bytes): (Vec<_>, _, _) =
                ((0..count).map(shape).collect(), Vec::new(), Vec::new());
            write_integers(&values, true, &mut integers);
            assert_eq!(read(integers, Runs::Version2, true, values.len()), values);
            write_bytes(&Vec::from_iter(values.iter().map(|&value| value as u8)), &mut bytes);
            assert_eq!(
                read(bytes, Runs::Bytes, true, values.len()),
                Vec::from_iter(values.iter().map(|&value| i64::from(value as i8)))
            );
        }
    }

    #[test]
    fn a_patch_adds_high_bits() {
        // Four values of 4 bits above 10, of which the third has 3 as its further bits.
        let run = vec![0b1000_0110, 3, 0b0000_0001, 0b0010_0001, 10, 0x12, 0x34, 0b1011_0000];
        assert_eq!(read(run, Runs::Version2, false, 4), [11, 12, 13 + 48, 14]);
    }
}
