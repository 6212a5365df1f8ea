//! Exact decimals, as integers with a scale. Rounding is half away from zero.

use arrow::datatypes::i256;

use crate::Type;

pub const MOST_DIGITS: i32 = 38;

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

#[inline(always)]
pub fn power(exponent: i32) -> i128 {
    POWERS[exponent as usize]
}

#[inline(always)]
pub fn fits(value: i128, precision: u8) -> bool {
    value.unsigned_abs() < power(precision.into()) as u128
}

/// The precision and scale that hold any value of an exact type.
pub fn digits_of(ty: &Type) -> Option<(i32, i32)> {
    Some(match *ty {
        Type::TinyInt => (3, 0),
        Type::SmallInt => (5, 0),
        Type::Int => (10, 0),
        Type::BigInt => (20, 0),
        Type::Decimal(precision, scale) => (precision.into(), scale.into()),
        _ => return None,
    })
}

/// That of any other type is 0.
pub fn scale_of(ty: &Type) -> i32 {
    digits_of(ty).map_or(0, |(_, scale)| scale)
}

pub fn bounded(precision: i32, scale: i32) -> Type {
    Type::Decimal(precision.clamp(1, MOST_DIGITS) as u8, scale.clamp(0, MOST_DIGITS) as u8)
}

/// The rule of Hive and Spark for a result that needs too many digits: the fraction gives way, down to six.
pub fn adjusted(precision: i32, scale: i32) -> Type {
    bounded(precision, (MOST_DIGITS - (precision - scale)).max(scale.min(6)).min(scale))
}

pub fn wide_power(exponent: i32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.try_into().ok()?)
}

pub fn divide_wide(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    let rest = dividend.checked_rem(divisor)?.wrapping_abs();
    let rounds_away = rest >= divisor.wrapping_abs() - rest;
    Some(if rounds_away { quotient + dividend.signum() * divisor.signum() } else { quotient })
}

#[inline]
pub fn divide(dividend: i128, divisor: i128) -> Option<i128> {
    // A division of 64 bits is one instruction, and one of 128 a call.
    let quotient = match (i64::try_from(dividend), i64::try_from(divisor)) {
        (Ok(dividend), Ok(divisor @ 1..)) => i128::from(dividend / divisor),
        _ => dividend.checked_div(divisor)?,
    };
    let rest = (dividend - quotient * divisor).unsigned_abs();
    let rounds_away = rest >= divisor.unsigned_abs() - rest;
    Some(if rounds_away { quotient + dividend.signum() * divisor.signum() } else { quotient })
}

pub fn rescale_wide(value: i256, from: i32, to: i32) -> Option<i128> {
    match wide_power((to - from).abs()) {
        Some(factor) if to >= from => value.checked_mul(factor)?.to_i128(),
        Some(factor) => divide_wide(value, factor)?.to_i128(),
        None => (to < from || value == i256::ZERO).then_some(0),
    }
}

#[inline]
pub fn rescale(value: i128, from: i32, to: i32) -> Option<i128> {
    match to - from {
        0 => Some(value),
        more @ 1..=MOST_DIGITS => value.checked_mul(power(more)),
        fewer @ -38..0 => divide(value, power(-fewer)),
        _ => rescale_wide(i256::from_i128(value), from, to),
    }
}
