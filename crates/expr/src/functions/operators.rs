//! The operators, under the names that the parser gives them.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::Type;

use super::Param::{Any, Int, Long, Many};
use super::definition::{Function, kernel, rewrite};
use super::exactly;
use crate::expr::{Arithmetic, Comparison, Expr, Op};
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    rewrite("and", &[Any, Many(&Any)], |typer, args| typer.logic(Op::And, args)),
    rewrite("or", &[Any, Many(&Any)], |typer, args| typer.logic(Op::Or, args)),
    rewrite("not", &[Any], |typer, mut args| typer.not(args.remove(0))),
    rewrite("=", &[Any, Any], |typer, args| compare(typer, Comparison::Equal, args)),
    rewrite("<>", &[Any, Any], |typer, args| compare(typer, Comparison::NotEqual, args)),
    rewrite("<", &[Any, Any], |typer, args| compare(typer, Comparison::Less, args)),
    rewrite("<=", &[Any, Any], |typer, args| compare(typer, Comparison::LessOrEqual, args)),
    rewrite(">", &[Any, Any], |typer, args| compare(typer, Comparison::Greater, args)),
    rewrite(">=", &[Any, Any], |typer, args| compare(typer, Comparison::GreaterOrEqual, args)),
    rewrite("<=>", &[Any, Any], |typer, args| compare(typer, Comparison::NotDistinct, args)),
    rewrite("+", &[Any, Any], |typer, args| compute(typer, Arithmetic::Add, args)),
    rewrite("-", &[Any, Any], |typer, args| compute(typer, Arithmetic::Subtract, args)),
    rewrite("*", &[Any, Any], |typer, args| compute(typer, Arithmetic::Multiply, args)),
    rewrite("/", &[Any, Any], |typer, args| compute(typer, Arithmetic::Divide, args)),
    rewrite("%", &[Any, Any], |typer, args| compute(typer, Arithmetic::Remainder, args)),
    rewrite("div", &[Any, Any], |typer, args| compute(typer, Arithmetic::Quotient, args)),
    rewrite("&", &[Any, Any], |typer, args| bitwise(typer, "$and", args)),
    rewrite("|", &[Any, Any], |typer, args| bitwise(typer, "$or", args)),
    rewrite("^", &[Any, Any], |typer, args| bitwise(typer, "$xor", args)),
    rewrite("~", &[Any], |typer, mut args| {
        bitwise(typer, "$xor", vec![args.remove(0), Expr::integer(-1, Type::TinyInt)])
    }),
    kernel("$and", &[Long, Long], Long, |input| input.map(|a: i64, b: i64| a & b)).infallible(),
    kernel("$or", &[Long, Long], Long, |input| input.map(|a: i64, b: i64| a | b)).infallible(),
    kernel("$xor", &[Long, Long], Long, |input| input.map(|a: i64, b: i64| a ^ b)).infallible(),
    kernel("$shift", &[Long, Int, Int], Long, |input| input.map(shift)).infallible(),
    rewrite("[]", &[Any, Any], |typer, args| match args[0].ty() {
        Type::Map(..) => typer.call("$value_of_key", args),
        Type::Array(_) | Type::Null => typer.call("$element", args),
        Type::Struct(_) => {
            typer.field(args[0].clone(), &super::constant_text(&args[1], "a field's name")?.to_lowercase())
        }
        other => bail!(Usage, "{} is a {other}, and [] takes an array or a map", args[0]),
    }),
];

fn compare(typer: &Typer, comparison: Comparison, args: Vec<Expr>) -> Result<Expr> {
    let [left, right] = exactly(args);
    typer.compare(left, comparison, right)
}

pub(super) fn compute(typer: &Typer, op: Arithmetic, args: Vec<Expr>) -> Result<Expr> {
    let [left, right] = exactly(args);
    typer.arithmetic(left, op, right)
}

pub(super) fn integer(typer: &Typer, arg: Expr) -> Result<Expr> {
    let arg = typer.computed_with(arg)?;
    match arg.ty() {
        ty if ty.is_integer() => Ok(arg),
        Type::Null => typer.cast(arg, &Type::Int),
        ty if ty.is_text() => typer.cast(arg, &Type::BigInt),
        other => bail!(Usage, "{arg} is a {other}, where an integer is expected"),
    }
}

/// Integers are extended by their sign, so the bits of a result fit the wider operand's type.
fn bitwise(typer: &Typer, kernel: &str, args: Vec<Expr>) -> Result<Expr> {
    let args = typer.unify(args.into_iter().map(|arg| integer(typer, arg)).collect::<Result<_>>()?)?;
    let ty = args[0].ty().clone();
    typer.cast(typer.call(kernel, args)?, &ty)
}

/// The kinds of shift. `WIDE` is added for 64 bits.
pub(super) const LEFT: i32 = 0;
pub(super) const RIGHT: i32 = 1;
pub(super) const RIGHT_UNSIGNED: i32 = 2;
const WIDE: i32 = 4;

pub(super) fn shifted(typer: &Typer, kind: i32, args: Vec<Expr>) -> Result<Expr> {
    let [value, bits] = exactly(args);
    let value = integer(typer, value)?;
    let (ty, kind) =
        if *value.ty() == Type::BigInt { (Type::BigInt, kind + WIDE) } else { (Type::Int, kind) };
    typer.cast(typer.call("$shift", vec![value, bits, Expr::integer(kind, Type::Int)])?, &ty)
}

fn shift(value: i64, bits: i32, kind: i32) -> i64 {
    let bits = bits as u32;
    match (kind % WIDE, kind >= WIDE) {
        (LEFT, true) => value.wrapping_shl(bits),
        (LEFT, false) => (value as i32).wrapping_shl(bits).into(),
        (RIGHT, true) => value.wrapping_shr(bits),
        (RIGHT, false) => (value as i32).wrapping_shr(bits).into(),
        (_, true) => (value as u64).wrapping_shr(bits) as i64,
        (_, false) => ((value as u32).wrapping_shr(bits) as i32).into(),
    }
}
