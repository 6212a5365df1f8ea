//! Functions of dates and timestamps.

use arrow::array::ArrayRef;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::text::Shown;
use mrjoin_values::calendar::{self, DAY, Date as Day, HOUR, MINUTE, SECOND, day_of};
use mrjoin_values::{Type, Zone, column};

use super::Param::{Any, Date, Double, Int, Long, Number, Or, Text, Timestamp};
use super::definition::{Function, kernel, rewrite};
use super::{constant_text, exactly};
use crate::expr::Expr;
use crate::failure::{Fault, Outcome};
use crate::kernels::Input;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    rewrite("current_date curdate", &[], |typer, _| Ok(Expr::integer(day_of(now(typer)), Type::Date))),
    rewrite("current_timestamp now", &[], |typer, _| Ok(Expr::integer(now(typer), Type::Timestamp))),
    kernel("year", &[Date], Int, |input| of_days(input, |days| Day::of(days).year)).infallible(),
    kernel("quarter", &[Date], Int, |input| of_days(input, |days| (Day::of(days).month + 2) / 3))
        .infallible(),
    kernel("month", &[Date], Int, |input| of_days(input, |days| Day::of(days).month)).infallible(),
    kernel("weekofyear", &[Date], Int, |input| of_days(input, |days| calendar::iso_week(days).1))
        .infallible(),
    kernel("day dayofmonth", &[Date], Int, |input| of_days(input, |days| Day::of(days).day)).infallible(),
    kernel("dayofweek", &[Date], Int, |input| of_days(input, |days| (calendar::weekday(days) + 1) % 7 + 1))
        .infallible(),
    kernel("weekday", &[Date], Int, |input| of_days(input, calendar::weekday)).infallible(),
    kernel("dayofyear", &[Date], Int, |input| input.map(calendar::day_of_year)).infallible(),
    kernel("hour", &[Timestamp], Int, |input| input.map(|clock: i64| (clock.rem_euclid(DAY) / HOUR) as i32))
        .infallible(),
    kernel("minute", &[Timestamp], Int, |input| {
        input.map(|clock: i64| (clock.rem_euclid(HOUR) / MINUTE) as i32)
    })
    .infallible(),
    kernel("second", &[Timestamp], Int, |input| {
        input.map(|clock: i64| (clock.rem_euclid(MINUTE) / SECOND) as i32)
    })
    .infallible(),
    rewrite("date_part datepart", &[Text, Any], date_part),
    kernel("$microseconds", &[Timestamp], Int, |input| {
        input.map(|clock: i64| clock.rem_euclid(MINUTE) as i32)
    }),
    kernel("datediff date_diff", &[Date, Date], Int, |input| input.map(i32::wrapping_sub)).infallible(),
    kernel("date_add dateadd", &[Date, Int], Date, |input| {
        input.map(|days: i32, more: i32| in_range(days.checked_add(more)))
    }),
    kernel("date_sub", &[Date, Int], Date, |input| {
        input.map(|days: i32, fewer: i32| in_range(days.checked_sub(fewer)))
    }),
    // From Hive 3 on, a third argument is the pattern of the result, which may show the time of day.
    rewrite("add_months", &[Any, Int, super::Param::Maybe(&Text)], |typer, mut args| {
        match args.split_off(2).pop() {
            None => typer.call("$add_months_to_day", args),
            Some(pattern) => {
                typer.call("date_format", vec![typer.call("$add_months_to_time", args)?, pattern])
            }
        }
    }),
    kernel("$add_months_to_day", &[Date, Int], Date, |input| {
        input.map(|days, months| add_months(days, months, input.is_hive()))
    })
    .text_in_hive(),
    kernel("$add_months_to_time", &[Timestamp, Int], Timestamp, |input| {
        input.map(|clock: i64, months: i32| {
            add_months(day_of(clock), months, input.is_hive())
                .map(|days| i64::from(days) * DAY + clock.rem_euclid(DAY))
        })
    }),
    kernel("$add_months", &[Timestamp, Any], Timestamp, |input| {
        input.map(|clock: i64, months: i64| {
            in_range(
                calendar::add_months(day_of(clock), months)
                    .map(|days| i64::from(days) * DAY + clock.rem_euclid(DAY)),
            )
        })
    }),
    kernel("$add_time", &[Timestamp, Any], Timestamp, |input| {
        input.map(|clock, time| in_range(add_time(clock, time, &input.dialect.zone)))
    }),
    kernel("last_day", &[Date], Date, |input| input.map(last_day)).text_in_hive(),
    kernel("next_day", &[Date, Text], Date, |input| input.map(next_day)).text_in_hive(),
    kernel("months_between", &[Timestamp, Timestamp, Or(&super::Param::Boolean, "true")], Double, |input| {
        input.map(months_between)
    }),
    kernel("trunc", &[Date, Text], Date, |input| input.map(|days, unit| trunc(days, unit, input.is_hive())))
        .text_in_hive(),
    kernel("date_trunc", &[Text, Timestamp], Timestamp, |input| input.map(date_trunc)),
    kernel("make_date", &[Int, Int, Int], Date, |input| input.map(make_date)),
    rewrite("make_timestamp", &[Int, Int, Int, Int, Int, Number], |typer, mut args| {
        let time = args.split_off(3);
        typer.call("$make_timestamp", [typer.call("make_date", args)?].into_iter().chain(time).collect())
    }),
    kernel("$make_timestamp", &[Date, Int, Int, Double], Timestamp, |input| input.map(make_timestamp)),
    rewrite("timestamp_seconds", &[Number], |typer, mut args| {
        typer.cast(typer.cast(args.remove(0), &Type::Decimal(38, 6))?, &Type::Timestamp)
    }),
    kernel("timestamp_millis", &[Long], Timestamp, |input| {
        input.map(|milliseconds: i64| {
            in_range(milliseconds.checked_mul(1000).map(|instant| input.dialect.zone.clock_at(instant)))
        })
    }),
    kernel("unix_millis", &[Timestamp], Long, |input| {
        input.map(|clock| input.dialect.zone.instant_of(clock).div_euclid(1000))
    }),
    rewrite("from_utc_timestamp", &[Any, Text], |typer, args| with_timestamp(typer, "$from_utc", args)),
    rewrite("to_utc_timestamp", &[Any, Text], |typer, args| with_timestamp(typer, "$to_utc", args)),
    kernel("$from_utc", &[Timestamp, Text], Timestamp, |input| shift_zone(input, Zone::clock_at)),
    kernel("$to_utc", &[Timestamp, Text], Timestamp, |input| shift_zone(input, Zone::instant_of)),
];

