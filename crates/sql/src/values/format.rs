//! Values to text, as Spark writes them.

use std::io::Write;

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::*;
use mrjoin_core::error::{Result, bail};

use super::{DAY, SECOND, type_name};

/// Appends the value in a row, which is not null.
pub type Formatter<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub fn formatter(array: &dyn Array) -> Result<Formatter<'_>> {
    fn of<'a, T: ArrowPrimitiveType>(
        array: &'a dyn Array,
        write: impl Fn(T::Native, &mut Vec<u8>) + 'a,
    ) -> Formatter<'a> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row, out| write(values[row], out))
    }
    Ok(match *array.data_type() {
        DataType::Null => Box::new(|_, _| {}),
        DataType::Boolean => Box::new(|row, out| {
            out.extend(if array.as_boolean().value(row) { "true" } else { "false" }.bytes())
        }),
        DataType::Int8 => of::<Int8Type>(array, integer),
        DataType::Int16 => of::<Int16Type>(array, integer),
        DataType::Int32 => of::<Int32Type>(array, integer),
        DataType::Int64 => of::<Int64Type>(array, integer),
        DataType::UInt64 => of::<UInt64Type>(array, integer),
        DataType::Float32 => of::<Float32Type>(array, float),
        DataType::Float64 => of::<Float64Type>(array, float),
        DataType::Decimal128(_, scale) => {
            of::<Decimal128Type>(array, move |value, out| decimal(value, scale as usize, out))
        }
        DataType::Date32 => of::<Date32Type>(array, date),
        DataType::Timestamp(TimeUnit::Microsecond, _) => of::<TimestampMicrosecondType>(array, timestamp),
        DataType::Utf8 => {
            Box::new(|row, out| out.extend_from_slice(array.as_string::<i32>().value(row).as_bytes()))
        }
        DataType::Utf8View => {
            Box::new(|row, out| out.extend_from_slice(array.as_string_view().value(row).as_bytes()))
        }
        DataType::BinaryView => {
            Box::new(|row, out| out.extend(super::bytes::protect(array.as_binary_view().value(row)).bytes()))
        }
        ref other => bail!(Usage, "a value of the type {} cannot be written as text", type_name(other)),
    })
}

fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

fn decimal(value: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    out.extend((value < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.extend((scale > 0).then_some(b'.'));
    out.resize(out.len() + scale - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}

/// Java's form, which has an exponent from 1.0E7 up and below 0.001.
fn float<T: Into<f64> + Copy + std::fmt::Display + std::fmt::UpperExp>(value: T, out: &mut Vec<u8>) {
    let (start, size) = (out.len(), value.into().abs());
    let written = match size {
        f64::INFINITY => write!(out, "{}Infinity", if value.into() < 0.0 { "-" } else { "" }),
        _ if size.is_nan() => write!(out, "NaN"),
        0.0 | 0.001..1e7 => write!(out, "{value}"),
        _ => write!(out, "{value:E}"),
    };
    written.expect("a Vec takes any write");
    if size.is_finite() && !out[start..].contains(&b'.') {
        let end = memchr::memchr(b'E', &out[start..]).map_or(out.len(), |at| start + at);
        out.splice(end..end, *b".0");
    }
}

fn date(days: i32, out: &mut Vec<u8>) {
    let Some(date) = NaiveDate::from_epoch_days(days) else {
        return write!(out, "{days} days from 1970-01-01").expect("a Vec takes any write");
    };
    out.extend((!(0..=9999).contains(&date.year())).then_some(if date.year() < 0 { b'-' } else { b'+' }));
    padded(date.year().unsigned_abs().into(), 4, out);
    let [month, day] = [date.month(), date.day()].map(|part| part as u8);
    out.extend([b'-', b'0' + month / 10, b'0' + month % 10, b'-', b'0' + day / 10, b'0' + day % 10]);
}

fn timestamp(micros: i64, out: &mut Vec<u8>) {
    date(micros.div_euclid(DAY) as i32, out);
    let (seconds, fraction) = ((micros.rem_euclid(DAY) / SECOND) as u64, micros.rem_euclid(SECOND) as u64);
    for (before, part) in [(b' ', seconds / 3600), (b':', seconds / 60 % 60), (b':', seconds % 60)] {
        out.push(before);
        padded(part, 2, out);
    }
    if fraction > 0 {
        out.push(b'.');
        padded(fraction, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}
