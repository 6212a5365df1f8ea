//! Parquet's encoding of small numbers, in which runs of one value alternate with packed bits.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, Buffer};
use bytes::Bytes;

use crate::columnar::Decoded;
use crate::columnar::bits::{read_varint, write_varint};

/// Most runs of one value are this short. They are written with one store, and the surplus is overwritten.
const SHORT_RUN: usize = 16;

/// Its values can be asked for in their order, and any may be left out.
pub struct Hybrid {
    bytes: Bytes,
    width: usize,
    count: usize,
    /// The run that was reached, and the byte at which the next starts.
    run: Run,
    next: usize,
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
        Ok(Hybrid { bytes, width, count, run: Run { values: 0..0, content: Content::Repeated(0) }, next: 0 })
    }

    /// Moves to the run that has a value.
    #[inline(always)]
    fn reach(&mut self, value: usize) -> Decoded<()> {
        debug_assert!(self.run.values.start <= value);
        while self.run.values.end <= value {
            let (start, mut rest) = (self.run.values.end, &self.bytes[self.next..]);
            let header = match rest.split_first() {
                Some((&short @ ..0x80, after)) => {
                    rest = after;
                    short.into()
                }
                _ => read_varint(&mut rest)? as usize,
            };
            let (at, is_packed) = (self.bytes.len() - rest.len(), header & 1 == 1);
            // The last run may lack its padding.
            let length = (header >> 1).saturating_mul(if is_packed { 8 } else { 1 }).min(self.count - start);
            let bytes = if is_packed { length * self.width } else { self.width }.div_ceil(8);
            if bytes > rest.len() {
                return Err("a run is cut short".into());
            }
            let content =
                if is_packed { Content::Packed(at) } else { Content::Repeated(self.packed_at(at, 0)) };
            (self.run, self.next) = (Run { values: start..start + length, content }, at + bytes);
        }
        Ok(())
    }

    /// All values, of a width of one bit. `None` if all are set.
    pub fn bits(mut self) -> Decoded<Option<BooleanBuffer>> {
        // Few are unset, so only those are visited.
        let (mut words, mut are_all_set) = (vec![u64::MAX; self.count / 64 + 2], true);
        while self.run.values.end < self.count {
            self.reach(self.run.values.end)?;
            let Run { values, content } = &self.run;
            if matches!(content, Content::Repeated(1)) {
                continue;
            }
            for first in (0..values.len()).step_by(64) {
                let set =
                    if let Content::Packed(start) = content { self.word_at(start + first / 8) } else { 0 };
                let unset = !set & (u64::MAX >> 64usize.saturating_sub(values.len() - first));
                let (word, unset) = ((values.start + first) / 64, u128::from(unset) << (values.start % 64));
                words[word] &= !(unset as u64);
                words[word + 1] &= !((unset >> 64) as u64);
                are_all_set &= unset == 0;
            }
        }
        words.iter_mut().for_each(|word| *word = word.to_le());
        Ok((!are_all_set).then(|| BooleanBuffer::new(Buffer::from_vec(words), 0, self.count)))
    }

    #[inline(always)]
    fn word_at(&self, start: usize) -> u64 {
        let rest = &self.bytes[start..];
        match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    #[inline(always)]
    fn packed_at(&self, start: usize, index: usize) -> u32 {
        let bit = index * self.width;
        (self.word_at(start + bit / 8) >> (bit % 8) & ((1 << self.width) - 1)) as u32
    }

    #[inline(always)]
    pub fn range(&mut self, wanted: Range<usize>) -> Decoded<Vec<u32>> {
        let mut out = Vec::with_capacity(wanted.len() + SHORT_RUN);
        while out.len() < wanted.len() {
            let next = wanted.start + out.len();
            self.reach(next)?;
            let Run { values, content } = &self.run;
            let own = next - values.start..wanted.end.min(values.end) - values.start;
            match *content {
                Content::Repeated(value) if own.len() <= SHORT_RUN => {
                    out.extend_from_slice(&[value; SHORT_RUN]);
                    out.truncate(out.len() - SHORT_RUN + own.len());
                }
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
        Ok(out)
    }

    /// The values with these numbers, which are in order and counted from `first`.
    #[inline(always)]
    pub fn pick(&mut self, first: usize, picks: &[u32]) -> Decoded<Vec<u32>> {
        let mut out = Vec::with_capacity(picks.len());
        for number in picks.iter().map(|&pick| first + pick as usize) {
            self.reach(number)?;
            out.push(match self.run.content {
                Content::Repeated(value) => value,
                Content::Packed(start) => self.packed_at(start, number - self.run.values.start),
            });
        }
        Ok(out)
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
            let whole = || Hybrid::new(bytes.clone().into(), width, values.len()).unwrap();
            let mut hybrid = whole();
            for range in [3..5, 49..1500, 2000..2003] {
                assert_eq!(hybrid.range(range.clone()).unwrap(), values[range]);
            }
            assert_eq!(whole().range(0..2003).unwrap(), values);
            assert_eq!(
                whole().pick(2, &[0, 70, 71, 2000]).unwrap(),
                [2, 72, 73, 2002].map(|index| values[index])
            );
            if width == 1 {
                assert!(whole().bits().unwrap().unwrap().iter().map(u32::from).eq(values));
            }
        }
    }
}
