//! Expressions as SQL again, for EXPLAIN and for messages.

use std::fmt::{self, Display, Formatter};

use mrjoin_core::text::{list, printable};
use mrjoin_values::calendar::{DAY, SECOND};
use mrjoin_values::{Interval, Scalar, Type, format};

use crate::expr::{Arithmetic, Call, Comparison, Conversion, Expr, Op};
use crate::failure::OnFailure;

/// Of a longer IN list, the rest are counted.
const MOST_VALUES_SHOWN: usize = 8;

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(["=", "<>", "<", "<=", ">", ">=", "<=>"][*self as usize])
    }
}

impl Display for Arithmetic {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(["+", "-", "*", "/", "div", "%"][*self as usize])
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Expr::Column(column) => f.write_str(&column.name),
            Expr::Literal(value, ty) => f.write_str(&literal(value, ty)),
            Expr::Call(call) => call.fmt(f),
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let operand = |index: usize| self.operand(&self.args[index]);
        let chain = |word: &str| Vec::from_iter(self.args.iter().map(|arg| self.operand(arg))).join(word);
        match &self.op {
            Op::And => f.write_str(&chain(" and ")),
            Op::Or => f.write_str(&chain(" or ")),
            Op::Case => {
                f.write_str("case")?;
                for branch in self.args.chunks(2) {
                    match branch {
                        [condition, result] => write!(f, " when {condition} then {result}")?,
                        _ if branch[0].as_literal() == Some(&Scalar::Null) => {}
                        _ => write!(f, " else {}", branch[0])?,
                    }
                }
                f.write_str(" end")
            }
            Op::Coalesce => write!(f, "coalesce({})", list(&self.args)),
            Op::Not if self.args[0].op() == Some(&Op::IsNull) => {
                write!(f, "{} is not null", self.args[0].args()[0])
            }
            Op::Not => write!(f, "not {}", operand(0)),
            Op::IsNull => write!(f, "{} is null", operand(0)),
            Op::Compare(sign) => write!(f, "{} {sign} {}", operand(0), operand(1)),
            Op::Arithmetic(sign) => write!(f, "{} {sign} {}", operand(0), operand(1)),
            Op::In(values) => {
                let shown =
                    values.iter().take(MOST_VALUES_SHOWN).map(|value| literal(value, self.args[0].ty()));
                let more = (values.len() > MOST_VALUES_SHOWN)
                    .then(|| format!("{} more", values.len() - MOST_VALUES_SHOWN));
                write!(f, "{} in ({})", operand(0), list(shown.chain(more)))
            }
            Op::Cast(conversion) if self.is_implied(*conversion) => f.write_str(&operand(0)),
            Op::Cast(_) => {
                let word = if self.site.on_failure == OnFailure::Null { "try_cast" } else { "cast" };
                write!(f, "{word}({} as {})", self.args[0], self.ty)
            }
            Op::Field(index) => write!(f, "{}.{}", operand(0), self.args[0].ty().fields()[*index].name),
            Op::Let(id) => {
                let mut body = self.args[1].clone();
                // The value is shown at each use, so without a limit nested ones would double at every level.
                let name = Some(operand(0)).filter(|text| text.len() <= 100).unwrap_or_else(|| "(…)".into());
                let value = crate::Column { id: *id, name: name.into(), ty: Type::Null };
                body.replace_columns(&|used| (used == *id).then(|| value.expr()));
                body.fmt(f)
            }
            Op::Parameter(number) => write!(f, "(subquery {})", number + 1),
            Op::Each { .. } => write!(f, "transform({})", list(&self.args)),
            Op::Function(function) => {
                write!(f, "{}({})", function.name().trim_start_matches('$'), list(&self.args))
            }
        }
    }
}

impl Call {
    /// Conversions that change no value are left out, as the query leaves them out.
    fn is_implied(&self, conversion: Conversion) -> bool {
        let from = self.args[0].ty();
        let is_widening =
            from.is_number() && self.ty.is_number() && crate::kernels::cast::always_succeeds(from, &self.ty);
        conversion != Conversion::Cast || is_widening || (from.is_text() && self.ty.is_text())
    }

    /// In brackets, unless it binds more tightly than this call.
    fn operand(&self, arg: &Expr) -> String {
        match arg.op() {
            Some(op) if strength(op) <= strength(&self.op) && strength(op) < u8::MAX => format!("({arg})"),
            _ => arg.to_string(),
        }
    }
}

fn strength(op: &Op) -> u8 {
    match op {
        Op::Or | Op::Let(_) => 0,
        Op::And => 1,
        Op::Not => 2,
        Op::IsNull | Op::Compare(_) | Op::In(_) => 3,
        Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => 4,
        Op::Arithmetic(_) => 5,
        _ => u8::MAX,
    }
}

fn literal(value: &Scalar, ty: &Type) -> String {
    let Some(text) = format::text_of(&value.to_column(ty), ty, 0) else { return "null".into() };
    let text = printable(&String::from_utf8_lossy(&text), "");
    let amount = value.as_integer().unwrap_or(0);
    match ty {
        Type::Interval(Interval::Months) => format!("interval {amount} months"),
        Type::Interval(Interval::Days) => format!("interval {} days", amount / i128::from(DAY)),
        Type::Interval(Interval::Time) => format!("interval {} seconds", amount as f64 / SECOND as f64),
        _ if ty.is_text() || ty.is_temporal() || *ty == Type::Binary => format!("'{text}'"),
        _ => text,
    }
}
