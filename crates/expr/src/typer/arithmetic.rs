//! The types of `+`, `-`, `*`, `/`, `div` and `%`.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::calendar::DAY;
use mrjoin_values::decimal::{self, adjusted};
use mrjoin_values::{Interval, Scalar, Type};

use super::Typer;
use crate::expr::{Arithmetic, Expr, Op};

impl Typer<'_> {
    pub fn arithmetic(&self, left: Expr, op: Arithmetic, right: Expr) -> Result<Expr> {
        let (left, right) = (self.computed_with(left)?, self.computed_with(right)?);
        let is_of_time = |side: &Expr| side.ty().is_temporal() || matches!(side.ty(), Type::Interval(_));
        if is_of_time(&left) || is_of_time(&right) {
            return self.time_arithmetic(left, op, right);
        }
        let (left, right) =
            (self.operand(left.clone(), right.ty(), op)?, self.operand(right, left.ty(), op)?);
        let mut ty = self.wider_number(left.ty(), right.ty());
        match op {
            _ if ty.is_decimal() => return self.decimal_arithmetic(left, op, right),
            Arithmetic::Quotient if ty.is_floating() => {
                return self.cast(self.arithmetic(left, Arithmetic::Divide, right)?, &Type::BigInt);
            }
            Arithmetic::Quotient => ty = Type::BigInt,
            Arithmetic::Divide => ty = Type::Double,
            _ => {}
        }
        Ok(self.build(Op::Arithmetic(op), vec![self.cast(left, &ty)?, self.cast(right, &ty)?], ty))
    }

    /// Beside an integer, Spark's ANSI mode takes text for an integer too.
    fn operand(&self, operand: Expr, other: &Type, op: Arithmetic) -> Result<Expr> {
        match operand.ty() {
            Type::Null if other.is_number() => self.cast(operand, other),
            ty if ty.is_text()
                && self.dialect.is_ansi
                && (other.is_integer() || op == Arithmetic::Quotient) =>
            {
                self.cast(operand, &Type::BigInt)
            }
            _ => self.number(operand),
        }
    }

    /// An integer constant has just the digits that it needs.
    fn as_decimal(&self, operand: Expr) -> Result<Expr> {
        let (precision, scale) = match operand.as_literal() {
            Some(Scalar::Integer(value)) if operand.ty().is_integer() => {
                (value.unsigned_abs().max(1).ilog10() as i32 + 1, 0)
            }
            _ => self.digits_of(operand.ty()),
        };
        self.cast(operand, &decimal::bounded(precision, scale))
    }

    fn decimal_arithmetic(&self, left: Expr, op: Arithmetic, right: Expr) -> Result<Expr> {
        let mut args = vec![self.as_decimal(left)?, self.as_decimal(right)?];
        let [(p1, s1), (p2, s2)] = [0, 1].map(|index| self.digits_of(args[index].ty()));
        let scale = s1.max(s2);
        let ty = match op {
            Arithmetic::Add | Arithmetic::Subtract => {
                let precision = (p1 - s1).max(p2 - s2) + scale + 1;
                let ty = adjusted(precision, scale);
                if args.iter().all(|arg| crate::keeps_every_digit(arg.ty(), &ty)) {
                    args = args.into_iter().map(|arg| self.cast(arg, &ty)).collect::<Result<_>>()?;
                }
                ty
            }
            Arithmetic::Multiply => adjusted(p1 + p2 + 1, s1 + s2),
            Arithmetic::Divide => {
                let scale = (s1 + p2 + 1).max(6);
                adjusted(p1 - s1 + s2 + scale, scale)
            }
            Arithmetic::Remainder => adjusted((p1 - s1).min(p2 - s2) + scale, scale),
            Arithmetic::Quotient => Type::BigInt,
        };
        Ok(self.build(Op::Arithmetic(op), args, ty))
    }

    fn time_arithmetic(&self, left: Expr, op: Arithmetic, right: Expr) -> Result<Expr> {
        use Arithmetic::{Add, Multiply, Subtract};
        let (first, second) = (left.ty().clone(), right.ty().clone());
        match (&first, op, &second) {
            (Type::Null, ..) | (.., Type::Null) => {
                Ok(Expr::null(if first == Type::Null { &second } else { &first }))
            }
            (Type::Interval(_), Add | Subtract, Type::Interval(_)) => {
                let both = self.unify(vec![left, right])?;
                let ty = both[0].ty().clone();
                Ok(self.build(Op::Arithmetic(op), both, ty))
            }
            (Type::Interval(_), Multiply, count) if count.is_integer() || count.is_text() => {
                Ok(self.build(Op::Arithmetic(op), vec![left, self.cast(right, &Type::BigInt)?], first))
            }
            (_, Multiply, Type::Interval(_)) if first.is_integer() => self.time_arithmetic(right, op, left),
            (Type::Interval(_), Add, _) => self.time_arithmetic(right, op, left),
            (_, Add, Type::Date) if first.is_integer() => self.time_arithmetic(right, op, left),
            (Type::Date, Add | Subtract, days) if days.is_integer() => {
                self.call(if op == Add { "date_add" } else { "date_sub" }, vec![left, right])
            }
            (_, Subtract, Type::Interval(_)) => self.add_interval(left, self.call("negative", vec![right])?),
            (_, Add, Type::Interval(_)) => self.add_interval(left, right),
            (Type::Date, Subtract, Type::Date) => {
                let day = Expr::integer(DAY, Type::Interval(Interval::Days));
                self.time_arithmetic(day, Multiply, self.call("datediff", vec![left, right])?)
            }
            (_, Subtract, _) if first.is_temporal() && second.is_temporal() => {
                let both = vec![self.cast(left, &Type::Timestamp)?, self.cast(right, &Type::Timestamp)?];
                Ok(self.build(Op::Arithmetic(op), both, Type::Interval(Interval::Time)))
            }
            _ => bail!(Usage, "{op} does not take a {first} and a {second}"),
        }
    }

    /// A date stays one under months, and in Spark under whole days. Text stays text.
    fn add_interval(&self, time: Expr, interval: Expr) -> Result<Expr> {
        let is_months = *interval.ty() == Type::Interval(Interval::Months);
        let is_days = *interval.ty() == Type::Interval(Interval::Days);
        let ty = match time.ty() {
            Type::Date if is_months || (is_days && !self.is_hive()) => Type::Date,
            ty if ty.is_text() && !self.is_hive() => Type::String,
            ty if ty.is_text() || ty.is_temporal() => Type::Timestamp,
            other => bail!(Usage, "an interval cannot be added to a {other}"),
        };
        self.cast(self.call(if is_months { "$add_months" } else { "$add_time" }, vec![time, interval])?, &ty)
    }
}
