//! What a column of undeclared text would be, going by a sample, if a query computed with it.

use arrow::array::{ArrayRef, AsArray};
use mrjoin_core::input::looks::is_marker;
use mrjoin_core::text::Text;
use mrjoin_values::decimal::{MOST_DIGITS, bounded};
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Type, Zone};

/// A double tells all numbers of this many digits apart.
const DIGITS_OF_A_DOUBLE: usize = 15;

/// What the values of a sample have in common. Samples of several columns add up, as under a UNION.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    shape: Option<Shape>,
    typed: usize,
    /// Whether a number has a leading zero.
    pub has_codes: bool,
    words: usize,
    /// The first of them.
    word: Option<Text>,
    /// A number or date in a spelling that only a CAST or a function can read.
    dressed_up: Option<Text>,
    is_plain_text: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Latent {
    /// The sample has no value.
    Unknown,
    Text,
    Typed(Type),
    /// Numbers or dates, but for this value.
    Blocked(Text),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// The most digits before and after the point, and whether any value has an exponent.
    Number {
        whole: usize,
        places: usize,
        has_exponent: bool,
    },
    Date,
    Timestamp,
}

impl Shape {
    fn of(value: &[u8]) -> Option<Shape> {
        if value.get(..10).and_then(parse::iso_date).is_some() {
            let is_timestamp = || parse::timestamp(value, Grammar::Exact, &Zone::default()).is_some();
            return if value.len() == 10 {
                Some(Shape::Date)
            } else {
                is_timestamp().then_some(Shape::Timestamp)
            };
        }
        let unsigned = value.strip_prefix(b"-").unwrap_or(value);
        let (digits, exponent) =
            unsigned.split_at(memchr::memchr2(b'e', b'E', unsigned).unwrap_or(unsigned.len()));
        let (whole, fraction) = digits.split_at(memchr::memchr(b'.', digits).unwrap_or(digits.len()));
        let places = fraction.get(1..).unwrap_or_default();
        let has_exponent = !exponent.is_empty();
        let is_number = whole.len() + places.len() > 0
            && whole.iter().chain(places).all(u8::is_ascii_digit)
            && (!has_exponent || (value.last()?.is_ascii_digit() && parse::double::<f64>(value).is_some()));
        is_number.then_some(Shape::Number { whole: whole.len(), places: places.len(), has_exponent })
    }

    fn with(self, other: Shape) -> Option<Shape> {
        match (self, other) {
            (
                Shape::Number { whole, places, has_exponent },
                Shape::Number { whole: more, places: further, has_exponent: too },
            ) => Some(Shape::Number {
                whole: whole.max(more),
                places: places.max(further),
                has_exponent: has_exponent || too,
            }),
            (Shape::Number { .. }, _) | (_, Shape::Number { .. }) => None,
            _ => Some(if self == other { self } else { Shape::Timestamp }),
        }
    }

    fn ty(self) -> Option<Type> {
        match self {
            Shape::Date => Some(Type::Date),
            Shape::Timestamp => Some(Type::Timestamp),
            Shape::Number { whole: ..=DIGITS_OF_A_DOUBLE, has_exponent: true, .. } => Some(Type::Double),
            Shape::Number { whole: ..=18, places: 0, has_exponent: false } => Some(Type::BigInt),
            // There is room for larger values than the sample's.
            Shape::Number { whole, places, .. } => (whole + places <= MOST_DIGITS as usize)
                .then(|| bounded((whole + 6).max(16) as i32 + places as i32, places as i32)),
        }
    }
}

/// Such as `$9.50`, `1,200`, `9,5`, `12%`, `(30)`, `1/5/2026` or `31.01.2026`, whose order as text is wrong.
fn is_dressed_up(value: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(value) else { return false };
    let is_ornament = |c: char| c.is_whitespace() || "+-$€£¥₹%()".contains(c);
    let bare = text.trim_matches(is_ornament);
    let lengths = |text: &str, separators: &[char]| -> Option<Vec<usize>> {
        text.split(separators)
            .map(|part| part.bytes().all(|byte| byte.is_ascii_digit()).then_some(part.len()))
            .collect()
    };
    let is_number = match lengths(bare, &[',', '.', '\'', ' ', '\u{a0}', '\u{202f}']).as_deref() {
        Some([(1..)]) => true,
        Some([_, (1..)]) => {
            !bare.contains([' ', '\'']) || bare.len() - bare.rfind([' ', '\'']).unwrap_or(0) == 4
        }
        Some([1..=3, groups @ .., (1..)]) => {
            groups.iter().all(|&digits| digits == 3) && bare.matches('.').count() < 3
        }
        _ => false,
    };
    let day = text.split([' ', 'T']).next().unwrap_or(text);
    let is_date = match lengths(day, &['/', '.', '-']).as_deref() {
        Some([1 | 2, 1 | 2, 4] | [4, 1, 1 | 2] | [4, 2, 1]) => true,
        Some([1 | 2, 1 | 2, 2]) => day.contains('/'),
        _ => false,
    };
    is_number || is_date
}

