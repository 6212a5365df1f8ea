//! Functions of dates and timestamps.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc};
use datafusion::arrow::datatypes::DataType::{Date32, Float64, Int32, Int64};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, lit};
use mrjoin_core::error::{Result, bail, error};

use super::function::Param::{Date, Long, Text, Timestamp};
use super::function::{Body, Function, function};
use super::rows::{Row, Value, long, out_of_range, text};
use crate::values::{DAY, SECOND, TEXT, TIMESTAMP, Zone, datetime, parse};

const USUAL: &str = "yyyy-MM-dd HH:mm:ss";

pub static FUNCTIONS: &[Function] = &[
    function(
        "current_date",
        &[],
        0,
        Date32,
        Body::Expansion(|_, context| Ok(lit(ScalarValue::Date32(Some(now(context).div_euclid(DAY) as i32))))),
    ),
    function(
        "current_timestamp now",
        &[],
        0,
        TIMESTAMP,
        Body::Expansion(|_, context| Ok(timestamp_literal(now(context)))),
    ),
    function("year", &[Date], 1, Int32, Body::Row(|row| long(row.date(0)?.year()))),
    function("quarter", &[Date], 1, Int32, Body::Row(|row| long(row.date(0)?.quarter()))),
    function("month", &[Date], 1, Int32, Body::Row(|row| long(row.date(0)?.month()))),
    function("weekofyear $week", &[Date], 1, Int32, Body::Row(|row| long(row.date(0)?.iso_week().week()))),
    function("day dayofmonth", &[Date], 1, Int32, Body::Row(|row| long(row.date(0)?.day()))),
    function(
        "dayofweek $dow",
        &[Date],
        1,
        Int32,
        Body::Row(|row| long(row.date(0)?.weekday().number_from_sunday())),
    ),
    function("dayofyear $doy", &[Date], 1, Int32, Body::Row(|row| long(row.date(0)?.ordinal()))),
    function("hour", &[Timestamp], 1, Int32, Body::Row(|row| long(row.timestamp(0)?.hour()))),
    function("minute", &[Timestamp], 1, Int32, Body::Row(|row| long(row.timestamp(0)?.minute()))),
    function("second", &[Timestamp], 1, Int32, Body::Row(|row| long(row.timestamp(0)?.second()))),
    function(
        "datediff",
        &[Date, Date],
        2,
        Int32,
        Body::Row(|row| long((row.date(0)? - row.date(1)?).num_days())),
    ),
    function("date_add", &[Date, Long], 2, Date32, Body::Row(|row| add_days(row.date(0)?, row.long(1)))),
    function(
        "date_sub",
        &[Date, Long],
        2,
        Date32,
        Body::Row(|row| add_days(row.date(0)?, row.long(1).saturating_neg())),
    ),
    function("add_months", &[Date, Long], 2, Date32, Body::Row(add_months)),
    function(
        "last_day",
        &[Date],
        1,
        Date32,
        Body::Row(|row| row.date(0).and_then(|day| date(day.with_day(day.num_days_in_month().into())))),
    ),
    function("months_between", &[Timestamp, Timestamp], 2, Float64, Body::Row(months_between)),
    function(
        "trunc",
        &[Date, Text],
        2,
        Date32,
        Body::Row(|row| start_of(row.text(1), row.date(0)?).map_or(Ok(Value::Null), |day| date(Some(day)))),
    ),
    function("date_trunc", &[Text, Timestamp], 2, TIMESTAMP, Body::Row(date_trunc)),
    function(
        "date_format",
        &[Timestamp, Text],
        2,
        TEXT,
        Body::Row(|row| formatted(row.timestamp(0)?, row.text(1))),
    ),
    function("to_date", &[Text, Text], 1, Date32, Body::Row(|row| long(read(row)?.div_euclid(DAY)))),
    function("to_timestamp", &[Text, Text], 1, TIMESTAMP, Body::Row(|row| long(read(row)?))),
    function(
        "unix_timestamp",
        &[Text, Text],
        1,
        Int64,
        Body::Row(|row| long(row.zone.instant_of(read(row)?).div_euclid(SECOND))),
    ),
    function(
        "from_unixtime",
        &[Long, Text],
        1,
        TEXT,
        Body::Row(|row| {
            let clock =
                row.long(0).checked_mul(SECOND).and_then(|instant| datetime(row.zone.clock_at(instant)));
            formatted(clock.ok_or_else(out_of_range)?, row.text_or(1, USUAL))
        }),
    ),
];

fn now(context: &SimplifyContext) -> i64 {
    let zone =
        context.config_options().execution.time_zone.as_deref().and_then(Zone::named).unwrap_or_default();
    zone.clock_at(context.query_execution_start_time().unwrap_or_else(Utc::now).timestamp_micros())
}

fn timestamp_literal(micros: i64) -> Expr {
    lit(ScalarValue::TimestampMicrosecond(Some(micros), None))
}

fn date<'a>(day: Option<NaiveDate>) -> Result<Value<'a>> {
    long(day.ok_or_else(out_of_range)?.to_epoch_days())
}

fn add_days<'a>(day: NaiveDate, days: i64) -> Result<Value<'a>> {
    date(TimeDelta::try_days(days).and_then(|days| day.checked_add_signed(days)))
}

