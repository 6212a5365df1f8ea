//! Reads a time by a pattern.
//!
//! SimpleDateFormat forgives much: a number has any width unless another follows it, 30 February is in March, and
//! whatever comes after the pattern is passed over. DateTimeFormatter forgives none of that.

use mrjoin_values::calendar::{self, DAY, Date, HOUR, MINUTE, SECOND};
use mrjoin_values::{Dialect, Zone};

use super::date_pattern::{DatePattern, Item, MONTHS, WEEKDAYS};

#[derive(Clone, Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    weekday: Option<i64>,
    /// On a clock of 24 hours, and of 12.
    hour: Option<i64>,
    half_day_hour: i64,
    is_afternoon: bool,
    minute: i64,
    second: i64,
    microseconds: i64,
    zone: Option<Zone>,
}

#[derive(Clone)]
struct Reader<'a> {
    rest: &'a [u8],
    fields: Fields,
    is_legacy: bool,
    dialect: &'a Dialect,
}

impl DatePattern {
    /// What the session's clocks show at that time.
    pub fn read(&self, text: &[u8], dialect: &Dialect) -> Option<i64> {
        let mut reader = Reader { rest: text, fields: Fields::default(), is_legacy: self.is_legacy, dialect };
        reader.items(&self.items)?;
        let clock = if self.is_legacy {
            reader.fields.rolled_over()?
        } else {
            reader.fields.checked().filter(|_| reader.rest.is_empty())?
        };
        Some(dialect.zone.clock_at(reader.fields.zone.as_ref().unwrap_or(&dialect.zone).instant_of(clock)))
    }
}

impl Reader<'_> {
    fn items(&mut self, mut items: &[Item]) -> Option<()> {
        while let Some((&item, later)) = items.split_first() {
            items = later;
            match item {
                Item::Byte(byte) => {
                    let is_it =
                        |next: &&u8| **next == byte || (!self.is_legacy && next.eq_ignore_ascii_case(&byte));
                    self.rest.split_off_first().filter(is_it)?;
                }
                Item::Field(letter, width) => {
                    self.field(letter, width, later.first().is_some_and(|next| next.is_number()))?
                }
                Item::OptionalEnd => {}
                Item::OptionalStart => {
                    let (optional, after) = later.split_at(optional_length(later));
                    let mut attempt = self.clone();
                    if attempt.items(optional).is_some() {
                        *self = attempt;
                    }
                    items = after;
                }
            }
        }
        Some(())
    }

    fn field(&mut self, letter: u8, width: usize, is_before_number: bool) -> Option<()> {
        if self.is_legacy {
            self.rest = self.rest.trim_ascii_start();
        }
        match letter {
            b'M' if width > 2 => self.fields.month = Some(self.name(&MONTHS, width)? + 1),
            b'E' => self.fields.weekday = Some(self.name(&WEEKDAYS, width)?),
            b'a' => self.fields.is_afternoon = self.name(&["AM", "PM"], 4)? == 1,
            b'X' | b'x' | b'Z' | b'z' => {
                let length = self
                    .rest
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-:/_".contains(byte))
                    .count();
                self.fields.zone = Some(Zone::named(str::from_utf8(self.rest.split_off(..length)?).ok()?)?);
            }
            _ => {
                let (number, digits) = self.number(letter, width, is_before_number)?;
                self.set(letter, width, number, digits)?;
            }
        }
        Some(())
    }

    /// Its index.
    fn name(&mut self, names: &[&str], width: usize) -> Option<i64> {
        let whole =
            names.iter().map(|name| name.as_bytes()).enumerate().filter(|_| self.is_legacy || width >= 4);
        let short = names
            .iter()
            .filter_map(|name| name.as_bytes().get(..3))
            .enumerate()
            .filter(|_| self.is_legacy || width < 4);
        let is_next = |(_, name): &(usize, &[u8])| {
            self.rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name))
        };
        let (index, name) = whole.chain(short).find(is_next)?;
        self.rest = &self.rest[name.len()..];
        Some(index as i64)
    }

    /// With the number of its digits.
    fn number(&mut self, letter: u8, width: usize, is_before_number: bool) -> Option<(i64, usize)> {
        let (least, most) = match letter {
            _ if self.is_legacy => (1, if is_before_number { width } else { 18 }),
            b'S' => (1, width),
            b'D' => (width, 3),
            b'y' if width == 1 => (1, 6),
            _ => (width, width.max(2)),
        };
        let digits = self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        if digits < least || (self.is_legacy && is_before_number && self.rest.len() < width) {
            return None;
        }
        Some((
            self.rest
                .split_off(..digits)?
                .iter()
                .fold(0, |number, digit| 10 * number + i64::from(digit - b'0')),
            digits,
        ))
    }

    fn set(&mut self, letter: u8, width: usize, number: i64, digits: usize) -> Option<()> {
        let fields = &mut self.fields;
        let within =
            |least: i64, most: i64| (self.is_legacy || (least..=most).contains(&number)).then_some(number);
        match letter {
            b'y' if width <= 2 && digits == 2 && self.is_legacy => {
                // The century that ends twenty years from now.
                let first = i64::from(Date::of(calendar::day_of(self.dialect.now)).year) - 80;
                fields.year = Some(first + (number - first).rem_euclid(100));
            }
            b'y' => fields.year = Some(if width == 2 && !self.is_legacy { 2000 + number } else { number }),
            b'M' => fields.month = Some(number),
            b'd' => fields.day = Some(number),
            b'D' => fields.day_of_year = Some(number),
            b'H' => fields.hour = Some(within(0, 23)?),
            b'k' => fields.hour = Some(if number == 24 { 0 } else { within(1, 23)? }),
            b'K' => fields.half_day_hour = within(0, 11)?,
            b'h' => fields.half_day_hour = if number == 12 { 0 } else { within(1, 11)? },
            b'm' => fields.minute = within(0, 59)?,
            b's' => fields.second = within(0, 59)?,
            b'S' if self.is_legacy => fields.microseconds = number.checked_mul(1000)?,
            b'S' => fields.microseconds = number * 10i64.pow(9 - digits as u32) / 1000,
            _ => unreachable!("the pattern was checked"),
        }
        Some(())
    }
}

