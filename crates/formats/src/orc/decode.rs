//! A stripe's streams as columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use mrjoin_values::calendar::SECOND;
use mrjoin_values::column::{self, Native};
use mrjoin_values::{BATCH_ROWS, Type, decimal, nested, view_of};

use super::integers::{Bits, Integers};
use super::stream::Input;
use crate::columnar::bits::{ranks, spread};
use crate::columnar::calendar::{Clocks, gregorian};
use crate::columnar::{ColumnDecoder, Decoded};
use crate::reading::Values;

/// A damaged length must not take all memory.
const MOST_ELEMENTS: usize = 1 << 27;

pub struct Column {
    pub present: Option<Bits>,
    pub content: Content,
    pub ty: Type,
    pub rows_read: usize,
}

pub enum Content {
    Booleans(Bits),
    Integers(Integers),
    JulianDays(Integers),
    Floats(Input),
    Doubles(Input),
    Strings(Strings),
    /// The entries are read when they are first needed.
    Coded {
        codes: Integers,
        entries: Strings,
        size: usize,
        dictionary: Option<ArrayRef>,
    },
    Decimals {
        digits: Input,
        scales: Integers,
    },
    /// The epoch is the instant from which the seconds count.
    Timestamps {
        seconds: Integers,
        nanoseconds: Integers,
        epoch: i64,
        clocks: Clocks,
    },
    /// Of a map, the children are the keys and the values.
    Lists {
        lengths: Integers,
        children: Vec<Column>,
    },
    Structs(Vec<Column>),
}

pub struct Strings {
    pub bytes: Input,
    pub lengths: Integers,
}

/// Where a batch's stored values belong in the result.
struct Placing<'a> {
    /// Which of them are kept, unless all are.
    picks: Option<&'a [u32]>,
    /// Which of the result's rows have one.
    are_there: Option<BooleanBuffer>,
}

impl Placing<'_> {
    #[inline(always)]
    fn values<S: Copy, T: Copy + Default>(
        self,
        stored: &[S],
        mut convert: impl FnMut(S) -> T,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let values = match self.picks {
            Some(picks) => picks.iter().map(|&pick| convert(stored[pick as usize])).collect(),
            None => stored.iter().map(|&value| convert(value)).collect(),
        };
        match self.are_there {
            Some(bits) => (spread(values, &bits), Some(NullBuffer::new(bits))),
            None => (values, None),
        }
    }

    #[inline(always)]
    fn column<S: Copy, T: Native>(self, stored: &[S], convert: impl FnMut(S) -> T) -> ArrayRef {
        let (values, nulls) = self.values(stored, convert);
        column::of(values, nulls)
    }

    fn take(self, stored: ArrayRef) -> ArrayRef {
        if self.picks.is_none() && self.are_there.is_none() {
            return stored;
        }
        let (rows, nulls) = self.values(&Vec::from_iter(0..stored.len() as u32), |row| row);
        column::take(&stored, &UInt32Array::new(rows.into(), nulls))
    }
}

impl ColumnDecoder for Column {
    fn decode(&mut self, batch: Range<usize>, picks: Option<&[u32]>) -> Decoded<Values> {
        while self.rows_read < batch.start {
            self.read((batch.start - self.rows_read).min(BATCH_ROWS), Some(&[]))?;
        }
        self.read(batch.len(), picks)
    }
}

impl Column {
    fn read(&mut self, rows: usize, picks: Option<&[u32]>) -> Decoded<Values> {
        self.rows_read += rows;
        let are_there = self.present.as_mut().map(|present| present.read(rows)).transpose()?;
        let count = are_there.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        match (are_there.filter(|_| count < rows), picks) {
            (Some(bits), Some(picks)) => {
                let (are_there, picks) = ranks(&bits, picks.iter().map(|&pick| pick as usize));
                self.read_values(count, Placing { picks: Some(&picks), are_there: Some(are_there) })
            }
            (are_there, picks) => self.read_values(count, Placing { picks, are_there }),
        }
    }

    fn read_values(&mut self, count: usize, placing: Placing) -> Decoded<Values> {
        let all_of = |children: &mut [Column], rows: usize| {
            children
                .iter_mut()
                .map(|child| Ok(child.read(rows, None)?.into_column()))
                .collect::<Decoded<Vec<_>>>()
        };
        Ok(Values::Plain(match &mut self.content {
            Content::Booleans(bits) => placing.take(column::of_bits(bits.read(count)?, None)),
            Content::Integers(integers) if self.ty == Type::BigInt => {
                placing.column(&integers.read(count)?, |value| value)
            }
            Content::Integers(integers) => placing.column(&integers.read(count)?, |value| value as i32),
            Content::JulianDays(days) => placing.column(&days.read(count)?, |days| gregorian(days as i32)),
            Content::Floats(bytes) => placing
                .column(bytes.take(4 * count)?.as_chunks().0, |bytes| f64::from(f32::from_le_bytes(bytes))),
            Content::Doubles(bytes) => {
                placing.column(bytes.take(8 * count)?.as_chunks().0, f64::from_le_bytes)
            }
            Content::Strings(strings) => strings.read(count, placing)?,
            Content::Coded { codes, entries, size, dictionary } => {
                let codes = codes.read(count)?;
                if codes.iter().fold(0, |most, &code| most.max(code as u64)) >= (*size as u64).max(1) {
                    return Err("a code is not in its dictionary".into());
                }
                let known = dictionary
                    .take()
                    .map_or_else(|| entries.read(*size, Placing { picks: None, are_there: None }), Ok)?;
                let (codes, nulls) = placing.values(&codes, |code| code as u32);
                let (dictionary, codes) =
                    (dictionary.insert(known).clone(), UInt32Array::new(codes.into(), nulls));
                if *size > 0 {
                    return Ok(Values::Coded { dictionary, codes });
                }
                column::all_null(&self.ty, codes.len())
            }
            Content::Decimals { digits, scales } => {
                read_decimals(digits, &scales.read(count)?, &self.ty, placing)?
            }
            Content::Timestamps { seconds, nanoseconds, epoch, clocks } => {
                let both: Vec<_> = seconds.read(count)?.into_iter().zip(nanoseconds.read(count)?).collect();
                placing
                    .column(&both, |(seconds, nanoseconds)| clocks.at(instant(seconds, nanoseconds, *epoch)))
            }
            Content::Lists { lengths, children } => {
                let lengths = lengths.read(count)?;
                let total =
                    lengths.iter().fold(0, |total: usize, &length| total.saturating_add(length as usize));
                if total > MOST_ELEMENTS {
                    return Err(
                        format!("some arrays have more than the limit of {MOST_ELEMENTS} elements").into()
                    );
                }
                let mut children = all_of(children, total)?;
                let elements = if children.len() == 1 {
                    children.remove(0)
                } else {
                    nested::structs(children, None, total)
                };
                placing.take(nested::lists(
                    OffsetBuffer::from_lengths(lengths.iter().map(|&length| length as usize)),
                    elements,
                    None,
                ))
            }
            Content::Structs(children) => {
                placing.take(nested::structs(all_of(children, count)?, None, count))
            }
        }))
    }
}

