//! Reads ORC's run-length encodings: of bytes, of bits, and both versions of that of integers.

use arrow::buffer::BooleanBuffer;
use mrjoin_core::cpu::Cpu;

use super::stream::Input;
use crate::columnar::Decoded;
use crate::columnar::bits::read_varint;

/// No run takes more, with the bytes that a load may reach beyond it.
const LONGEST_RUN: usize = 5000;

/// The widths that a header's five bits stand for.
pub const WIDTHS: [usize; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32,
    40, 48, 56, 64,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Runs {
    Bytes,
    Version1,
    Version2,
}

pub struct Integers {
    input: Input,
    runs: Runs,
    is_signed: bool,
    /// The rest of the latest run.
    ahead: Vec<i64>,
}

#[inline(always)]
pub fn from_zigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

impl Integers {
    pub fn new(input: Input, runs: Runs, is_signed: bool) -> Integers {
        Integers { input, runs, is_signed, ahead: Vec::new() }
    }

    pub fn read(&mut self, count: usize) -> Decoded<Vec<i64>> {
        let mut values = Vec::with_capacity(count.min(1 << 20) + 512);
        values.append(&mut self.ahead);
        Cpu::best().run(
            #[inline(always)]
            |_| -> Decoded<()> {
                while values.len() < count {
                    let all = self.input.peek(LONGEST_RUN)?;
                    let mut run = Run { rest: all, is_signed: self.is_signed, values: &mut values };
                    if self.runs == Runs::Version2 {
                        run.version_2()?
                    } else {
                        run.version_1(self.runs == Runs::Bytes)?
                    }
                    let used = all.len() - run.rest.len();
                    self.input.consume(used);
                }
                Ok(())
            },
        )?;
        self.ahead.extend(values.drain(count..));
        Ok(values)
    }
}

struct Run<'a> {
    rest: &'a [u8],
    is_signed: bool,
    values: &'a mut Vec<i64>,
}

impl Run<'_> {
    #[inline(always)]
    fn byte(&mut self) -> Decoded<u8> {
        Ok(*self.rest.split_off_first().ok_or("a stream is cut short")?)
    }

    #[inline(always)]
    fn signed(&self, value: u64) -> i64 {
        if self.is_signed { from_zigzag(value) } else { value as i64 }
    }

    #[inline(always)]
    fn big_endian(&mut self, bytes: usize) -> Decoded<u64> {
        Ok(self
            .rest
            .split_off(..bytes)
            .ok_or("a stream is cut short")?
            .iter()
            .fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn version_1(&mut self, is_of_bytes: bool) -> Decoded<()> {
        let value = |run: &mut Run| {
            if is_of_bytes {
                run.byte().map(|byte| i64::from(byte as i8))
            } else {
                read_varint(&mut run.rest).map(|value| run.signed(value))
            }
        };
        match self.byte()? as i8 {
            repeats @ 0.. => {
                let step = if is_of_bytes { 0 } else { i64::from(self.byte()? as i8) };
                let first = value(self)?;
                self.values.extend((0..i64::from(repeats) + 3).map(|index| first.wrapping_add(step * index)));
            }
            literals => {
                for _ in 0..literals.unsigned_abs() {
                    let literal = value(self)?;
                    self.values.push(literal);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn version_2(&mut self) -> Decoded<()> {
        let header = self.byte()?;
        if header >> 6 == 0 {
            let value = self.big_endian(usize::from(header >> 3) + 1)?;
            self.values.resize(self.values.len() + usize::from(header & 7) + 3, self.signed(value));
            return Ok(());
        }
        let (width_code, count) =
            (usize::from(header >> 1 & 31), (usize::from(header & 1) << 8 | usize::from(self.byte()?)) + 1);
        match header >> 6 {
            1 if self.is_signed => self.unpack(WIDTHS[width_code], count, from_zigzag),
            1 => self.unpack(WIDTHS[width_code], count, |value| value as i64),
            2 => self.patched(WIDTHS[width_code], count),
            _ => self.deltas(width_code, count),
        }
    }

    /// Values of so many bits, with the highest first.
    #[inline(always)]
    fn unpack(&mut self, width: usize, count: usize, mut convert: impl FnMut(u64) -> i64) -> Decoded<()> {
        let (all, length) = (self.rest, (width * count).div_ceil(8));
        self.rest = all.get(length..).ok_or("a stream is cut short")?;
        let padded = (self.rest.len() < 8).then(|| [&all[..length], &[0; 8]].concat());
        let bytes = padded.as_deref().unwrap_or(all);
        self.values.extend((0..count).map(|index| {
            let word = u64::from_be_bytes(bytes[index * width / 8..][..8].try_into().expect("eight bytes"));
            convert(word << (index * width % 8) >> (64 - width))
        }));
        Ok(())
    }

    /// Small numbers above a base, of which a few have further high bits.
    fn patched(&mut self, width: usize, count: usize) -> Decoded<()> {
        let [sizes, patches] = [self.byte()?, self.byte()?].map(usize::from);
        let (base_bits, patch_width) = (8 * ((sizes >> 5) + 1), WIDTHS[sizes & 31]);
        let base = self.big_endian(base_bits / 8)?;
        let size = (base & (u64::MAX >> (65 - base_bits))) as i64;
        let base = if base >> (base_bits - 1) == 1 { -size } else { size };
        let start = self.values.len();
        self.unpack(width, count, |value| value as i64)?;
        let entry_width = WIDTHS
            .into_iter()
            .find(|&own| own > patch_width + (patches >> 5))
            .ok_or("a patch is too wide")?;
        self.unpack(entry_width, patches & 31, |value| value as i64)?;
        let mut at = start;
        for entry in self.values.split_off(start + count).into_iter().map(|entry| entry as u64) {
            at += (entry >> patch_width) as usize;
            *self.values.get_mut(at).ok_or("a patch is outside its run")? |=
                (entry & ((1 << patch_width) - 1)).wrapping_shl(width as u32) as i64;
        }
        self.values[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
        Ok(())
    }

    #[inline(always)]
    fn deltas(&mut self, width_code: usize, count: usize) -> Decoded<()> {
        let first = read_varint(&mut self.rest).map(|value| self.signed(value))?;
        let step = from_zigzag(read_varint(&mut self.rest)?);
        if width_code == 0 {
            self.values.extend((0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index))));
            return Ok(());
        }
        let mut latest = first.wrapping_add(step);
        self.values.extend([first, latest]);
        self.unpack(WIDTHS[width_code], count.checked_sub(2).ok_or("a run is too short")?, |size| {
            latest =
                if step < 0 { latest.wrapping_sub(size as i64) } else { latest.wrapping_add(size as i64) };
            latest
        })
    }
}

/// Eight in each byte, with the highest first.
pub struct Bits {
    bytes: Integers,
    /// The latest byte, and how many of its bits are unread.
    ahead: (u8, usize),
}

impl Bits {
    pub fn new(input: Input) -> Bits {
        Bits { bytes: Integers::new(input, Runs::Bytes, false), ahead: (0, 0) }
    }

    pub fn read(&mut self, count: usize) -> Decoded<BooleanBuffer> {
        let (latest, unread) = self.ahead;
        let more = self.bytes.read(count.saturating_sub(unread).div_ceil(8))?;
        let bytes: Vec<u8> =
            [latest].into_iter().chain(more.iter().map(|&byte| (byte as u8).reverse_bits())).collect();
        self.ahead = (bytes[more.len()], unread + 8 * more.len() - count);
        Ok(BooleanBuffer::new(bytes.into(), 8 - unread, count))
    }
}
