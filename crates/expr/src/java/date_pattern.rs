//! Patterns such as `yyyy-MM-dd`.

use mrjoin_core::text::Shown;
use mrjoin_values::{Dialect, Engine};

use crate::failure::{Fault, Outcome};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

pub struct DatePattern {
    pub(super) items: Vec<Item>,
    /// Whether it is one of SimpleDateFormat's, and not of DateTimeFormatter's.
    pub(super) is_legacy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    Byte(u8),
    /// A letter, and how often it is repeated.
    Field(u8, usize),
    /// `[` and `]`, between which a text may lack everything.
    OptionalStart,
    OptionalEnd,
}

impl Item {
    pub(super) fn is_number(self) -> bool {
        matches!(self, Item::Field(letter, width) if !(b"GEaXxZz".contains(&letter) || (letter == b'M' && width > 2)))
    }
}

impl DatePattern {
    /// One by which text can be read.
    pub fn for_reading(java: &[u8], dialect: &Dialect) -> Outcome<DatePattern> {
        let pattern = DatePattern::new(java, dialect)?;
        match pattern
            .items
            .iter()
            .find(|item| matches!(item, Item::Field(letter, _) if b"GYQwWFu".contains(letter)))
        {
            Some(&Item::Field(letter, _)) => Err(Fault::Fatal(format!(
                "{} in the pattern {} is not supported for reading",
                char::from(letter),
                Shown(java)
            ))),
            _ => Ok(pattern),
        }
    }

    pub fn new(java: &[u8], dialect: &Dialect) -> Outcome<DatePattern> {
        let is_legacy = dialect.has_legacy_dates;
        let refused =
            |cause: String| Fault::Fatal(format!("{cause} in the pattern {} is not supported", Shown(java)));
        let (mut items, mut bytes, mut is_quoted) = (Vec::new(), java.iter().copied().peekable(), false);
        while let Some(byte) = bytes.next() {
            match byte {
                b'\'' if bytes.next_if_eq(&b'\'').is_some() => items.push(Item::Byte(byte)),
                b'\'' => is_quoted = !is_quoted,
                _ if is_quoted => items.push(Item::Byte(byte)),
                b'[' if !is_legacy => items.push(Item::OptionalStart),
                b']' if !is_legacy => items.push(Item::OptionalEnd),
                _ if byte.is_ascii_alphabetic() => {
                    let width = 1 + std::iter::from_fn(|| bytes.next_if_eq(&byte)).count();
                    let letter = match byte {
                        b'u' if !is_legacy && dialect.engine != Engine::Spark => b'y',
                        b'L' => b'M',
                        b'q' => b'Q',
                        other => other,
                    };
                    if !b"GyYQMwWDdFEuaHkKhmsSXxZz".contains(&letter)
                        || (width > 4 && letter != b'S' && !is_legacy)
                        || width > 9
                    {
                        return Err(refused(char::from(byte).to_string().repeat(width)));
                    }
                    items.push(Item::Field(letter, width));
                }
                _ => items.push(Item::Byte(byte)),
            }
        }
        if is_quoted {
            Err(refused("a quote without its end".into()))
        } else {
            Ok(DatePattern { items, is_legacy })
        }
    }
}
