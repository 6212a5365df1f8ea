//! Values to text, as Hive and Spark write them.

use std::io::Write;

use arrow::array::{Array, AsArray};

use crate::Type;
use crate::calendar::{DAY, Date, SECOND, day_of};
use crate::column::{Native, values};
use crate::nested::Lists;

/// Appends the value in a row, which is not null.
pub type Formatter<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// How arrays, maps and structs are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Style {
    /// Spark's CAST to a string, such as `{a -> [1, 2]}`.
    Cast,
    /// What `hive` prints, which is JSON but for the keys of maps.
    HiveShell,
    /// What `spark-sql` prints. It escapes nothing, leaves dates bare, and sorts a map's entries.
    SparkShell,
}

pub fn formatter<'a>(column: &'a dyn Array, ty: &'a Type, style: Style) -> Formatter<'a> {
    fn of<'a, T: Native>(column: &'a dyn Array, write: impl Fn(T, &mut Vec<u8>) + 'a) -> Formatter<'a> {
        let values = values::<T>(column);
        Box::new(move |row, out| write(values[row], out))
    }
    match *ty {
        Type::Null | Type::Boolean => {
            let bits = column.as_boolean();
            Box::new(|row, out| out.extend_from_slice(if bits.value(row) { b"true" } else { b"false" }))
        }
        Type::TinyInt | Type::SmallInt | Type::Int => of::<i32>(column, integer),
        Type::BigInt | Type::Interval(_) => of::<i64>(column, integer),
        Type::Float => of::<f64>(column, |value, out| float(value as f32, out)),
        Type::Double => of::<f64>(column, float),
        Type::Decimal(..=Type::NARROW_DIGITS, scale) => {
            of::<i64>(column, move |value, out| decimal(value.into(), scale.into(), out))
        }
        Type::Decimal(_, scale) => of::<i128>(column, move |value, out| decimal(value, scale.into(), out)),
        Type::String | Type::Char(_) | Type::Varchar(_) | Type::Binary => {
            let strings = column.as_binary_view();
            Box::new(|row, out| out.extend_from_slice(strings.value(row)))
        }
        Type::Date => of(column, date),
        Type::Timestamp => of(column, timestamp),
        Type::Array(_) | Type::Map(..) | Type::Struct(_) => nested(column, ty, style),
    }
}

/// One value, or `None` for a null.
pub fn text_of(column: &dyn Array, ty: &Type, row: usize) -> Option<Vec<u8>> {
    column.is_valid(row).then(|| {
        let mut text = Vec::new();
        formatter(column, ty, Style::Cast)(row, &mut text);
        text
    })
}

fn nested<'a>(column: &'a dyn Array, ty: &'a Type, style: Style) -> Formatter<'a> {
    let comma: &[u8] = if style == Style::Cast { b", " } else { b"," };
    match ty {
        Type::Array(element) => {
            let lists = Lists::of(column);
            let element = member(lists.elements(), element, style);
            Box::new(move |row, out| enclose(b"[]", comma, lists.range(row), out, &element))
        }
        Type::Map(key, value) => {
            let lists = Lists::of(column);
            let entries = lists.elements().as_struct();
            let (key, value) =
                (member(entries.column(0), key, style), member(entries.column(1), value, style));
            Box::new(move |row, out| {
                let entry = |index: usize| {
                    let mut text = Vec::new();
                    key(index, &mut text);
                    text.extend_from_slice(if style == Style::Cast { b" -> " } else { b":" });
                    value(index, &mut text);
                    text
                };
                let mut entries: Vec<_> = lists.range(row).map(entry).collect();
                if style == Style::SparkShell {
                    entries.sort();
                }
                enclose(b"{}", comma, entries, out, |entry, out| out.extend(entry));
            })
        }
        _ => {
            let columns = column.as_struct().columns().iter();
            let fields: Vec<_> = ty
                .fields()
                .iter()
                .zip(columns)
                .map(|(field, own)| (field, member(own, &field.ty, style)))
                .collect();
            Box::new(move |row, out| {
                enclose(b"{}", comma, &fields, out, |(field, value), out| {
                    if style != Style::Cast {
                        json_string(field.name.as_bytes(), out);
                        out.push(b':');
                    }
                    value(row, out);
                })
            })
        }
    }
}

/// Writes items between two brackets.
pub fn enclose<T>(
    brackets: &[u8; 2],
    comma: &[u8],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(comma);
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

/// Writes a value inside another, or `null`.
fn member<'a>(column: &'a dyn Array, ty: &'a Type, style: Style) -> Formatter<'a> {
    let write = formatter(column, ty, style);
    Box::new(move |row, out| match style {
        _ if column.is_null(row) => out.extend_from_slice(b"null"),
        Style::HiveShell if ty.is_text() => json_string(column.as_binary_view().value(row), out),
        Style::HiveShell if ty.is_temporal() => enclose(b"\"\"", b"", [row], out, &write),
        Style::HiveShell if ty.is_decimal() => {
            write(row, out);
            strip_zeros(ty, out);
        }
        Style::SparkShell if ty.is_text() => enclose(b"\"\"", b"", [row], out, &write),
        _ => write(row, out),
    })
}

/// Takes the zeros off the fraction of the decimal that ends `text`, as Hive does outside a column of its own.
pub fn strip_zeros(ty: &Type, text: &mut Vec<u8>) {
    if matches!(ty, Type::Decimal(_, 1..)) {
        while text.pop_if(|digit| *digit == b'0').is_some() {}
        text.pop_if(|point| *point == b'.');
    }
}

pub fn json_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&special| special == byte) {
            Some(index) => out.extend([b'\\', b"\"\\bfnrt"[index]]),
            None if byte < b' ' => write!(out, "\\u{byte:04X}").expect("a Vec takes any write"),
            None => out.push(byte),
        }
    }
    out.push(b'"');
}

#[inline]
pub fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// With zeros in front.
#[inline]
pub fn padded(value: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

#[inline]
pub fn decimal(value: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    if value < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Java's form, which has an exponent from 1.0E7 up and below 0.001.
pub fn float<T: Into<f64> + Copy + std::fmt::Display + std::fmt::UpperExp>(value: T, out: &mut Vec<u8>) {
    let start = out.len();
    let size = value.into().abs();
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

#[inline]
pub fn date(days: i32, out: &mut Vec<u8>) {
    let Date { year, month, day } = Date::of(days);
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
    }
    padded(year.unsigned_abs().into(), 4, out);
    let (month, day) = (month as u8, day as u8);
    out.extend([b'-', b'0' + month / 10, b'0' + month % 10, b'-', b'0' + day / 10, b'0' + day % 10]);
}

pub fn timestamp(clock: i64, out: &mut Vec<u8>) {
    date(day_of(clock), out);
    let seconds = (clock.rem_euclid(DAY) / SECOND) as u64;
    for (before, part) in [(b' ', seconds / 3600), (b':', seconds / 60 % 60), (b':', seconds % 60)] {
        out.push(before);
        padded(part, 2, out);
    }
    let fraction = clock.rem_euclid(SECOND) as u64;
    if fraction > 0 {
        out.push(b'.');
        padded(fraction, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub fn uuid(bytes: [u8; 16]) -> Vec<u8> {
    let mut text = format!("{:032x}", u128::from_be_bytes(bytes)).into_bytes();
    for dash in [8, 13, 18, 23] {
        text.insert(dash, b'-');
    }
    text
}
