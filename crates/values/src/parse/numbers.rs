//! Integers, doubles and decimals.

use std::str::FromStr;

use arrow::datatypes::i256;

use super::{Grammar, digits};
use crate::decimal::{power, rescale_wide};

/// A leading zero marks a code, which a number would lose.
pub fn is_code(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..])
}

#[inline(always)]
pub fn integer(text: &[u8], grammar: Grammar) -> Option<i64> {
    digits(text).or_else(|| any_integer(text, grammar))
}

fn any_integer(text: &[u8], grammar: Grammar) -> Option<i64> {
    let trims = !matches!(grammar, Grammar::Stored | Grammar::HiveCast);
    let text = str::from_utf8(if trims { text.trim_ascii() } else { text }).ok()?;
    let (whole, fraction) = match text.split_once('.') {
        None => return text.parse().ok(),
        Some(parts) => parts,
    };
    let may_drop = |digit: u8| match grammar {
        Grammar::Ansi => false,
        Grammar::Exact => digit == b'0',
        _ => digit.is_ascii_digit(),
    };
    match whole {
        _ if grammar == Grammar::Ansi || !fraction.bytes().all(may_drop) => None,
        "" | "-" | "+" => (grammar != Grammar::Exact || !fraction.is_empty()).then_some(0),
        _ => whole.parse().ok(),
    }
}

/// As Java reads one, which allows a letter for the type after it.
pub fn double<T: FromStr>(text: &[u8]) -> Option<T> {
    let text = str::from_utf8(text).ok()?.trim();
    let without_letter =
        || text.strip_suffix(['d', 'D', 'f', 'F']).filter(|rest| !rest.ends_with(char::is_alphabetic));
    text.parse().ok().or_else(|| without_letter()?.parse().ok())
}

/// With `is_exact`, a value that would have to be rounded is none.
#[inline(always)]
pub fn decimal(text: &[u8], scale: i32, is_exact: bool) -> Option<i128> {
    // Nearly all have just the digits of their scale after the point.
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if let Some(point) = unsigned.len().checked_sub(scale as usize + 1)
        && unsigned[point] == b'.'
        && unsigned.len() <= 19
        && let (Some(whole), Some(fraction)) = (digits(&unsigned[..point]), digits(&unsigned[point + 1..]))
    {
        let size = whole * power(scale) as i64 + fraction;
        return Some(if unsigned.len() < text.len() { -size } else { size }.into());
    }
    match digits(text) {
        Some(whole) if scale <= 20 => Some(i128::from(whole) * power(scale)),
        _ => any_decimal(text, scale, is_exact),
    }
}

fn any_decimal(text: &[u8], scale: i32, is_exact: bool) -> Option<i128> {
    let text = str::from_utf8(text).ok()?.trim();
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.len() + fraction.len() == 0 {
        return None;
    }
    let mut value = i256::ZERO;
    let mut places = -i32::from(exponent.parse::<i16>().ok()?);
    for (index, byte) in whole.bytes().chain(fraction.bytes()).enumerate() {
        let digit = char::from(byte).to_digit(10)?;
        // Digits beyond the first that is rounded away change nothing.
        if index < whole.len() || places <= scale {
            value = value.checked_mul(i256::from_i128(10))?.checked_add(i256::from_i128(digit.into()))?;
            places += i32::from(index >= whole.len());
        } else if is_exact && digit != 0 {
            return None;
        }
    }
    let scaled = rescale_wide(value, places, scale)?;
    if is_exact && rescale_wide(i256::from_i128(scaled), scale, places).map(i256::from_i128) != Some(value) {
        return None;
    }
    Some(if number.starts_with('-') { -scaled } else { scaled })
}
