//! Text to values, for the scan and for CAST alike.

mod numbers;
mod times;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
pub use numbers::{decimal, double, integer, is_code};
pub use times::{date, iso_date, timestamp};

use crate::column::{self, Native, nulls_at};
use crate::decimal::fits;
use crate::{Type, Zone};

/// Whose rules say which texts are values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Grammar {
    /// Spark's CAST.
    Ansi,
    /// Spark's CAST without ANSI mode, which cuts a fraction off an integer.
    Lenient,
    HiveCast,
    /// Hive's text tables, as Spark reads them too.
    Stored,
    /// Files that nobody declared. A value is refused if its type would lose any of it.
    Exact,
}

/// What parsing a column gave.
pub struct Parsed {
    pub column: ArrayRef,
    /// The rows whose text is no value of the type. They are null.
    pub failed: Vec<usize>,
}

/// `ty` is neither text nor nested.
#[inline(always)]
pub fn column<'a>(
    ty: &Type,
    rows: usize,
    text: impl Fn(usize) -> Option<&'a [u8]>,
    grammar: Grammar,
    zone: &Zone,
) -> Parsed {
    let is_exact = grammar == Grammar::Exact;
    match *ty {
        Type::TinyInt | Type::SmallInt | Type::Int => {
            let (least, most) = ty.range().expect("it is an integer");
            let range = least as i64..=most as i64;
            each(
                rows,
                text,
                |text| Some(integer(text, grammar).filter(|value| range.contains(value))? as i32),
            )
        }
        Type::BigInt => each(rows, text, |text| integer(text, grammar)),
        Type::Float => each(rows, text, |text| double::<f32>(text).map(f64::from)),
        Type::Double => each(rows, text, double::<f64>),
        Type::Decimal(precision, scale) => {
            let parse = |text| decimal(text, scale.into(), is_exact).filter(|&value| fits(value, precision));
            match precision {
                ..=Type::NARROW_DIGITS => each(rows, text, |text| Some(parse(text)? as i64)),
                _ => each(rows, text, parse),
            }
        }
        Type::Date => each(rows, text, |text| date(text, grammar)),
        Type::Timestamp => each(rows, text, |text| timestamp(text, grammar, zone)),
        _ => {
            let Parsed { column, failed } = each(rows, text, |text| boolean(text, grammar).map(i32::from));
            let bits = BooleanBuffer::from_iter(column::values::<i32>(&column).iter().map(|&bit| bit == 1));
            Parsed { column: column::of_bits(bits, column.nulls().cloned()), failed }
        }
    }
}

#[inline(always)]
fn each<'a, T: Native>(
    rows: usize,
    text: impl Fn(usize) -> Option<&'a [u8]>,
    parse: impl Fn(&'a [u8]) -> Option<T>,
) -> Parsed {
    let mut values = vec![T::default(); rows];
    let (mut missing, mut failed) = (Vec::new(), Vec::new());
    for (row, slot) in values.iter_mut().enumerate() {
        match text(row).map(&parse) {
            Some(Some(value)) => *slot = value,
            Some(None) => {
                missing.push(row);
                failed.push(row);
            }
            None => missing.push(row),
        }
    }
    Parsed { column: column::of(values, nulls_at(&missing, rows)), failed }
}

fn boolean(text: &[u8], grammar: Grammar) -> Option<bool> {
    let is_one_of = |words: &[&str]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text));
    let is_trimmed_one_of =
        |words: &[&str]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text.trim_ascii()));
    match grammar {
        Grammar::Stored if is_one_of(&["true"]) => Some(true),
        Grammar::Stored => is_one_of(&["false"]).then_some(false),
        Grammar::HiveCast => Some(!is_one_of(&["", "false", "off", "no", "0"])),
        _ if is_trimmed_one_of(&["true", "t", "yes", "y", "1"]) => Some(true),
        _ => is_trimmed_one_of(&["false", "f", "no", "n", "0"]).then_some(false),
    }
}

/// Up to 18 digits, and nothing else.
#[inline(always)]
fn digits(text: &[u8]) -> Option<i64> {
    // Four to eight digits are taken at once, from two loads that may overlap. A loop's end would be mispredicted.
    if let (Some(&first), Some(&last), ..=8) = (text.first_chunk(), text.last_chunk(), text.len()) {
        let [first, last] = [first, last].map(|four| u64::from(u32::from_le_bytes(four) ^ 0x3030_3030));
        let all = first << (8 * (8 - text.len())) | last << 32;
        let pairs = (all.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        let are_digits = (all | all.wrapping_add(0x0606_0606_0606_0606)) & 0xF0F0_F0F0_F0F0_F0F0 == 0;
        return are_digits.then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64);
    }
    let mut is_bad = text.is_empty() || text.len() > 18;
    let mut value = 0i64;
    for byte in text {
        let digit = byte.wrapping_sub(b'0');
        is_bad |= digit > 9;
        value = value.wrapping_mul(10).wrapping_add(digit.into());
    }
    (!is_bad).then_some(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_other_byte_at_any_place_spoils_digits() {
        for length in 1..12 {
            for (place, byte) in (0..length).flat_map(|place| (0..=255u8).map(move |byte| (place, byte))) {
                let mut text = b"90817263545"[..length].to_vec();
                text[place] = byte;
                let expected = byte.is_ascii_digit().then(|| str::from_utf8(&text).unwrap().parse().unwrap());
                assert_eq!(super::digits(&text), expected);
            }
        }
    }
}