/// The items up to the `]` that belongs to a `[`.
fn optional_length(items: &[Item]) -> usize {
    let mut depth = 0;
    let is_inside = |item: &&Item| {
        depth += i32::from(**item == Item::OptionalStart) - i32::from(**item == Item::OptionalEnd);
        depth >= 0
    };
    items.iter().take_while(is_inside).count()
}

impl Fields {
    fn at_day(&self, days: i64) -> Option<i64> {
        let hour = self.hour.unwrap_or(self.half_day_hour + if self.is_afternoon { 12 } else { 0 });
        let parts = [(days, DAY), (hour, HOUR), (self.minute, MINUTE), (self.second, SECOND)];
        parts
            .into_iter()
            .try_fold(self.microseconds, |clock, (count, unit)| clock.checked_add(count.checked_mul(unit)?))
    }

    fn rolled_over(&self) -> Option<i64> {
        let first = calendar::add_months(
            calendar::days_of(self.year.unwrap_or(1970), 1, 1)?,
            self.month.unwrap_or(1) - 1,
        )?;
        self.at_day(i64::from(first) + self.day.or(self.day_of_year).unwrap_or(1) - 1)
    }

    fn checked(&self) -> Option<i64> {
        let year = self.year.unwrap_or(1970);
        let days = match self.day_of_year {
            Some(day) => Some(calendar::days_of(year, 1, 1)? + day as i32 - 1)
                .filter(|&days| i64::from(Date::of(days).year) == year)?,
            None => calendar::days_of(year, self.month.unwrap_or(1), self.day.unwrap_or(1))?,
        };
        let is_that_weekday =
            self.weekday.is_none_or(|weekday| weekday == i64::from(calendar::weekday(days)));
        self.at_day(days.into()).filter(|_| is_that_weekday)
    }
}