fn now(typer: &Typer) -> i64 {
    typer.dialect.zone.clock_at(typer.dialect.now)
}

#[inline(always)]
fn of_days(input: &Input, part: impl Fn(i32) -> i32) -> Result<ArrayRef> {
    Ok(column::map(&input.args[0].column, part))
}

fn in_range<T>(time: Option<T>) -> Outcome<T> {
    time.ok_or_else(|| Fault::overflow("a date or time"))
}

/// In Hive the last day of a month stays the last.
fn add_months(days: i32, months: i32, is_hive: bool) -> Outcome<i32> {
    let later = in_range(calendar::add_months(days, months.into()))?;
    Ok(if is_hive && Day::of(days).is_last_of_month() { last_day(later) } else { later })
}

fn date_part(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    let [field, time] = exactly(args);
    let function = match constant_text(&field, "the part to extract")?.to_lowercase().as_str() {
        "year" | "years" | "y" | "yr" => "year",
        "quarter" | "qtr" => "quarter",
        "month" | "months" | "mon" => "month",
        "week" | "weeks" | "w" => "weekofyear",
        "day" | "days" | "d" => "day",
        "dayofweek" | "dow" => "dayofweek",
        "doy" => "dayofyear",
        "hour" | "hours" | "h" => "hour",
        "minute" | "minutes" | "min" | "m" => "minute",
        "second" if typer.is_hive() => "second",
        "second" | "seconds" | "sec" | "s" => {
            let millionth = Expr::integer(1, Type::Decimal(6, 6));
            return typer.cast(
                typer.call("*", vec![typer.call("$microseconds", vec![time])?, millionth])?,
                &Type::Decimal(8, 6),
            );
        }
        other => bail!(Usage, "extracting {other} is not supported"),
    };
    typer.call(function, vec![time])
}

/// Whole days are added on the calendar, and the rest as time that passes.
fn add_time(clock: i64, time: i64, zone: &Zone) -> Option<i64> {
    let on_the_day = clock.checked_add(time - time % DAY)?;
    Some(zone.clock_at(zone.instant_of(on_the_day).checked_add(time % DAY)?))
}

fn last_day(days: i32) -> i32 {
    let day = Day::of(days);
    days.saturating_add(day.days_in_month() - day.day)
}

