//! Exact decimals, as integers with a scale. Rounding is half away from zero.

use datafusion::arrow::datatypes::{DataType, i256};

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
pub fn digits_of(data_type: &DataType) -> Option<(i32, i32)> {
    Some(match *data_type {
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 | DataType::Null => (10, 0),
        DataType::Int64 | DataType::UInt64 => (20, 0),
        DataType::Decimal128(precision, scale) => (precision.into(), scale.into()),
        _ => return None,
    })
}

pub fn bounded(precision: i32, scale: i32) -> DataType {
    DataType::Decimal128(precision.clamp(1, MOST_DIGITS) as u8, scale.clamp(0, MOST_DIGITS) as i8)
}

/// Spark's rule for a result that needs too many digits: the fraction gives way, down to six.
pub fn adjusted(precision: i32, scale: i32) -> DataType {
    bounded(precision, (MOST_DIGITS - (precision - scale)).max(scale.min(6)).min(scale))
}

pub fn wide_power(exponent: i32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.try_into().ok()?)
}

pub fn divide(dividend: i256, divisor: i256) -> Option<i256> {
    let (quotient, rest) = (dividend.checked_div(divisor)?, dividend.checked_rem(divisor)?.wrapping_abs());
    let rounds_away = rest >= divisor.wrapping_abs() - rest;
    Some(if rounds_away { quotient + dividend.signum() * divisor.signum() } else { quotient })
}

pub fn rescale(value: i256, from: i32, to: i32) -> Option<i128> {
    match wide_power((to - from).abs()) {
        Some(factor) if to >= from => value.checked_mul(factor),
        Some(factor) => divide(value, factor),
        None => (to < from || value == i256::ZERO).then_some(i256::ZERO),
    }?
    .to_i128()
}
