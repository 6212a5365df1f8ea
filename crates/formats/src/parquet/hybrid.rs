//! Parquet's encoding of small numbers, in which runs of one value alternate with packed bits.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use bytes::Bytes;

use crate::columnar::Decoded;
use crate::columnar::bits::{read_varint, write_varint};

/// Its runs are found first, so that any value can be had without those before it.
pub struct Hybrid {
    bytes: Bytes,
    width: usize,
    runs: Vec<Run>,
}

struct Run {
    /// The numbers of its values.
    values: Range<usize>,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Repeated(u32),
    /// From this byte on.
    Packed(usize),
}

impl Hybrid {
    pub fn new(bytes: Bytes, width: usize, count: usize) -> Decoded<Hybrid> {
        if width > 32 {
            return Err("a code has more than 32 bits".into());
        }
        let (mut runs, mut rest, mut end) = (Vec::new(), &bytes[..], 0);
        while end < count {
            let header = read_varint(&mut rest)? as usize;
            let length = (header >> 1).min(count);
            let (length, content) = if header & 1 == 1 {
                let start = bytes.len() - rest.len();
                // The last run may lack its padding.
                let needed = ((8 * length).min(count - end) * width).div_ceil(8);
                rest = rest.get(needed..).ok_or("a run is cut short")?;
                (8 * length, Content::Packed(start))
            } else {
                let value = rest.split_off(..width.div_ceil(8)).ok_or("a run is cut short")?;
                (
                    length,
                    Content::Repeated(
                        value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)),
                    ),
                )
            };
            runs.push(Run { values: end..count.min(end + length), content });
            end += length;
        }
        Ok(Hybrid { bytes, width, runs })
    }

    /// Of a width of one bit. `None` if all are set.
    pub fn bits(&self) -> Option<BooleanBuffer> {
        if self.runs.iter().all(|run| matches!(run.content, Content::Repeated(1))) {
            return None;
        }
        let mut bits = BooleanBufferBuilder::new(self.runs.last().map_or(0, |run| run.values.end));
        for run in &self.runs {
            match run.content {
                Content::Repeated(value) => bits.append_n(run.values.len(), value == 1),
                Content::Packed(start) => bits.append_packed_range(0..run.values.len(), &self.bytes[start..]),
            }
        }
        Some(bits.finish())
    }

    #[inline(always)]
    fn packed_at(&self, start: usize, index: usize) -> u32 {
        let bit = index * self.width;
        let rest = &self.bytes[start + bit / 8..];
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        (word >> (bit % 8) & ((1 << self.width) - 1)) as u32
    }

    fn runs_from(&self, value: usize) -> &[Run] {
        &self.runs[self.runs.partition_point(|run| run.values.end <= value)..]
    }

    pub fn range(&self, wanted: Range<usize>) -> Vec<u32> {
        let mut out = Vec::with_capacity(wanted.len());
        for run in self.runs_from(wanted.start).iter().take_while(|run| run.values.start < wanted.end) {
            let own = wanted.start.saturating_sub(run.values.start)
                ..wanted.end.min(run.values.end) - run.values.start;
            match run.content {
                Content::Repeated(value) => out.resize(out.len() + own.len(), value),
                Content::Packed(start) => {
                    let aligned = own.start.next_multiple_of(8).min(own.end);
                    out.extend((own.start..aligned).map(|index| self.packed_at(start, index)));
                    let bytes = self.bytes.get(start + aligned / 8 * self.width..).unwrap_or_default();
                    let done = 8 * unpack(self.width, bytes, (own.end - aligned) / 8, &mut out);
                    out.extend((aligned + done..own.end).map(|index| self.packed_at(start, index)));
                }
            }
        }
        out
    }

    /// The values with these numbers, which are in order and counted from `first`.
    pub fn pick(&self, first: usize, mut picks: &[u32]) -> Vec<u32> {
        let mut out = Vec::with_capacity(picks.len());
        for run in self.runs_from(first) {
            let count =
                picks.iter().position(|&pick| first + pick as usize >= run.values.end).unwrap_or(picks.len());
            let own = picks.split_off(..count).expect("so many are left");
            match run.content {
                Content::Repeated(value) => out.resize(out.len() + count, value),
                Content::Packed(start) => out.extend(
                    own.iter().map(|&pick| self.packed_at(start, first + pick as usize - run.values.start)),
                ),
            }
            if picks.is_empty() {
                break;
            }
        }
        out
    }
}

/// Adds up to so many groups of eight values, and returns how many. With the width as a constant, each shift is one.
fn unpack(width: usize, bytes: &[u8], groups: usize, out: &mut Vec<u32>) -> usize {
    fn of<const WIDTH: usize>(bytes: &[u8], groups: usize, out: &mut Vec<u32>) -> usize {
        let groups = groups.min(bytes.len().saturating_sub(8) / WIDTH);
        out.extend((0..groups).flat_map(|group| {
            let group = &bytes[group * WIDTH..][..WIDTH + 8];
            std::array::from_fn::<u32, 8, _>(|index| {
                let word =
                    u64::from_le_bytes(group[index * WIDTH / 8..][..8].try_into().expect("eight bytes"));
                (word >> (index * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32
            })
        }));
        groups
    }
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => of::<$width>(bytes, groups, out),)*
                _ => 0,
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)
}

pub fn encode<T: Copy + Into<u32> + PartialEq>(mut values: &[T], width: usize, out: &mut Vec<u8>) {
    const LEAST_REPEATS: usize = 16;
    let starts_a_run = |values: &[T]| {
        values.len() >= LEAST_REPEATS && values[1..LEAST_REPEATS].iter().all(|&value| value == values[0])
    };
    while let Some(&first) = values.first() {
        if starts_a_run(values) {
            let length = values.iter().position(|&value| value != first).unwrap_or(values.len());
            write_varint((length as u128) << 1, out);
            out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8)]);
            values = &values[length..];
            continue;
        }
        let groups = 1
            + (1..values.len().div_ceil(8).min(63))
                .take_while(|group| !starts_a_run(&values[8 * group..]))
                .count();
        write_varint((groups as u128) << 1 | 1, out);
        for group in values.split_off(..values.len().min(8 * groups)).expect("so many are left").chunks(8) {
            // Codes have at most 16 bits, so a group fits one number.
            let bits =
                group.iter().rev().fold(0u128, |bits, &value| bits << width | u128::from(value.into()));
            out.extend_from_slice(&bits.to_le_bytes());
            out.truncate(out.len() - 16 + width);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_what_is_encoded_is_decoded() {
        for width in 1..=16 {
            let value = |index: u32| {
                if (index / 50).is_multiple_of(3) {
                    1
                } else {
                    index.wrapping_mul(2_654_435_761) >> (32 - width)
                }
            };
            let (values, mut bytes): (Vec<u32>, _) = ((0..2003).map(value).collect(), Vec::new());
            encode(&values, width, &mut bytes);
            let hybrid = Hybrid::new(bytes.into(), width, values.len()).unwrap();
            for range in [0..2003, 3..5, 49..1500, 2000..2003] {
                assert_eq!(hybrid.range(range.clone()), values[range]);
            }
            assert_eq!(hybrid.pick(2, &[0, 70, 71, 2000]), [2, 72, 73, 2002].map(|index| values[index]));
        }
    }
}
