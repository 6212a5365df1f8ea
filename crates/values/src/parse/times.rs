//! Dates and timestamps.

use super::{Grammar, digits};
use crate::Zone;
use crate::calendar::{DAY, SECOND, days_of};

/// Just `2027-01-31`.
#[inline(always)]
pub fn iso_date(text: &[u8]) -> Option<i32> {
    let text @ [_, _, _, _, b'-', _, _, b'-', _, _] = <&[u8; 10]>::try_from(text).ok()? else { return None };
    days_of(digits(&text[..4])?, digits(&text[5..7])?, digits(&text[8..])?)
}

/// A time and a zone after the date are passed over, so the day is the one that is written.
#[inline(always)]
pub fn date(text: &[u8], grammar: Grammar) -> Option<i32> {
    iso_date(text).or_else(|| match grammar {
        Grammar::Exact => None,
        Grammar::Stored => split_date(text, grammar).map(|(days, _)| days),
        _ => split_date(text.trim_ascii(), grammar).map(|(days, _)| days),
    })
}

/// A date, and what follows it after a space or `T`. For Spark's CAST, the day and the month may be missing.
fn split_date(text: &[u8], grammar: Grammar) -> Option<(i32, &[u8])> {
    let end = text.iter().position(|byte| b" T".contains(byte)).unwrap_or(text.len());
    let rest = text.get(end + 1..).unwrap_or_default();
    if let Some(days) = iso_date(&text[..end]) {
        return Some((days, rest));
    }
    let is_sparks = matches!(grammar, Grammar::Ansi | Grammar::Lenient);
    let (sign, unsigned) = match &text[..end] {
        [b'-', unsigned @ ..] if is_sparks => (-1, unsigned),
        [b'+', unsigned @ ..] if is_sparks => (1, unsigned),
        unsigned => (1, unsigned),
    };
    let parts: Vec<_> = unsigned.split(|&byte| byte == b'-').collect();
    let is_complete = parts.len() == 3 || (is_sparks && parts.len() < 3 && end == text.len());
    let longest_year = if is_sparks { 7 } else { 4 };
    if !is_complete || !(4..=longest_year).contains(&parts[0].len()) {
        return None;
    }
    let part =
        |index: usize| parts.get(index).map_or(Some(1), |part| digits(part).filter(|_| part.len() <= 2));
    Some((days_of(sign * digits(parts[0])?, part(1)?, part(2)?)?, rest))
}

/// What the clocks of `zone` show at that time. Nanoseconds are cut off.
pub fn timestamp(text: &[u8], grammar: Grammar, zone: &Zone) -> Option<i64> {
    let is_hives = matches!(grammar, Grammar::Stored | Grammar::HiveCast);
    let (days, rest) =
        split_date(if grammar == Grammar::Stored { text } else { text.trim_ascii() }, grammar)?;
    let end = rest.iter().position(|byte| !b"0123456789:.".contains(byte)).unwrap_or(rest.len());
    let (time, offset) = rest.split_at(end);
    let (time, fraction) = time.split_at(memchr::memchr(b'.', time).unwrap_or(time.len()));
    let parts = if time.is_empty() { 0 } else { 1 + memchr::memchr_iter(b':', time).count() };
    let is_complete = match grammar {
        Grammar::Stored => parts == 3,
        Grammar::HiveCast => parts == 0 || parts == 3,
        _ => parts <= 3 && (parts == 3 || fraction.is_empty()),
    };
    if !is_complete {
        return None;
    }
    let mut fields = time.split(|&byte| byte == b':').take(parts);
    let mut seconds = 0;
    for limit in [24, 60, 60] {
        let field = fields.next().map_or(Some(0), |field| digits(field).filter(|_| field.len() <= 2))?;
        seconds = 60 * seconds + Some(field).filter(|&field| field < limit)?;
    }
    let clock =
        i64::from(days) * DAY + seconds * SECOND + microseconds(fraction.get(1..).unwrap_or_default())?;
    match str::from_utf8(offset).ok()?.trim() {
        "" if is_hives || grammar == Grammar::Exact => Some(clock),
        // Spark moves a time that the clocks skip forward.
        "" => Some(zone.clock_at(zone.instant_of(clock))),
        _ if grammar == Grammar::Stored => None,
        name if is_hives => Zone::named(name).map(|_| clock),
        name => Some(zone.clock_at(Zone::named(name)?.instant_of(clock))),
    }
}

fn microseconds(fraction: &[u8]) -> Option<i64> {
    let mut six = *b"000000";
    let kept = fraction.len().min(6);
    six[..kept].copy_from_slice(&fraction[..kept]);
    digits(&six).filter(|_| fraction.iter().all(u8::is_ascii_digit))
}
