//! Dates and times as Java's old classes count them, which Hive and Spark before 3.0 stored.

use mrjoin_values::Zone;
use mrjoin_values::calendar::{DAY, day_of, days_of};

/// 15 October 1582. Before it, Java's calendar is Julian.
pub const GREGORIAN_START: i32 = -141_427;
const YEAR_1900: i64 = -25_567 * DAY;

/// The day that has the same year, month and day in our calendar. As in Spark, a 29 February that it lacks is 1 March.
#[inline]
pub fn gregorian(days: i32) -> i32 {
    if days >= GREGORIAN_START {
        return days;
    }
    // From 1 March of the Julian year 0, years start in March and every fourth is long.
    let since = i64::from(days) + 719_470;
    let year = (4 * since + 3).div_euclid(1461);
    let day_of_year = since - (1461 * year).div_euclid(4);
    days_of(year, 3, 1).map_or(days, |march| march + day_of_year as i32)
}

/// How the instants in a file become what clocks show.
#[derive(Clone, Default)]
pub struct Clocks {
    zone: Zone,
    /// To Java's old classes, a zone had today's standard time until 1900.
    old_offset: Option<i64>,
    is_julian: bool,
}

impl Clocks {
    pub fn new(zone: Zone, has_old_zones: bool, is_julian: bool) -> Clocks {
        let [winter, summer] = [20_089, 20_270].map(|day| zone.clock_at(day * DAY) - day * DAY);
        Clocks { old_offset: has_old_zones.then_some(winter.min(summer)), zone, is_julian }
    }

    #[inline]
    pub fn at(&self, instant: i64) -> i64 {
        if instant >= YEAR_1900 {
            return self.zone.clock_at(instant);
        }
        let clock = self
            .old_offset
            .map_or_else(|| self.zone.clock_at(instant), |offset| instant.saturating_add(offset));
        if !self.is_julian {
            return clock;
        }
        i64::from(gregorian(day_of(clock))).saturating_mul(DAY).saturating_add(clock.rem_euclid(DAY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn julian_days_keep_their_names() {
        assert_eq!(Some(gregorian(GREGORIAN_START - 1)), days_of(1582, 10, 4));
        assert_eq!(Some(gregorian(-719_164)), days_of(1, 1, 1));
        assert_eq!(Some(gregorian(GREGORIAN_START)), days_of(1582, 10, 15));
    }
}
