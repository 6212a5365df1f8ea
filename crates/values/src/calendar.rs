//! Days and microseconds from 1970, and their names in the Gregorian calendar.
//!
//! These run for every row, and SQL's years reach beyond those of the date libraries, so they are plain arithmetic.
//! The years are counted from 1 March, which makes a leap day its year's last.

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The calendar repeats after 400 years.
const DAYS_IN_ERA: i64 = 146_097;

/// From 1 March of the year 0 to 1970.
const DAYS_TO_1970: i64 = 719_468;

/// A timestamp holds about as many years on either side of the year 0.
const MOST_YEARS: i64 = 290_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i32,
    /// Both count from 1.
    pub month: i32,
    pub day: i32,
}

impl Date {
    #[inline(always)]
    pub fn of(days: i32) -> Date {
        let since = i64::from(days) + DAYS_TO_1970;
        let era = since.div_euclid(DAYS_IN_ERA);
        let day_of_era = since.rem_euclid(DAYS_IN_ERA) as u32;
        let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let from_march = (5 * day_of_year + 2) / 153;
        let month = if from_march < 10 { from_march + 3 } else { from_march - 9 };
        Date {
            year: (400 * era) as i32 + year_of_era as i32 + i32::from(month <= 2),
            month: month as i32,
            day: (day_of_year - (153 * from_march + 2) / 5 + 1) as i32,
        }
    }

    pub fn days_in_month(self) -> i32 {
        days_in_month(self.year.into(), self.month.into()) as i32
    }

    pub fn is_last_of_month(self) -> bool {
        self.day == self.days_in_month()
    }
}

#[inline(always)]
fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        _ => 30 + (month + month / 8) % 2,
    }
}

/// `None` for a day that does not exist.
#[inline(always)]
pub fn days_of(year: i64, month: i64, day: i64) -> Option<i32> {
    const BEFORE: [u32; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    let before = BEFORE.get(usize::try_from(month - 1).ok()?)?;
    if year.abs() > MOST_YEARS || day < 1 || (day > 28 && day > days_in_month(year, month)) {
        return None;
    }
    // With whole eras added, the year is not negative, and its divisions are quick.
    let years = (year + MOST_YEARS + 400) as u32 - u32::from(month < 3);
    let days = years * 365 + years / 4 - years / 100 + years / 400 + before;
    Some((i64::from(days) + day - 1 - (MOST_YEARS / 400 + 1) * DAYS_IN_ERA - DAYS_TO_1970) as i32)
}

/// The same day of another month, or that month's last if it is too short.
pub fn add_months(days: i32, months: i64) -> Option<i32> {
    let date = Date::of(days);
    let count = (12 * i64::from(date.year) + i64::from(date.month) - 1).checked_add(months)?;
    let (year, month) = (count.div_euclid(12), count.rem_euclid(12) + 1);
    days_of(year, month, i64::from(date.day).min(days_in_month(year, month)))
}

/// 0 is Monday.
pub fn weekday(days: i32) -> i32 {
    (i64::from(days) + 3).rem_euclid(7) as i32
}

/// From 1.
pub fn day_of_year(days: i32) -> i32 {
    days_of(Date::of(days).year.into(), 1, 1).map_or(0, |first| days - first + 1)
}

/// The year and the week of ISO 8601, in which a week belongs to the year of its Thursday.
pub fn iso_week(days: i32) -> (i32, i32) {
    let thursday = days.saturating_add(3 - weekday(days));
    (Date::of(thursday).year, (day_of_year(thursday) - 1) / 7 + 1)
}

pub fn day_of(timestamp: i64) -> i32 {
    timestamp.div_euclid(DAY) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_their_names_are_jiffs() {
        let start = jiff::civil::date(1970, 1, 1);
        for year in -800..2500 {
            for (month, day) in (0..14).flat_map(|month| [0, 1, 28, 29, 30, 31, 32].map(|day| (month, day))) {
                let known = jiff::civil::Date::new(year, month, day).ok();
                let days = days_of(year.into(), month.into(), day.into());
                assert_eq!(days, known.map(|date| (date - start).get_days()));
                if let Some((days, known)) = days.zip(known) {
                    assert_eq!(
                        Date::of(days),
                        Date { year: year.into(), month: month.into(), day: day.into() }
                    );
                    assert_eq!(iso_week(days).1, i32::from(known.iso_week_date().week()));
                }
            }
        }
    }
}
