//! Dates and times as Java's old classes count them, which Hive and Spark before 3.0 stored.

use std::sync::Arc;

use chrono::NaiveDate;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Date32Type, TimestampMicrosecondType};

use crate::values::{DAY, Zone};

/// 15 October 1582. Before it, Java's calendar is Julian.
const GREGORIAN_START: i32 = -141_427;
const YEAR_1900: i64 = -25_567 * DAY;

/// The day that has the same year, month and day in our calendar. As in Spark, a 29 February that it lacks is 1 March.
fn gregorian(days: i32) -> i32 {
    if days >= GREGORIAN_START {
        return days;
    }
    // From 1 March of the Julian year 0, years start in March and every fourth is long.
    let since = i64::from(days) + 719_470;
    let year = (4 * since + 3).div_euclid(1461);
    let day_of_year = since - (1461 * year).div_euclid(4);
    let march = NaiveDate::from_ymd_opt(year as i32, 3, 1);
    march.map_or(days, |march| march.to_epoch_days() + day_of_year as i32)
}

pub fn dates(array: &ArrayRef) -> ArrayRef {
    Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(gregorian))
}

/// Those of a group's bounds that mean the same day in both calendars.
pub fn bounds(days: &ArrayRef) -> ArrayRef {
    Arc::new(
        days.as_primitive::<Date32Type>()
            .unary_opt::<_, Date32Type>(|day| (day >= GREGORIAN_START).then_some(day)),
    )
}

/// What a zone's clocks show at each instant. To Java's old classes, a zone had today's standard time until 1900.
pub fn clocks(instants: &ArrayRef, zone: Zone, is_julian: bool) -> ArrayRef {
    let standard =
        [20_089, 20_270].map(|day| zone.clock_at(day * DAY) - day * DAY).into_iter().min().unwrap_or(0);
    let clock = |instant: i64| match instant {
        ..YEAR_1900 if is_julian => {
            let clock = instant.saturating_add(standard);
            (i64::from(gregorian(clock.div_euclid(DAY) as i32)).saturating_mul(DAY))
                .saturating_add(clock.rem_euclid(DAY))
        }
        _ => zone.clock_at(instant),
    };
    Arc::new(instants.as_primitive::<TimestampMicrosecondType>().unary::<_, TimestampMicrosecondType>(clock))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn julian_days_keep_their_names() {
        let day = |year, month, day| NaiveDate::from_ymd_opt(year, month, day).unwrap().to_epoch_days();
        assert_eq!(gregorian(GREGORIAN_START - 1), day(1582, 10, 4));
        assert_eq!(gregorian(-719_164), day(1, 1, 1));
        assert_eq!(gregorian(GREGORIAN_START), day(1582, 10, 15));
    }
}