impl Sample {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Sample {
        let mut sample = Sample::default();
        for value in values.into_iter().filter(|value| !value.is_empty()) {
            sample.add(&Sample::of_one(value));
            if sample.is_plain_text {
                break;
            }
        }
        sample
    }

    pub fn of_column(texts: &ArrayRef) -> Sample {
        Sample::of(texts.as_binary_view().iter().flatten())
    }

    /// How many it has, or any large number once it is plainly text.
    pub fn values(&self) -> usize {
        if self.is_plain_text || self.dressed_up.is_some() { usize::MAX } else { self.typed + self.words }
    }

    pub fn plain_text() -> Sample {
        Sample { is_plain_text: true, ..Sample::default() }
    }

    fn of_one(value: &[u8]) -> Sample {
        match Shape::of(value) {
            Some(shape) => Sample {
                shape: Some(shape),
                typed: 1,
                has_codes: parse::is_code(value) && matches!(shape, Shape::Number { .. }),
                ..Sample::default()
            },
            None if is_dressed_up(value) => Sample { dressed_up: Some(value.into()), ..Sample::default() },
            None if value.iter().any(u8::is_ascii_digit) => Sample::plain_text(),
            None => Sample { words: 1, word: Some(value.into()), ..Sample::default() },
        }
    }

    pub fn add(&mut self, other: &Sample) {
        let shape = self.shape.zip(other.shape).map(|(ours, theirs)| ours.with(theirs));
        // One word may stand for a missing value, and so may the usual markers. Two others are text.
        let words = self.word.as_ref().zip(other.word.as_ref());
        let has_several_words = words.is_some_and(|(ours, theirs)| ours != theirs && !is_marker(theirs));
        self.is_plain_text |= other.is_plain_text || shape == Some(None) || has_several_words;
        self.shape = shape.flatten().or(self.shape).or(other.shape);
        self.typed += other.typed;
        self.words += other.words;
        self.has_codes |= other.has_codes;
        self.word = self.word.take().or_else(|| other.word.clone());
        self.dressed_up = self.dressed_up.take().or_else(|| other.dressed_up.clone());
    }

    pub fn latent(&self) -> Latent {
        match (self.shape, &self.word, &self.dressed_up) {
            _ if self.is_plain_text => Latent::Text,
            (_, word, Some(value)) if word.as_ref().is_none_or(|word| is_marker(word)) => {
                Latent::Blocked(value.clone())
            }
            (None, None, _) => Latent::Unknown,
            (Some(_), Some(word), _) if is_marker(word) || self.typed >= 3 * self.words => {
                Latent::Blocked(word.clone())
            }
            (_, Some(_), _) => Latent::Text,
            (Some(shape), None, _) => shape.ty().map_or(Latent::Text, Latent::Typed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn latent(values: &str) -> Latent {
        Sample::of(values.split('|').map(str::as_bytes)).latent()
    }

    #[test]
    fn a_column_has_the_type_of_all_its_values() {
        assert_eq!(latent("9|100|05|5."), Latent::Typed(Type::BigInt));
        assert_eq!(latent("1.1|1.10|2"), Latent::Typed(Type::Decimal(18, 2)));
        assert_eq!(latent("1.5e3|2"), Latent::Typed(Type::Double));
        assert_eq!(latent("9007199254740993|12e3"), Latent::Typed(Type::Decimal(22, 0)));
        assert_eq!(latent("2026-01-01|2026-01-01 10:00:00"), Latent::Typed(Type::Timestamp));
        assert_eq!(latent("|"), Latent::Unknown);
        for text in
            ["7|A7", "Oslo|Lund", "1|2026-01-01", "10.0.0.1|192.168.100.200", "1.2.3|1.10.2", "2026/01/31"]
        {
            assert_eq!(latent(text), Latent::Text, "{text}");
        }
    }

    #[test]
    fn other_spellings_are_not_taken_for_text() {
        for value in [
            "$9.50",
            "9,5",
            "1,200.50",
            "1 200",
            "12%",
            "(30)",
            " 7",
            "31.01.2026",
            "1/5/26",
            "2026-1-5",
            "NA",
        ] {
            assert_eq!(latent(&format!("1|{value}")), Latent::Blocked(value.as_bytes().into()));
        }
    }
}