fn add_months<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let (day, months) =
        (row.date(0)?, Months::new(row.long(1).unsigned_abs().try_into().unwrap_or(u32::MAX)));
    date(if row.long(1) < 0 { day.checked_sub_months(months) } else { day.checked_add_months(months) })
}

/// Whole between the same days of two months or their last days, and otherwise in months of 31 days.
fn months_between<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let [a, b] = [row.timestamp(0)?, row.timestamp(1)?];
    let months = f64::from(12 * (a.year() - b.year()) + a.month() as i32 - b.month() as i32);
    let is_last = |time: NaiveDateTime| time.day() == u32::from(time.num_days_in_month());
    let seconds = |time: NaiveDateTime| f64::from(time.day() * 86_400 + time.num_seconds_from_midnight());
    let part = if a.day() == b.day() || (is_last(a) && is_last(b)) {
        0.0
    } else {
        (seconds(a) - seconds(b)) / (31.0 * 86_400.0)
    };
    Ok(Value::Double(((months + part) * 1e8).round() / 1e8))
}

fn start_of(unit: &str, day: NaiveDate) -> Option<NaiveDate> {
    match unit.to_ascii_lowercase().as_str() {
        "year" | "yyyy" | "yy" => day.with_ordinal(1),
        "quarter" => day.with_day(1)?.with_month0(day.month0() / 3 * 3),
        "month" | "mon" | "mm" => day.with_day(1),
        "week" => day.checked_sub_days(Days::new(day.weekday().num_days_from_monday().into())),
        _ => None,
    }
}

fn date_trunc<'a>(row: &Row<'a>) -> Result<Value<'a>> {
    let time = row.timestamp(1)?;
    let (start, unit) = match row.text(0).to_ascii_lowercase().as_str() {
        "day" | "dd" => (Some(time), DAY),
        "hour" => (Some(time), 3600 * SECOND),
        "minute" => (Some(time), 60 * SECOND),
        "second" => (Some(time), SECOND),
        "millisecond" => (Some(time), 1000),
        "microsecond" => (Some(time), 1),
        longer => (start_of(longer, time.date()).map(|day| day.and_time(NaiveTime::MIN)), 1),
    };
    Ok(start
        .map_or(Value::Null, |start| Value::Long(start.and_utc().timestamp_micros().div_euclid(unit) * unit)))
}

/// A pattern of Java's as one of chrono's.
fn strftime(java: &str) -> Result<String> {
    let mut pattern = String::new();
    for (index, stretch) in java.split('\'').enumerate() {
        if index % 2 == 1 {
            pattern += &if stretch.is_empty() { "'".into() } else { stretch.replace('%', "%%") };
            continue;
        }
        for run in stretch.chars().collect::<Vec<_>>().chunk_by(|a, b| a == b).map(String::from_iter) {
            pattern += match run.as_str() {
                "yyyy" => "%Y",
                "yy" => "%y",
                "MMMM" => "%B",
                "MMM" => "%b",
                "MM" => "%m",
                "M" => "%-m",
                "dd" => "%d",
                "d" => "%-d",
                "EEEE" => "%A",
                "EEE" | "E" => "%a",
                "HH" => "%H",
                "H" => "%-H",
                "hh" => "%I",
                "h" => "%-I",
                "a" => "%p",
                "mm" => "%M",
                "ss" => "%S",
                "SSS" => "%3f",
                "SSSSSS" => "%6f",
                _ if run.starts_with(|c: char| c.is_ascii_alphabetic() || "%[]".contains(c)) => {
                    bail!(Usage, "{run} in the pattern {java:?} is not supported")
                }
                plain => plain,
            };
        }
    }
    Ok(pattern)
}

fn formatted<'a>(time: NaiveDateTime, java: &str) -> Result<Value<'a>> {
    let mut written = String::new();
    write!(written, "{}", time.format(&strftime(java)?)).map_err(|_| out_of_range())?;
    text(written)
}

/// The first argument as a timestamp, by the pattern in the second if there is one.
fn read(row: &Row) -> Result<i64> {
    let written = row.text(0);
    if row.len() == 1 {
        return parse::timestamp(written.trim().as_bytes(), row.zone)
            .ok_or_else(|| error!(Data, "{written:?} is no date or time"));
    }
    let (pattern, mut parts) = (strftime(row.text(1))?, Parsed::new());
    let time = chrono::format::parse(&mut parts, written, StrftimeItems::new(&pattern)).ok().and_then(|()| {
        // A field that the text has set already refuses another value.
        let _ = (parts.set_month(1), parts.set_day(1), parts.set_minute(0));
        let _ =
            if parts.year_mod_100().is_some() { parts.set_year_div_100(20) } else { parts.set_year(1970) };
        let _ = if parts.hour_mod_12().is_none() { parts.set_hour(0) } else { parts.set_ampm(false) };
        parts.to_naive_datetime_with_offset(0).ok()
    });
    // chrono is content with fewer digits than the pattern has, and Java is not.
    let fits = |time: &NaiveDateTime| time.format(&pattern).to_string().len() <= written.len();
    time.filter(fits)
        .map(|time| time.and_utc().timestamp_micros())
        .ok_or_else(|| error!(Data, "{written:?} does not fit the pattern {:?}", row.text(1)))
}
