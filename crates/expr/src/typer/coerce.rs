//! Conversions, and the one type to which several values come.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::decimal::{self, MOST_DIGITS};
use mrjoin_values::{Interval, Type};

use super::Typer;
use crate::expr::{Conversion, Expr, Op};
use crate::failure::OnFailure;
use crate::kernels::cast;

/// Why values need one type. The dialects treat text that meets a number differently for each.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// As results of a CASE, a UNION or an array.
    Choice,
    Comparison,
}

impl Typer<'_> {
    pub fn cast(&self, expr: Expr, to: &Type) -> Result<Expr> {
        self.convert(expr, to, Conversion::Cast)
    }

    fn convert(&self, expr: Expr, to: &Type, conversion: Conversion) -> Result<Expr> {
        if expr.ty() == to {
            return Ok(expr);
        } else if !cast::is_possible(expr.ty(), to) {
            bail!(Usage, "a {} cannot be cast to {to}", expr.ty());
        }
        let typer = if cast::always_succeeds(expr.ty(), to) { self.failing(OnFailure::Stop) } else { *self };
        Ok(typer.build(Op::Cast(conversion), vec![expr], to.clone()))
    }

    /// A CAST that the query has. In Spark one to CHAR or VARCHAR is one to a string.
    pub fn written_cast(&self, expr: Expr, to: &Type) -> Result<Expr> {
        let to = to
            .map_leaves(&|leaf| if leaf.is_text() && !self.is_hive() { Type::String } else { leaf.clone() });
        if to == Type::String && *expr.ty() == to {
            Ok(self.as_plain_text(expr))
        } else {
            self.cast(expr, &to)
        }
    }

    /// A value for a table's column. Spark stops at one that does not fit, whatever its mode.
    pub fn stored(&self, expr: Expr, to: &Type) -> Result<Expr> {
        let typer = if self.is_hive() { *self } else { self.failing(OnFailure::Stop) };
        typer.convert(expr, to, Conversion::Store)
    }

    /// Values of which any may be the result, all in one type.
    pub fn unify(&self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        self.unify_for(values, Purpose::Choice)
    }

    pub(crate) fn unify_to_compare(&self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        self.unify_for(values, Purpose::Comparison)
    }

    fn unify_for(&self, mut values: Vec<Expr>, purpose: Purpose) -> Result<Vec<Expr>> {
        let has_numbers = values.iter().any(|value| value.ty().is_number());
        // As in `coalesce(zip, 0)`, a code that is only passed on keeps its zeros.
        if has_numbers && purpose == Purpose::Choice && values.iter().any(|value| self.has_codes(value)) {
            let as_text = |value: Expr| {
                if value.ty().is_number() { self.cast(value, &Type::String) } else { Ok(value) }
            };
            values = values.into_iter().map(as_text).collect::<Result<_>>()?;
        } else if has_numbers || values.iter().any(|value| value.ty().is_temporal()) {
            values = values.into_iter().map(|value| self.computed_with(value)).collect::<Result<_>>()?;
        }
        // Text comes last, so that it meets the widest of the others.
        let (texts, others): (Vec<_>, Vec<_>) = values.iter().map(Expr::ty).partition(|ty| ty.is_text());
        let mut common = Type::Null;
        for ty in others.into_iter().chain(texts) {
            match self.common_type(&common, ty, purpose) {
                Some(wider) => common = wider,
                None => bail!(Usage, "a {common} and a {ty} have no common type; use CAST"),
            }
        }
        values.into_iter().map(|value| self.cast(value, &common)).collect()
    }

    fn common_type(&self, a: &Type, b: &Type, purpose: Purpose) -> Option<Type> {
        let common = |a: &Type, b: &Type| self.common_type(a, b, purpose);
        Some(match (a, b) {
            _ if a == b => a.clone(),
            (Type::Null, other) | (other, Type::Null) => other.clone(),
            (Type::Char(a), Type::Char(b)) if purpose == Purpose::Comparison => Type::Char(*a.max(b)),
            _ if a.is_text() && b.is_text() => Type::String,
            _ if a.is_text() => self.type_beside_text(b, purpose)?,
            _ if b.is_text() => self.type_beside_text(a, purpose)?,
            _ if a.is_number() && b.is_number() => self.wider_number(a, b),
            _ if a.is_temporal() && b.is_temporal() => Type::Timestamp,
            (
                Type::Interval(Interval::Days | Interval::Time),
                Type::Interval(Interval::Days | Interval::Time),
            ) => Type::Interval(Interval::Time),
            (Type::Array(a), Type::Array(b)) => Type::array_of(common(a, b)?),
            (Type::Map(key, value), Type::Map(other_key, other_value)) => {
                Type::map_of(common(key, other_key)?, common(value, other_value)?)
            }
            (Type::Struct(a), Type::Struct(b)) if a.len() == b.len() => {
                let fields = a.iter().zip(b.iter()).map(|(a, b)| Some((&a.name, common(&a.ty, &b.ty)?)));
                Type::struct_of(fields.collect::<Option<Vec<_>>>()?)
            }
            _ => return None,
        })
    }

    fn type_beside_text(&self, other: &Type, purpose: Purpose) -> Option<Type> {
        Some(match other {
            _ if other.is_nested() || matches!(other, Type::Interval(_)) => return None,
            Type::Binary => Type::Binary,
            _ if purpose == Purpose::Choice && !self.dialect.is_ansi => Type::String,
            _ if !other.is_number() => other.clone(),
            _ if self.dialect.is_ansi && other.is_integer() => Type::BigInt,
            _ if self.dialect.is_ansi || self.is_hive() || other.is_decimal() => Type::Double,
            _ => other.clone(),
        })
    }

    pub(super) fn wider_number(&self, a: &Type, b: &Type) -> Type {
        let either = |test: fn(&Type) -> bool| test(a) || test(b);
        if a == b {
            a.clone()
        } else if either(Type::is_floating) {
            let stays_a_float = self.is_hive() || !(self.dialect.is_ansi || either(Type::is_decimal));
            if stays_a_float && !either(|ty| *ty == Type::Double) { Type::Float } else { Type::Double }
        } else if either(Type::is_decimal) {
            let [(precision, scale), (other_precision, other_scale)] = [a, b].map(|ty| self.digits_of(ty));
            // If there is no room for both, the whole digits go before those of the fraction.
            let whole = (precision - scale).max(other_precision - other_scale);
            let scale = scale.max(other_scale).min(MOST_DIGITS - whole);
            decimal::bounded(whole + scale, scale)
        } else if a.range() < b.range() {
            a.clone()
        } else {
            b.clone()
        }
    }

    /// The precision and scale of an exact number.
    pub(crate) fn digits_of(&self, ty: &Type) -> (i32, i32) {
        match ty {
            Type::BigInt if self.is_hive() => (19, 0),
            _ => decimal::digits_of(ty).expect("it is exact"),
        }
    }

    /// Text becomes a number: the type of its sample, or else a double.
    pub(crate) fn number(&self, expr: Expr) -> Result<Expr> {
        let expr = self.computed_with(expr)?;
        match expr.ty() {
            ty if ty.is_number() => Ok(expr),
            ty if ty.is_text() || *ty == Type::Null => self.cast(expr, &Type::Double),
            other => bail!(Usage, "{expr} is a {other}, where a number is expected"),
        }
    }
}
