//! Text to values, for the scan and for CAST alike.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, PrimitiveArray};
use datafusion::arrow::datatypes::*;

use super::decimal::{fits, power, rescale};
use super::{DAY, SECOND, Zone, nulls_at};

#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// What does not parse is null, and no error.
    pub is_lenient: bool,
    /// A value is refused if its type would lose any of it.
    pub is_exact: bool,
    pub zone: Zone,
}

/// A column of any type but text. An error is the position of a value that does not parse.
#[inline(always)]
pub fn column<'a>(
    data_type: &DataType,
    rows: usize,
    value: impl Fn(usize) -> Option<&'a [u8]>,
    rules: Rules,
) -> Result<ArrayRef, usize> {
    macro_rules! of {
        ($type:ty, $parse:expr) => {
            Arc::new(primitives::<$type>(rows, &value, rules, $parse)?.with_data_type(data_type.clone()))
        };
    }
    Ok(match *data_type {
        DataType::Int8 => of!(Int8Type, |text| integer(text)?.try_into().ok()),
        DataType::Int16 => of!(Int16Type, |text| integer(text)?.try_into().ok()),
        DataType::Int32 => of!(Int32Type, |text| integer(text)?.try_into().ok()),
        DataType::Int64 => {
            of!(Int64Type, |text| integer(text).filter(|_| !(rules.is_exact && is_code(text))))
        }
        DataType::Float32 => of!(Float32Type, float),
        DataType::Float64 => of!(Float64Type, float),
        DataType::Decimal128(precision, scale) => {
            of!(Decimal128Type, |text| decimal(text, scale.into(), rules.is_exact)
                .filter(|&value| fits(value, precision) && !(rules.is_exact && is_code(text))))
        }
        DataType::Date32 => {
            of!(Date32Type, |text| iso_date(text).or_else(|| loose_date(text).filter(|_| !rules.is_exact)))
        }
        DataType::Timestamp(..) => of!(TimestampMicrosecondType, |text| timestamp(text, rules.zone)),
        DataType::Boolean => {
            let bits = primitives::<Int8Type>(rows, &value, rules, |text| boolean(text).map(i8::from))?;
            Arc::new(BooleanArray::from_unary(&bits, |bit| bit == 1))
        }
        _ => return Err(0),
    })
}

#[inline(always)]
fn primitives<'a, T: ArrowPrimitiveType>(
    rows: usize,
    value: &impl Fn(usize) -> Option<&'a [u8]>,
    rules: Rules,
    parse: impl Fn(&[u8]) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>, usize> {
    let (mut values, mut missing) = (vec![T::Native::default(); rows], Vec::new());
    for (row, slot) in values.iter_mut().enumerate() {
        match value(row).map(&parse) {
            Some(Some(parsed)) => *slot = parsed,
            Some(None) if !rules.is_lenient => return Err(row),
            _ => missing.push(row),
        }
    }
    Ok(PrimitiveArray::new(values.into(), nulls_at(missing, rows)))
}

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
    let (mut value, mut is_bad) = (0i64, text.is_empty() || text.len() > 18);
    for byte in text {
        let digit = byte.wrapping_sub(b'0');
        is_bad |= digit > 9;
        value = value.wrapping_mul(10).wrapping_add(digit.into());
    }
    (!is_bad).then_some(value)
}

/// A leading zero marks a code, which must not lose it.
#[inline(always)]
pub fn is_code(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..])
}

#[inline(always)]
pub fn integer(text: &[u8]) -> Option<i64> {
    digits(text).or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

pub fn float<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    let text = str::from_utf8(text).ok()?.trim();
    text.parse().ok().or_else(|| text.strip_suffix(['d', 'D', 'f', 'F'])?.parse().ok())
}

