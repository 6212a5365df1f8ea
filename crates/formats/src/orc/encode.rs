//! Encodes one column of a stripe, and those inside it.

use std::io;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder};
use mrjoin_core::append::append;
use mrjoin_values::calendar::SECOND;
use mrjoin_values::column::{self, values};
use mrjoin_values::nested::{self, Lists};
use mrjoin_values::{BATCH_ROWS, Batch, Type, decimal};

use super::EPOCH;
use super::messages::{ColumnEncoding, Encoding, Role};
use super::runs::{write_bytes, write_integers};
use super::stream::Output;
use crate::columnar::bits::write_varint;
use crate::columnar::{Compressor, Dictionary, Statistics};

pub struct ColumnEncoder {
    ty: Type,
    present: BooleanBufferBuilder,
    booleans: BooleanBufferBuilder,
    data: Output,
    /// The lengths of strings and arrays, the scales of decimals, or the fractions of times.
    second: Output,
    /// While strings repeat enough, they are kept as codes.
    coded: Option<(Dictionary, Vec<u32>)>,
    summary: Summary,
    children: Vec<ColumnEncoder>,
}

#[derive(Clone, Default)]
pub struct Summary {
    pub statistics: Statistics,
    /// The bytes of strings, or the number of true values.
    pub total: u64,
}

/// A column without those inside it.
pub struct EncodedColumn {
    pub streams: Vec<(Role, Vec<u8>)>,
    pub encoding: ColumnEncoding,
    pub summary: Summary,
}

pub fn children_of(ty: &Type) -> Vec<Type> {
    match ty {
        Type::Array(element) => vec![Type::clone(element)],
        Type::Map(key, value) => vec![Type::clone(key), Type::clone(value)],
        _ => ty.fields().iter().map(|field| field.ty.clone()).collect(),
    }
}