fn next_day(days: i32, name: &[u8]) -> Outcome<i32> {
    let is_named = |day: &str| {
        [2, 3, day.len()].iter().any(|&length| day.as_bytes()[..length].eq_ignore_ascii_case(name))
    };
    let weekday = crate::java::WEEKDAYS.into_iter().position(is_named);
    let weekday = weekday.ok_or_else(|| Fault::BadValue(format!("{} is no day of the week", Shown(name))))?;
    in_range(days.checked_add((weekday as i32 + 6 - calendar::weekday(days)) % 7 + 1))
}

/// Whole between the same days of two months or their last days, and otherwise in months of 31 days.
fn months_between(later: i64, earlier: i64, rounds: bool) -> f64 {
    let [a, b] = [later, earlier].map(|clock| Day::of(day_of(clock)));
    let months = f64::from(12 * (a.year - b.year) + a.month - b.month);
    if a.day == b.day || (a.is_last_of_month() && b.is_last_of_month()) {
        return months;
    }
    let seconds = |day: Day, clock: i64| (i64::from(day.day) * DAY + clock.rem_euclid(DAY)) / SECOND;
    let exact = months + (seconds(a, later) - seconds(b, earlier)) as f64 / (31.0 * 86_400.0);
    if rounds { (exact * 1e8).round() / 1e8 } else { exact }
}

/// Hive knows fewer units, and only in capitals.
fn trunc(days: i32, unit: &[u8], is_hive: bool) -> Option<i32> {
    let day = Day::of(days);
    let is = |names: &[&str]| {
        names
            .iter()
            .any(|name| name.as_bytes() == unit || (!is_hive && name.as_bytes().eq_ignore_ascii_case(unit)))
    };
    let month = match () {
        () if is(&["MONTH", "MON", "MM"]) => day.month,
        () if is(&["YEAR", "YYYY", "YY"]) => 1,
        () if is(&["QUARTER"]) || (is_hive && is(&["Q"])) => (day.month - 1) / 3 * 3 + 1,
        () => return days.checked_sub(calendar::weekday(days)).filter(|_| !is_hive && is(&["WEEK"])),
    };
    calendar::days_of(day.year.into(), month.into(), 1)
}

fn date_trunc(unit: &[u8], clock: i64) -> Option<i64> {
    const UNITS: [(&str, i64); 7] = [
        ("day", DAY),
        ("dd", DAY),
        ("hour", HOUR),
        ("minute", MINUTE),
        ("second", SECOND),
        ("millisecond", 1000),
        ("microsecond", 1),
    ];
    match UNITS.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(unit)) {
        Some((_, length)) => clock.checked_sub(clock.rem_euclid(*length)),
        None => i64::from(trunc(day_of(clock), unit, false)?).checked_mul(DAY),
    }
}

fn make_date(year: i32, month: i32, day: i32) -> Outcome<i32> {
    calendar::days_of(year.into(), month.into(), day.into())
        .ok_or_else(|| Fault::BadValue(format!("{year}-{month}-{day} is no date")))
}

fn make_timestamp(days: i32, hour: i32, minute: i32, seconds: f64) -> Outcome<i64> {
    if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0.0..=60.0).contains(&seconds) {
        return Err(Fault::BadValue(format!("{hour}:{minute}:{seconds} is no time")));
    }
    Ok(i64::from(days) * DAY
        + i64::from(hour) * HOUR
        + i64::from(minute) * MINUTE
        + (seconds * 1e6).round() as i64)
}

/// Hive takes a number for a time too.
fn with_timestamp(typer: &Typer, kernel: &str, args: Vec<Expr>) -> Result<Expr> {
    let [time, zone] = exactly(args);
    typer.call(kernel, vec![typer.cast(time, &Type::Timestamp)?, zone])
}

/// Spark shifts the instant, and Hive what the clock shows.
fn shift_zone(input: &Input, shift: fn(&Zone, i64) -> i64) -> Result<ArrayRef> {
    let named = |name: &[u8]| {
        str::from_utf8(name)
            .ok()
            .and_then(Zone::named)
            .ok_or_else(|| Fault::Fatal(format!("there is no time zone {}", Shown(name))))
    };
    let zones = input.prepare(1, named)?;
    let session = if input.is_hive() { &Zone::default() } else { &input.dialect.zone };
    input.map(|clock: i64, name: &[u8]| {
        zones.with(name, |zone| Ok(session.clock_at(shift(zone, session.instant_of(clock)))))
    })
}