#[inline(always)]
pub fn decimal(text: &[u8], scale: i32, is_exact: bool) -> Option<i128> {
    // Nearly all have just the digits of their scale after the point.
    if let Some(point) = text.len().checked_sub(scale as usize + 1).filter(|&point| text[point] == b'.')
        && text.len() <= 19
        && let (Some(whole), Some(fraction)) = (digits(&text[..point]), digits(&text[point + 1..]))
    {
        return Some((whole * power(scale) as i64 + fraction).into());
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
    let (mut value, mut places) = (i256::ZERO, -i32::from(exponent.parse::<i16>().ok()?));
    for (index, byte) in whole.bytes().chain(fraction.bytes()).enumerate() {
        let digit = i256::from_i128(char::from(byte).to_digit(10)?.into());
        // Digits beyond the first that is rounded away change nothing.
        if index < whole.len() || places <= scale || (is_exact && fraction.len() < 70) {
            value = value.checked_mul(i256::from_i128(10))?.checked_add(digit)?;
            places += i32::from(index >= whole.len());
        }
    }
    let scaled = rescale(value, places, scale).filter(|_| whole.len() + fraction.len() > 0)?;
    let is_whole = || {
        fraction.len() < 70
            && rescale(i256::from_i128(scaled), scale, places).map(i256::from_i128) == Some(value)
    };
    (!is_exact || is_whole()).then_some(if number.starts_with('-') { -scaled } else { scaled })
}

pub fn boolean(text: &[u8]) -> Option<bool> {
    match &text.to_ascii_lowercase()[..] {
        b"true" | b"t" | b"yes" | b"y" | b"1" => Some(true),
        b"false" | b"f" | b"no" | b"n" | b"0" => Some(false),
        _ => None,
    }
}

#[inline(always)]
fn days(year: i64, month: i64, day: i64) -> Option<i32> {
    // Counted from 1 March of the year -400, a leap day is its year's last. Chrono's way is four times as slow.
    const BEFORE: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    const LENGTHS: [i64; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let index = usize::try_from(month - 1).ok().filter(|&index| index < 12 && year < 262_000)?;
    let is_leap_day = || (month, day) == (2, 29) && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let years = year as u32 + 400 - u32::from(month < 3);
    let days = years * 365 + years / 4 - years / 100 + years / 400 + BEFORE[index];
    ((1..=LENGTHS[index]).contains(&day) || is_leap_day()).then(|| days as i32 + day as i32 - 865_566)
}

#[inline(always)]
pub fn iso_date(text: &[u8]) -> Option<i32> {
    let text @ [_, _, _, _, b'-', _, _, b'-', _, _] = <&[u8; 10]>::try_from(text).ok()? else { return None };
    days(digits(&text[..4])?, digits(&text[5..7])?, digits(&text[8..])?)
}

/// A date, and what follows it after a space or `T`. The day and the month may be short or missing.
fn split_date(text: &[u8]) -> Option<(i32, &[u8])> {
    let end = text.iter().position(|byte| b" T".contains(byte)).unwrap_or(text.len());
    let parts: Vec<_> = text[..end].split(|&byte| byte == b'-').collect();
    let part =
        |index: usize| parts.get(index).map_or(Some(1), |part| digits(part).filter(|_| part.len() <= 2));
    let is_whole =
        (4..=7).contains(&parts[0].len()) && (parts.len() == 3 || (parts.len() < 3 && end == text.len()));
    Some((
        days(digits(parts[0]).filter(|_| is_whole)?, part(1)?, part(2)?)?,
        text.get(end + 1..).unwrap_or_default(),
    ))
}

fn loose_date(text: &[u8]) -> Option<i32> {
    split_date(text).map(|(days, _)| days)
}

pub fn timestamp(text: &[u8], zone: Zone) -> Option<i64> {
    let (days, rest) = split_date(text)?;
    let (time, offset) =
        rest.split_at(rest.iter().position(|byte| !b"0123456789:.".contains(byte)).unwrap_or(rest.len()));
    let (time, fraction) = time.split_at(memchr::memchr(b'.', time).unwrap_or(time.len()));
    let mut parts = time.split(|&byte| byte == b':').filter(|_| !time.is_empty());
    let mut seconds = 0;
    for limit in [24, 60, 60] {
        seconds = 60 * seconds + parts.next().map_or(Some(0), digits).filter(|&part| part < limit)?;
    }
    let micros = digits(&[fraction.get(1..).unwrap_or_default(), b"000000"].concat()[..6])
        .filter(|_| parts.next().is_none())?;
    let clock = i64::from(days).checked_mul(DAY)? + seconds * SECOND + micros;
    match str::from_utf8(offset).ok()?.trim() {
        "" => Some(clock),
        "Z" => Some(zone.clock_at(clock)),
        name => Some(zone.clock_at(Zone::named(name)?.instant_of(clock))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_chronos() {
        for (year, month, day) in (0..2500).flat_map(|year| {
            (0..14).flat_map(move |month| [0, 1, 28, 29, 30, 31, 32].map(|day| (year, month, day)))
        }) {
            let expected = chrono::NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days());
            assert_eq!(days(year.into(), month.into(), day.into()), expected);
        }
    }

    #[test]
    fn any_other_byte_at_any_place_spoils_digits() {
        for (length, place, byte) in (1..12).flat_map(|length| {
            (0..length).flat_map(move |place| (0..=255).map(move |byte| (length, place, byte)))
        }) {
            let mut text = b"90817263545"[..length].to_vec();
            text[place] = byte;
            let expected = str::from_utf8(&text)
                .ok()
                .filter(|_| byte.is_ascii_digit())
                .map(|text| text.parse().unwrap());
            assert_eq!(digits(&text), expected);
        }
    }
}
