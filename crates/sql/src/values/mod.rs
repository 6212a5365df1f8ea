//! Values of Spark's types, from text and to text.

pub mod bytes;
pub mod decimal;
pub mod format;
pub mod parse;
pub mod strings;

use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone};
use datafusion::arrow::array::NullBufferBuilder;
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};

pub const TEXT: DataType = DataType::Utf8View;
/// What a clock in the session's time zone shows.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// A type as SQL spells it.
pub fn type_name(data_type: &DataType) -> String {
    String::from(match data_type {
        DataType::Null => "null",
        DataType::Boolean => "boolean",
        DataType::Int8 => "tinyint",
        DataType::Int16 => "smallint",
        DataType::Int32 => "int",
        DataType::Int64 => "bigint",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Decimal128(precision, scale) => return format!("decimal({precision},{scale})"),
        DataType::Utf8 | DataType::Utf8View => "string",
        DataType::BinaryView => "binary",
        DataType::Date32 => "date",
        DataType::Timestamp(..) => "timestamp",
        DataType::Interval(_) => "interval",
        other => return other.to_string(),
    })
}

/// The session's time zone. `None` is UTC.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Option<String>", try_from = "Option<String>")]
pub struct Zone(Option<Tz>);

impl From<Zone> for Option<String> {
    fn from(zone: Zone) -> Option<String> {
        zone.0.map(|zone| zone.to_string())
    }
}

impl TryFrom<Option<String>> for Zone {
    type Error = datafusion::arrow::error::ArrowError;

    fn try_from(name: Option<String>) -> Result<Zone, Self::Error> {
        name.map(|name| name.parse()).transpose().map(Zone)
    }
}

impl Zone {
    pub fn named(name: &str) -> Option<Zone> {
        // Java writes an offset as GMT+08:00.
        let name = name.strip_prefix("GMT").filter(|offset| offset.contains(':')).unwrap_or(name);
        if name.eq_ignore_ascii_case("utc") {
            Some(Zone(None))
        } else {
            name.parse().ok().map(|zone| Zone(Some(zone)))
        }
    }

    /// What its clocks show at an instant. Both are in microseconds.
    pub fn clock_at(self, instant: i64) -> i64 {
        let offset =
            self.0.zip(datetime(instant)).map(|(zone, utc)| zone.offset_from_utc_datetime(&utc).fix());
        instant + offset.map_or(0, |offset| i64::from(offset.local_minus_utc()) * SECOND)
    }

    /// As in Java, a time that occurs twice is the earlier, and one that is skipped has the offset before the gap.
    pub fn instant_of(self, clock: i64) -> i64 {
        let offset = self.0.zip(datetime(clock)).map(|(zone, local)| {
            let before = || zone.offset_from_utc_datetime(&(local - TimeDelta::days(1)));
            zone.offset_from_local_datetime(&local).earliest().unwrap_or_else(before).fix()
        });
        clock - offset.map_or(0, |offset| i64::from(offset.local_minus_utc()) * SECOND)
    }
}

/// From the rows that are null. Arrow's own builder takes a call for every row.
pub fn nulls_at(missing: Vec<usize>, rows: usize) -> Option<NullBuffer> {
    let mut nulls = NullBufferBuilder::new(rows);
    nulls.append_n_non_nulls(rows);
    missing.into_iter().for_each(|row| nulls.set_bit(row, false));
    nulls.finish()
}

pub fn datetime(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc())
}
