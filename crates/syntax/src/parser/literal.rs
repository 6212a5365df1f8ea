//! Numbers and intervals.

use mrjoin_core::error::{Result, error};
use mrjoin_values::calendar::{DAY, HOUR, MINUTE, SECOND};
use mrjoin_values::{Engine, Interval, Scalar, Type, parse};

use super::Parser;
use crate::Place;
use crate::ast::{Expr, ExprKind};
use crate::lexer::Kind;

/// Each with what it counts, and how many months or microseconds it is.
const UNITS: [(&str, Interval, i64); 9] = [
    ("year", Interval::Months, 12),
    ("month", Interval::Months, 1),
    ("week", Interval::Days, 7 * DAY),
    ("day", Interval::Days, DAY),
    ("hour", Interval::Time, HOUR),
    ("minute", Interval::Time, MINUTE),
    ("second", Interval::Time, SECOND),
    ("millisecond", Interval::Time, 1000),
    ("microsecond", Interval::Time, 1),
];

type Unit = (Interval, i64);

fn unit_named(word: &str) -> Option<Unit> {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    UNITS
        .iter()
        .find(|(name, ..)| name.eq_ignore_ascii_case(singular))
        .map(|&(_, counted, size)| (counted, size))
}

/// `digits` may have a minus before them.
pub(super) fn number(digits: &str, suffix: &str, engine: Engine) -> Result<(Scalar, Type)> {
    let too_large = || error!(Usage, "{digits}{suffix} does not fit its type");
    let whole = digits.parse::<i128>().ok();
    let integer = |ty: Type| {
        let (least, most) = ty.range()?;
        Some((Scalar::Integer(whole.filter(|whole| (least..=most).contains(whole))?), ty))
    };
    let value = match suffix {
        "y" => integer(Type::TinyInt),
        "s" => integer(Type::SmallInt),
        "l" => integer(Type::BigInt),
        "f" => digits.parse::<f32>().ok().map(|value| (Scalar::double(value.into()), Type::Float)),
        "bd" => decimal(digits, engine),
        _ if suffix == "d" || digits.contains(['e', 'E']) => digits
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
            .map(|value| (Scalar::double(value), Type::Double)),
        _ => integer(Type::Int).or_else(|| integer(Type::BigInt)).or_else(|| decimal(digits, engine)),
    };
    value.ok_or_else(too_large)
}

/// Hive drops the zeros at the end of the fraction.
fn decimal(digits: &str, engine: Engine) -> Option<(Scalar, Type)> {
    let (number, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let fraction = number.split_once('.').map_or("", |(_, fraction)| fraction);
    let fraction = if engine == Engine::Spark { fraction } else { fraction.trim_end_matches('0') };
    let scale =
        u8::try_from((fraction.len() as i32 - i32::from(exponent.parse::<i16>().ok()?)).max(0)).ok()?;
    let value = parse::decimal(digits.as_bytes(), Some(scale).filter(|&scale| scale <= 38)?.into(), true)?;
    let precision = (value.unsigned_abs().max(1).ilog10() as u8 + 1).max(scale);
    (precision <= 38).then_some((Scalar::Integer(value), Type::Decimal(precision, scale)))
}

/// So many of a unit, which for seconds may have a fraction.
fn amount(digits: &str, (counted, size): Unit) -> Option<i128> {
    let millionths = parse::decimal(digits.trim().as_bytes(), 6, true)?;
    let is_whole = millionths % 1_000_000 == 0 || (counted, size) == (Interval::Time, SECOND);
    Some(millionths.checked_mul(size.into()).filter(|_| is_whole)? / 1_000_000)
}

impl Parser<'_> {
    fn unit_at(&self, ahead: usize) -> Option<Unit> {
        match &self.peek_at(ahead).kind {
            Kind::Word(word) => unit_named(word),
            _ => None,
        }
    }

    /// Whether the word `interval` is next, and is no column's name.
    pub(super) fn sees_interval(&self) -> bool {
        self.sees("interval")
            && match self.peek_at(1).kind {
                Kind::Text(_) | Kind::Number(..) | Kind::Symbol("(") => true,
                Kind::Symbol("-" | "+") => self.unit_at(3).is_some(),
                Kind::Word(_) => self.unit_at(2).is_some(),
                _ => false,
            }
    }

    /// `INTERVAL 1 MONTH 2 DAYS` gives two parts, which are added in turn.
    pub(super) fn interval(&mut self) -> Result<Vec<Expr>> {
        let position = self.advance().position;
        let mut parts = Vec::new();
        if self.sees_string() && self.unit_at(1).is_none() {
            let text = self.string()?;
            let words: Vec<_> = text.split_whitespace().collect();
            for pair in words.chunks(2) {
                parts.push(
                    pair.get(1)
                        .and_then(|word| unit_named(word))
                        .and_then(|unit| Some((unit.0, amount(pair[0], unit)?))),
                );
            }
        } else if !self.sees_interval_amount() {
            let count = self.primary()?;
            let (counted, size) = self.unit()?;
            let one = Expr::literal(Scalar::Integer(size.into()), Type::Interval(counted), position);
            return Ok(vec![Expr::call("*", vec![one, count], position)]);
        }
        while self.sees_interval_amount() {
            parts.push(self.interval_part()?);
        }
        let parts = parts.into_iter().collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty());
        let literal = |(counted, amount): (Interval, i128)| {
            let amount = i64::try_from(amount).ok()?;
            Some(Expr {
                kind: ExprKind::Literal(Scalar::Integer(amount.into()), Type::Interval(counted)),
                position,
            })
        };
        let literals = parts.and_then(|parts| parts.into_iter().map(literal).collect());
        literals
            .ok_or_else(|| error!(Usage, "this is no interval; write one as INTERVAL '3' DAY"))
            .place(position)
    }

    fn sees_interval_amount(&self) -> bool {
        let sign = usize::from(self.sees("-") || self.sees("+"));
        matches!(self.peek_at(sign).kind, Kind::Text(_) | Kind::Number(..))
            && self.unit_at(sign + 1).is_some()
    }

    fn unit(&mut self) -> Result<Unit> {
        let unit = self.unit_at(0).ok_or_else(|| self.expected("a unit such as DAY"))?;
        self.next += 1;
        Ok(unit)
    }

    fn interval_part(&mut self) -> Result<Option<(Interval, i128)>> {
        let sign = if self.accept_any(&["-", "+"]) == Some("-") { -1 } else { 1 };
        let (Kind::Text(digits) | Kind::Number(digits, _)) = self.advance().kind else { return Ok(None) };
        let first = self.unit()?;
        let Some(last) = self.after("to", Self::unit)? else {
            return Ok(amount(&digits, first).map(|amount| (first.0, sign * amount)));
        };
        // Such as '1-6' YEAR TO MONTH, or '2 12:30' DAY TO MINUTE.
        let (sign, unsigned) =
            digits.strip_prefix('-').map_or((sign, digits.as_str()), |unsigned| (-sign, unsigned));
        let units = UNITS.iter().map(|&(_, counted, size)| (counted, size)).skip_while(|&unit| unit != first);
        let fields: Vec<_> = unsigned.split(['-', ' ', ':']).zip(units).collect();
        let total = fields.iter().map(|&(digits, unit)| amount(digits, unit)).sum::<Option<i128>>();
        Ok(total
            .filter(|_| fields.last().is_some_and(|&(_, unit)| unit == last))
            .map(|total| (last.0, sign * total)))
    }
}