impl Strings {
    fn read(&mut self, count: usize, placing: Placing) -> Decoded<ArrayRef> {
        let mut end = 0u32;
        let extent = |length: i64| {
            let start = end;
            end = u32::try_from(length).ok()?.checked_add(start)?;
            Some((start, end))
        };
        let extents = self
            .lengths
            .read(count)?
            .into_iter()
            .map(extent)
            .collect::<Option<Vec<_>>>()
            .ok_or("some strings are too long")?;
        let bytes = self.bytes.take(end as usize)?;
        let (views, nulls) =
            placing.values(&extents, |(start, end)| view_of(&bytes[start as usize..end as usize], 0, start));
        let buffers =
            if views.iter().any(|&view| view as u32 > 12) { vec![bytes.to_vec().into()] } else { Vec::new() };
        // SAFETY: each view is of a slice of the bytes that were copied, or holds its value itself.
        Ok(Arc::new(unsafe { BinaryViewArray::new_unchecked(views.into(), buffers, nulls) }))
    }
}

/// In microseconds. Java's writers round the seconds towards 1970, and pyarrow stores a negative fraction.
fn instant(seconds: i64, coded: i64, epoch: i64) -> i64 {
    let nanoseconds =
        (coded >> 3).wrapping_mul(if coded & 7 == 0 { 1 } else { 10i64.pow((coded & 7) as u32 + 1) });
    let whole = seconds.saturating_mul(SECOND).saturating_add(epoch);
    whole.saturating_add(
        nanoseconds.div_euclid(1000) - if whole < 0 && nanoseconds > 999_999 { SECOND } else { 0 },
    )
}

/// Each value has a scale of its own.
fn read_decimals(digits: &mut Input, scales: &[i64], ty: &Type, placing: Placing) -> Decoded<ArrayRef> {
    const LONGEST: usize = 19;
    let (all, mut at) = (digits.peek(LONGEST * scales.len())?, 0);
    let (scale, (least, most)) = (i64::from(decimal::scale_of(ty)), ty.range().expect("it is a decimal"));
    let mut values = Vec::with_capacity(scales.len());
    for &own in scales {
        let (value, length) = long_varint(&all[at..]).ok_or("a decimal is cut short, or too long")?;
        at += length;
        let value = (value >> 1) as i128 ^ -((value & 1) as i128);
        let scaled = if own == scale {
            Some(value)
        } else {
            decimal::rescale(value, own.clamp(-100, 100) as i32, scale as i32)
        };
        values.push(
            scaled
                .filter(|scaled| (least..=most).contains(scaled))
                .ok_or_else(|| format!("a decimal does not fit {ty}"))?,
        );
    }
    digits.consume(at);
    Ok(match ty {
        Type::Decimal(..=Type::NARROW_DIGITS, _) => placing.column(&values, |value| value as i64),
        _ => placing.column(&values, |value| value),
    })
}

/// With its length. One of up to eight bytes takes no branch on that.
#[inline(always)]
fn long_varint(bytes: &[u8]) -> Option<(u128, usize)> {
    if let Some(word) = bytes.first_chunk().map(|&word| u64::from_le_bytes(word))
        && let ends @ 1.. = !word & 0x8080_8080_8080_8080
    {
        let sevens = word & (ends ^ (ends - 1)) & 0x7F7F_7F7F_7F7F_7F7F;
        let fourteens = (sevens & 0x007F_007F_007F_007F) | (sevens >> 1 & 0x3F80_3F80_3F80_3F80);
        let halves = (fourteens & 0x0000_3FFF_0000_3FFF) | (fourteens >> 2 & 0x0FFF_C000_0FFF_C000);
        return Some((
            (halves & 0x0FFF_FFFF | halves >> 32 << 28).into(),
            ends.trailing_zeros() as usize / 8 + 1,
        ));
    }
    let length = bytes.iter().take(19).position(|&byte| byte < 0x80)? + 1;
    Some((bytes[..length].iter().rev().fold(0, |value, &byte| value << 7 | u128::from(byte & 0x7F)), length))
}
