//! What a column of text would be, going by a sample, if a query computed with it.

use datafusion::arrow::datatypes::DataType;
use mrjoin_core::input::looks::is_marker;
use mrjoin_core::text::Text;

use crate::values::decimal::{MOST_DIGITS, bounded};
use crate::values::{TIMESTAMP, Zone, parse};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Latent {
    #[default]
    Text,
    Typed(DataType),
    /// Numbers or dates, but for this value.
    Blocked(Text),
}

#[derive(Clone, Copy, PartialEq)]
enum Seen {
    /// The digits before and after the point.
    Exact(usize, usize),
    Float,
    Date,
    Timestamp,
}

impl Seen {
    fn of(value: &[u8]) -> Option<Seen> {
        let digits = value.strip_prefix(b"-").unwrap_or(value);
        let (whole, fraction) = digits.split_at(memchr::memchr(b'.', digits).unwrap_or(digits.len()));
        let places = fraction.get(1..).unwrap_or_default();
        match value {
            _ if parse::iso_date(value).is_some() => Some(Seen::Date),
            _ if value
                .get(..10)
                .and_then(parse::iso_date)
                .and(parse::timestamp(value, Zone::default()))
                .is_some() =>
            {
                Some(Seen::Timestamp)
            }
            _ if parse::is_code(value) || !digits.last()?.is_ascii_digit() => None,
            _ if whole.iter().chain(places).all(u8::is_ascii_digit) => {
                Some(Seen::Exact(whole.len(), places.len()))
            }
            _ if digits[0].is_ascii_digit() && parse::float::<f64>(value).is_some() => Some(Seen::Float),
            _ => None,
        }
    }

    fn with(self, other: Seen) -> Option<Seen> {
        use Seen::*;
        match (self, other) {
            (Exact(whole, places), Exact(more, further)) => Some(Exact(whole.max(more), places.max(further))),
            (Exact(..) | Float, Exact(..) | Float) => Some(Float),
            (Date, Date) => Some(Date),
            (Date | Timestamp, Date | Timestamp) => Some(Timestamp),
            _ => None,
        }
    }
}

/// A number with spaces, a plus or separators, or a date with slashes, which would be in a wrong order as text.
fn is_dressed_up(value: &[u8]) -> bool {
    let bare: Vec<_> = value.trim_ascii().iter().copied().filter(|byte| !b"+,".contains(byte)).collect();
    let parts: Vec<_> = value
        .split(|&byte| byte == b'/')
        .map(|part| part.iter().all(u8::is_ascii_digit).then_some(part.len()))
        .collect();
    (bare != value && Seen::of(&bare).is_some()) || matches!(parts[..], [Some(1 | 2), Some(1 | 2), Some(4)])
}

impl Latent {
    pub fn of<'a>(values: impl Iterator<Item = &'a [u8]>) -> Latent {
        let (mut all, mut typed, mut words, mut word, mut dressed_up) = (None, 0, 0, None, None);
        for value in values.filter(|value| !value.is_empty()) {
            match Seen::of(value).map(|seen| all.map_or(Some(seen), |all: Seen| all.with(seen))) {
                Some(Some(seen)) => (all, typed) = (Some(seen), typed + 1),
                None if is_dressed_up(value) => dressed_up = dressed_up.or(Some(value)),
                None if (*word.get_or_insert(value) == value || is_marker(value))
                    && !value.iter().any(u8::is_ascii_digit) =>
                {
                    words += 1
                }
                _ => return Latent::Text,
            }
        }
        match (all, word) {
            (_, word) if word.is_none_or(is_marker) && dressed_up.is_some() => {
                Latent::Blocked(dressed_up.unwrap_or_default().into())
            }
            (None, _) => Latent::Text,
            (_, Some(word)) if is_marker(word) || typed >= 3 * words => Latent::Blocked(word.into()),
            (_, Some(_)) => Latent::Text,
            (Some(Seen::Exact(..=18, 0)), _) => Latent::Typed(DataType::Int64),
            // There is room for larger values than the sample's.
            (Some(Seen::Exact(whole, places)), _) if whole + places <= MOST_DIGITS as usize => {
                Latent::Typed(bounded((whole + 6).max(16) as i32 + places as i32, places as i32))
            }
            (Some(Seen::Exact(..)), _) => Latent::Text,
            (Some(Seen::Float), _) => Latent::Typed(DataType::Float64),
            (Some(Seen::Date), _) => Latent::Typed(DataType::Date32),
            (Some(Seen::Timestamp), _) => Latent::Typed(TIMESTAMP),
        }
    }
}