impl ColumnEncoder {
    pub fn new(ty: &Type) -> ColumnEncoder {
        ColumnEncoder {
            ty: ty.clone(),
            present: BooleanBufferBuilder::new(0),
            booleans: BooleanBufferBuilder::new(0),
            data: Output::default(),
            second: Output::default(),
            coded: ty.is_text().then(Default::default),
            summary: Summary::default(),
            children: children_of(ty).iter().map(ColumnEncoder::new).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        let coded =
            self.coded.as_ref().map_or(0, |(dictionary, codes)| 3 * dictionary.bytes + 4 * codes.len());
        self.present.len() / 8
            + self.data.bytes()
            + self.second.bytes()
            + coded
            + self.children.iter().map(ColumnEncoder::bytes).sum::<usize>()
    }

    pub fn write(&mut self, column: &ArrayRef, compressor: &mut Compressor) -> io::Result<()> {
        let kept = match column::nulls_of(column) {
            Some(nulls) => {
                self.present.append_buffer(nulls.inner());
                Batch::new(vec![column.clone()], column.len()).filter(nulls.inner()).columns.remove(0)
            }
            None => {
                self.present.append_n(column.len(), true);
                column.clone()
            }
        };
        self.summary.statistics.values += kept.len() as u64;
        self.summary.statistics.nulls += (column.len() - kept.len()) as u64;
        if self.ty.is_nested() {
            self.write_nested(&kept, compressor)?;
        } else if !kept.is_empty() {
            self.write_values(&kept)?;
        }
        self.data.flush(compressor)?;
        self.second.flush(compressor)
    }

    fn write_nested(&mut self, column: &ArrayRef, compressor: &mut Compressor) -> io::Result<()> {
        let mut parts = vec![column.clone()];
        if self.ty.element().is_some() {
            let column = nested::without_strays(column);
            let lists = Lists::of(&column);
            write_integers(
                &Vec::from_iter((0..column.len()).map(|row| lists.range(row).len() as i64)),
                false,
                &mut self.second.open,
            );
            parts = vec![lists.elements().clone()];
        }
        if !matches!(self.ty, Type::Array(_)) {
            parts = parts[0].as_struct().columns().to_vec();
        }
        self.children.iter_mut().zip(&parts).try_for_each(|(child, part)| child.write(part, compressor))
    }

    /// None is null.
    fn write_values(&mut self, column: &ArrayRef) -> io::Result<()> {
        let (data, second) = (&mut self.data.open, &mut self.second.open);
        match self.ty {
            Type::Boolean => {
                self.booleans.append_buffer(column.as_boolean().values());
                self.summary.total += column.as_boolean().true_count() as u64;
            }
            Type::TinyInt => {
                write_bytes(&Vec::from_iter(values::<i32>(column).iter().map(|&value| value as u8)), data)
            }
            Type::SmallInt | Type::Int | Type::Date => write_integers(
                &Vec::from_iter(values::<i32>(column).iter().map(|&value| i64::from(value))),
                true,
                data,
            ),
            Type::BigInt => write_integers(values::<i64>(column), true, data),
            Type::Float => {
                data.extend(values::<f64>(column).iter().flat_map(|&value| (value as f32).to_le_bytes()))
            }
            Type::Double => data.extend(values::<f64>(column).iter().flat_map(|value| value.to_le_bytes())),
            Type::Decimal(..) => {
                column::widened(column)
                    .into_iter()
                    .for_each(|value| write_varint((value << 1 ^ value >> 127) as u128, data));
                write_integers(&vec![decimal::scale_of(&self.ty).into(); column.len()], true, second);
            }
            Type::Timestamp => {
                let (seconds, fractions): (Vec<_>, Vec<_>) = values::<i64>(column)
                    .iter()
                    .map(|&clock| split_time(clock))
                    .collect::<io::Result<_>>()?;
                write_integers(&seconds, true, data);
                write_integers(&fractions, false, second);
            }
            _ => {
                self.summary.total += column.as_binary_view().lengths().map(u64::from).sum::<u64>();
                (0..column.len()).step_by(BATCH_ROWS).for_each(|start| {
                    self.write_strings(&column.slice(start, BATCH_ROWS.min(column.len() - start)))
                });
                return Ok(());
            }
        }
        self.summary.statistics.widen(column);
        Ok(())
    }

    fn write_strings(&mut self, column: &ArrayRef) {
        let Some((dictionary, codes)) = &mut self.coded else { return self.write_direct(column) };
        dictionary.encode(column, codes);
        if let Some((dictionary, codes)) =
            self.coded.take_if(|(dictionary, codes)| dictionary.is_full(codes.len()))
        {
            let entries = dictionary.entries();
            codes
                .chunks(BATCH_ROWS)
                .for_each(|codes| self.write_direct(&column::take(&entries, &codes.to_vec().into())));
        }
    }

    fn write_direct(&mut self, column: &ArrayRef) {
        let strings = column.as_binary_view();
        self.summary.statistics.widen(column);
        (0..strings.len()).for_each(|row| append(&mut self.data.open, strings.value(row)));
        write_integers(&Vec::from_iter(strings.lengths().map(i64::from)), false, &mut self.second.open);
    }

    /// Adds this column and then those inside it, which is the order of their numbers.
    pub fn finish(mut self, compressor: &mut Compressor, all: &mut Vec<EncodedColumn>) -> io::Result<()> {
        let bits = |bits: &BooleanBufferBuilder| {
            let mut stream = Output::default();
            write_bytes(
                &Vec::from_iter(bits.as_slice().iter().map(|byte| byte.reverse_bits())),
                &mut stream.open,
            );
            stream
        };
        let mut streams =
            Vec::from_iter((self.summary.statistics.nulls > 0).then(|| (Role::Present, bits(&self.present))));
        let mut encoding = ColumnEncoding { kind: Some(Encoding::DirectV2 as i32), dictionary_size: None };
        if let Some((dictionary, codes)) = self.coded.take().filter(|(_, codes)| !codes.is_empty()) {
            encoding = ColumnEncoding {
                kind: Some(Encoding::DictionaryV2 as i32),
                dictionary_size: Some(dictionary.len() as u32),
            };
            streams.push((Role::Data, self.sort_dictionary(&dictionary.entries(), &codes)));
            streams.extend([(Role::DictionaryData, self.data), (Role::Length, self.second)]);
        } else {
            match self.ty {
                Type::Boolean => streams.push((Role::Data, bits(&self.booleans))),
                Type::Struct(_) => {}
                Type::Array(_) | Type::Map(..) => streams.push((Role::Length, self.second)),
                Type::Decimal(..) | Type::Timestamp => {
                    streams.extend([(Role::Data, self.data), (Role::Secondary, self.second)])
                }
                _ if self.ty.is_number() || self.ty == Type::Date => streams.push((Role::Data, self.data)),
                _ => streams.extend([(Role::Data, self.data), (Role::Length, self.second)]),
            }
        }
        if matches!(self.ty, Type::Boolean | Type::TinyInt | Type::Float | Type::Double | Type::Struct(_)) {
            encoding.set_kind(Encoding::Direct);
        }
        let streams = streams
            .into_iter()
            .map(|(role, stream)| Ok((role, stream.finish(compressor)?)))
            .collect::<io::Result<_>>()?;
        all.push(EncodedColumn { streams, encoding, summary: self.summary });
        self.children.into_iter().try_for_each(|child| child.finish(compressor, all))
    }

    /// Writes the entries in order, as the specification has them, and gives the stream of their new codes.
    fn sort_dictionary(&mut self, entries: &ArrayRef, codes: &[u32]) -> Output {
        let mut order = Vec::from_iter(0..entries.len() as u32);
        order.sort_unstable_by_key(|&code| entries.as_binary_view().value(code as usize));
        let mut new_codes = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| new_codes[old as usize] = new as i64);
        self.write_direct(&column::take(entries, &order.into()));
        let mut stream = Output::default();
        for codes in codes.chunks(BATCH_ROWS) {
            write_integers(
                &Vec::from_iter(codes.iter().map(|&code| new_codes[code as usize])),
                false,
                &mut stream.open,
            );
        }
        stream
    }
}

/// The seconds since ORC's epoch, and the nanoseconds with the number of their last zeros.
fn split_time(clock: i64) -> io::Result<(i64, i64)> {
    let (seconds, mut digits) = (clock.div_euclid(SECOND), clock.rem_euclid(SECOND) * 1000);
    // Readers take a second off a time before 1970 that has milliseconds (ORC-763).
    let is_rounded_up = seconds < 0 && digits > 999_999;
    if is_rounded_up && seconds == -1 {
        return Err(io::Error::other("ORC cannot hold a fraction of the last second of 1969"));
    }
    let mut zeros = 0;
    while digits != 0 && digits % 10 == 0 && zeros < 8 {
        digits /= 10;
        zeros += 1;
    }
    Ok((seconds + i64::from(is_rounded_up) - EPOCH / SECOND, digits << 3 | (zeros - 1).max(0)))
}
