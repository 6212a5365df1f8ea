//! Writes a time by a pattern, in the English of the United States.

use mrjoin_values::calendar::{self, DAY, Date, HOUR, MINUTE, SECOND};
use mrjoin_values::{Zone, format};

use super::date_pattern::{DatePattern, Item, MONTHS, WEEKDAYS};

impl DatePattern {
    pub fn write(&self, clock: i64, zone: &Zone, out: &mut Vec<u8>) {
        let days = calendar::day_of(clock);
        let (date, time) = (Date::of(days), clock.rem_euclid(DAY));
        let name = |name: &'static str, width: usize| if width >= 4 { name } else { &name[..3] };
        for &item in &self.items {
            match item {
                Item::Byte(byte) => out.push(byte),
                Item::OptionalStart | Item::OptionalEnd => {}
                Item::Field(b'G', _) => out.extend(if date.year > 0 { b"AD" } else { b"BC" }),
                Item::Field(b'M', width @ 3..) => {
                    out.extend(name(MONTHS[date.month as usize - 1], width).bytes())
                }
                Item::Field(b'E', width) => {
                    out.extend(name(WEEKDAYS[calendar::weekday(days) as usize], width).bytes())
                }
                Item::Field(b'Q', 3..) => out.extend([b'Q', b'1' + (date.month as u8 - 1) / 3]),
                Item::Field(b'a', _) => out.extend(if time < 12 * HOUR { b"AM" } else { b"PM" }),
                Item::Field(b'z', _) => out.extend(zone.abbreviation_at(zone.instant_of(clock)).bytes()),
                Item::Field(letter @ (b'X' | b'x' | b'Z'), width) => {
                    write_offset(clock - zone.instant_of(clock), letter, width, out)
                }
                Item::Field(b'S', width) if !self.is_legacy => {
                    format::padded((time % SECOND * 1000) as u64 / 10u64.pow(9 - width as u32), width, out)
                }
                Item::Field(letter, width) => {
                    let number = number(letter, days, date, time);
                    let is_short_year = matches!(letter, b'y' | b'Y') && width == 2;
                    format::padded(
                        if is_short_year { number.rem_euclid(100) } else { number.abs() } as u64,
                        width,
                        out,
                    );
                }
            }
        }
    }
}

fn number(letter: u8, days: i32, date: Date, time: i64) -> i64 {
    // These weeks start on Sunday, and belong to the year of their Saturday.
    let since_sunday = || (calendar::weekday(days) + 1) % 7;
    let saturday = || days.saturating_add(6 - since_sunday());
    let of_date = match letter {
        b'H' => return time / HOUR,
        b'k' => return (time / HOUR + 23) % 24 + 1,
        b'K' => return time / HOUR % 12,
        b'h' => return (time / HOUR + 11) % 12 + 1,
        b'm' => return time % HOUR / MINUTE,
        b's' => return time % MINUTE / SECOND,
        b'S' => return time % SECOND / 1000,
        b'y' => date.year,
        b'Y' => Date::of(saturday()).year,
        b'Q' => (date.month + 2) / 3,
        b'M' => date.month,
        b'w' => (calendar::day_of_year(saturday()) + 6) / 7,
        b'W' => (date.day + 12 - since_sunday()) / 7,
        b'D' => calendar::day_of_year(days),
        b'F' => (date.day + 6) / 7,
        b'u' => calendar::weekday(days) + 1,
        _ => date.day,
    };
    of_date.into()
}

fn write_offset(offset: i64, letter: u8, width: usize, out: &mut Vec<u8>) {
    if letter == b'X' && offset == 0 {
        return out.push(b'Z');
    }
    let minutes = (offset.abs() / MINUTE) as u64;
    out.push(if offset < 0 { b'-' } else { b'+' });
    format::padded(minutes / 60, 2, out);
    if letter != b'Z' && width == 3 {
        out.push(b':');
    }
    if letter == b'Z' || width > 1 || !minutes.is_multiple_of(60) {
        format::padded(minutes % 60, 2, out);
    }
}
