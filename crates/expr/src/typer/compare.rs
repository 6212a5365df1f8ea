//! Comparisons, IN and BETWEEN.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::calendar::DAY;
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Scalar, Type, chars, decimal};

use super::Typer;
use crate::expr::{Comparison, Expr, Op};
use crate::latent::{Latent, Sample};

impl Typer<'_> {
    pub fn compare(&self, left: Expr, comparison: Comparison, right: Expr) -> Result<Expr> {
        let (left, right) = self.comparable(left, right, comparison.is_ordering())?;
        Ok(self.build(Op::Compare(comparison), vec![left, right], Type::Boolean))
    }

    /// The two in one type.
    pub fn comparable(&self, left: Expr, right: Expr, needs_order: bool) -> Result<(Expr, Expr)> {
        let is_typed = |side: &Expr| side.ty().is_number() || side.ty().is_temporal();
        let (left, right) = if is_typed(&left) || is_typed(&right) {
            (self.computed_with(left)?, self.computed_with(right)?)
        } else if (needs_order && !self.are_ordered_as_text(&left, &right)) || self.are_times(&left, &right) {
            (self.ordered(left.clone(), &right)?, self.ordered(right, &left)?)
        } else {
            (left, right)
        };
        let right = self.constant_like(right, left.ty());
        let left = self.constant_like(left, right.ty());
        let mut both = self.unify_to_compare(vec![left, right])?;
        if both[0].ty().contains(&|ty| matches!(ty, Type::Map(..))) {
            bail!(Usage, "maps cannot be compared");
        }
        Ok((both.remove(0), both.remove(0)))
    }

    /// Undeclared text as what it stands for, and a constant that is compared with such text likewise.
    fn ordered(&self, side: Expr, other: &Expr) -> Result<Expr> {
        match side.as_literal().map(|value| Sample::of(value.as_bytes()).latent()) {
            Some(Latent::Typed(ty)) if self.latent(other).is_some() => self.cast(side, &ty),
            _ => self.computed_with(side),
        }
    }

    /// Undeclared text is compared as numbers or dates only if both sides are of one of those kinds.
    fn are_ordered_as_text(&self, left: &Expr, right: &Expr) -> bool {
        let latent = |side: &Expr| match side.as_literal() {
            Some(value) => Sample::of(value.as_bytes()).latent(),
            None => self.latent(side).unwrap_or(Latent::Text),
        };
        // As in `zip >= '021'`, a code and a constant in quotes are both text.
        let is_a_code_beside_text = |code, text: &Expr| text.as_literal().is_some() && self.has_codes(code);
        match (latent(left), latent(right)) {
            _ if is_a_code_beside_text(left, right) || is_a_code_beside_text(right, left) => true,
            (Latent::Text, _) | (_, Latent::Text) => true,
            (Latent::Typed(left), Latent::Typed(right)) => left.is_number() != right.is_number(),
            _ => false,
        }
    }

    /// A time has several spellings, so undeclared ones equal a constant by their value.
    fn are_times(&self, left: &Expr, right: &Expr) -> bool {
        let is_a_time = |constant: &Expr| {
            let latent = constant.as_literal().map(|value| Sample::of(value.as_bytes()).latent());
            matches!(latent, Some(Latent::Typed(ty)) if ty.is_temporal())
        };
        let are =
            |text, constant| is_a_time(constant) && self.latent(text) == Some(Latent::Typed(Type::Timestamp));
        are(left, right) || are(right, left)
    }

    /// A constant in the other side's type, if it has the same value there. The column then needs no conversion,
    /// and its statistics can be used.
    fn constant_like(&self, constant: Expr, other: &Type) -> Expr {
        let Expr::Literal(value, ty) = &constant else { return constant };
        let same = match (value, other) {
            (Scalar::Bytes(text), Type::Char(length)) if ty.is_text() => {
                let text = chars::without_padding(text);
                (chars::count(text) <= *length as usize).then(|| Scalar::bytes(chars::fitted(text, other)))
            }
            (Scalar::Bytes(_), Type::Varchar(_)) if *ty == Type::String => Some(value.clone()),
            (Scalar::Bytes(text), _) if ty.is_text() && other.is_integer() => {
                parse::integer(text, Grammar::Ansi).and_then(|value| exactly(value.into(), 0, other))
            }
            (&Scalar::Integer(value), _) if ty.range().is_some() => {
                exactly(value, decimal::scale_of(ty), other)
            }
            (&Scalar::Integer(clock), Type::Date)
                if *ty == Type::Timestamp && clock % i128::from(DAY) == 0 =>
            {
                Some(Scalar::Integer(clock / i128::from(DAY)))
            }
            _ => None,
        };
        same.map_or(constant, |value| Expr::Literal(value, other.clone()))
    }

    pub fn between(&self, operand: Expr, low: Expr, high: Expr) -> Result<Expr> {
        self.sharing(operand, |operand| {
            let above = self.compare(operand.clone(), Comparison::GreaterOrEqual, low)?;
            self.logic(Op::And, vec![above, self.compare(operand.clone(), Comparison::LessOrEqual, high)?])
        })
    }

    pub fn in_list(&self, operand: Expr, list: Vec<Expr>) -> Result<Expr> {
        // Without ANSI mode, Spark compares as text if any of them is text.
        let types = || list.iter().chain([&operand]).map(Expr::ty);
        if !self.dialect.is_ansi
            && !self.is_hive()
            && types().any(Type::is_text)
            && types().any(Type::is_number)
        {
            let texts =
                list.into_iter().map(|value| self.cast(value, &Type::String)).collect::<Result<_>>()?;
            return self.in_list(self.cast(operand, &Type::String)?, texts);
        }
        self.sharing(operand, |operand| {
            let mut tests = Vec::new();
            let mut lists: Vec<(Expr, Vec<Scalar>)> = Vec::new();
            for value in list {
                match self.comparable(operand.clone(), value, false)? {
                    (converted, Expr::Literal(value, _)) if !value.is_null() => {
                        match lists.iter_mut().find(|(known, _)| *known == converted) {
                            Some((_, values)) => values.push(value),
                            None => lists.push((converted, vec![value])),
                        }
                    }
                    (converted, value) => tests.push(self.build(
                        Op::Compare(Comparison::Equal),
                        vec![converted, value],
                        Type::Boolean,
                    )),
                }
            }
            let lists = lists
                .into_iter()
                .map(|(converted, values)| converted.among(values).simplified_at_top(self.dialect));
            self.logic(Op::Or, lists.chain(tests).collect())
        })
    }
}

/// A number of this scale as a value of an exact type, if it is one.
fn exactly(value: i128, scale: i32, ty: &Type) -> Option<Scalar> {
    let (least, most) = ty.range()?;
    let scaled = decimal::rescale(value, scale, decimal::scale_of(ty))?;
    let is_same = decimal::rescale(scaled, decimal::scale_of(ty), scale) == Some(value);
    (is_same && (least..=most).contains(&scaled)).then_some(Scalar::Integer(scaled))
}
