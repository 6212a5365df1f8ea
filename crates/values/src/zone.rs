//! Time zones, under the names that Java gives them.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

use crate::calendar::SECOND;

/// The short names that Java keeps for its old programs.
const SHORT_NAMES: [(&str, &str); 25] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// The default is UTC.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Zone(Option<(Arc<str>, TimeZone)>);

impl Zone {
    pub fn named(name: &str) -> Option<Zone> {
        if ["UTC", "GMT", "UT", "Z", "Etc/UTC"].iter().any(|utc| name.eq_ignore_ascii_case(utc)) {
            return Some(Zone(None));
        }
        let offset = ["GMT", "UTC", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if let Some(seconds) = offset_seconds(offset) {
            let sign = if seconds < 0 { '-' } else { '+' };
            let name = format!("GMT{sign}{:02}:{:02}", seconds.abs() / 3600, seconds.abs() / 60 % 60);
            return Some(Zone(Some((name.into(), TimeZone::fixed(Offset::from_seconds(seconds).ok()?)))));
        }
        let name = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
        let rules = TimeZone::get(name).ok().filter(|rules| !rules.is_unknown())?;
        Some(Zone(Some((rules.iana_name().unwrap_or(name).into(), rules))))
    }

    /// The one that `TZ` or the system names. Tasks must be able to find it by that name.
    pub fn of_this_machine() -> Option<Zone> {
        let from_variable = std::env::var("TZ").ok().and_then(|name| Zone::named(&name));
        from_variable.or_else(|| match TimeZone::try_system() {
            Ok(rules) => Zone::named(rules.iana_name().or(is_always_utc(&rules).then_some("UTC"))?),
            Err(_) => std::env::var_os("TZ").is_none().then(Zone::default),
        })
    }

    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("UTC", |(name, _)| name)
    }

    pub fn is_utc(&self) -> bool {
        self.0.is_none()
    }

    /// What its clocks show at an instant. Both are in microseconds.
    #[inline]
    pub fn clock_at(&self, instant: i64) -> i64 {
        match &self.0 {
            None => instant,
            Some((_, rules)) => instant.saturating_add(microseconds(rules.to_offset(nearest(instant)))),
        }
    }

    /// As in Java, a time that occurs twice is the earlier, and one that is skipped has the offset before the gap.
    #[inline]
    pub fn instant_of(&self, clock: i64) -> i64 {
        let Some((_, rules)) = &self.0 else { return clock };
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) =
            rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(nearest(clock))).offset();
        clock.saturating_sub(microseconds(offset))
    }

    /// Such as CET.
    pub fn abbreviation_at(&self, instant: i64) -> String {
        match &self.0 {
            None => "UTC".into(),
            Some((name, _)) if name.starts_with("GMT") => name.to_string(),
            Some((_, rules)) => rules.to_offset_info(nearest(instant)).abbreviation().into(),
        }
    }
}

fn is_always_utc(rules: &TimeZone) -> bool {
    rules.to_offset(Timestamp::MIN) == Offset::UTC && rules.following(Timestamp::MIN).next().is_none()
}

/// jiff's years end at 9999. The offset at that end holds for the rest.
fn nearest(microseconds: i64) -> Timestamp {
    let seconds =
        microseconds.div_euclid(SECOND).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    Timestamp::from_second(seconds).expect("it was clamped")
}

fn microseconds(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

/// From `+8`, `+08`, `+0800` or `+08:00`.
fn offset_seconds(text: &str) -> Option<i32> {
    let digits = text.strip_prefix(['+', '-'])?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let hours = hours.parse::<u8>().ok().filter(|&hours| hours <= 18)?;
    let minutes = minutes.parse::<u8>().ok().filter(|&minutes| minutes < 60)?;
    let seconds = 3600 * i32::from(hours) + 60 * i32::from(minutes);
    Some(if text.starts_with('-') { -seconds } else { seconds })
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> String {
        zone.name().into()
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Zone, String> {
        Zone::named(&name).ok_or(format!("there is no time zone {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calendar::{DAY, HOUR, days_of};

    #[test]
    fn summer_time_goes_on_after_2099() {
        let july = i64::from(days_of(2150, 7, 1).unwrap()) * DAY;
        assert_eq!(Zone::named("Europe/Oslo").unwrap().clock_at(july) - july, 2 * HOUR);
    }

    #[test]
    fn javas_names_are_known() {
        for name in ["CTT", "GMT+8", "GMT+08:00", "+0800", "Asia/Shanghai"] {
            assert_eq!(Zone::named(name).unwrap().clock_at(0), 8 * HOUR, "{name}");
        }
        assert!(Zone::named("Mars/Olympus").is_none());
    }
}
