//! Arithmetic that never wraps around.
//!
//! The operands have the result's type, but for decimals, which may each have their own.

use std::ops::{Add, Mul, Sub};

use arrow::array::ArrayRef;
use arrow::datatypes::{ArrowNativeTypeOp, DataType, i256};
use mrjoin_core::error::Result;
use mrjoin_values::column::{self, Native, values};
use mrjoin_values::{Type, decimal};

use super::{Input, Operand};
use crate::expr::Arithmetic;
use crate::failure::{Fault, Outcome};

pub fn division_by_zero() -> Fault {
    Fault::BadValue("division by zero".into())
}

pub fn apply(op: Arithmetic, input: &Input) -> Result<ArrayRef> {
    if input.types[0].is_floating() {
        doubles(op, input)
    } else if input.types[0].is_decimal() {
        quick_decimals(op, input).map_or_else(|| any_decimals(op, input), Ok)
    } else {
        quick_integers(op, input).map_or_else(|| any_integers(op, input), Ok)
    }
}

/// Applies a function to every slot, even those of nulls, in loops without a branch.
#[inline(always)]
fn zip<A: Native, B: Native, R>(args: &[Operand], mut apply: impl FnMut(A, B) -> R) -> Vec<R> {
    let (left, right) = (values::<A>(&args[0].column), values::<B>(&args[1].column));
    match (args[0].is_constant, args[1].is_constant) {
        (false, true) => left.iter().map(|&value| apply(value, right[0])).collect(),
        (true, false) => right.iter().map(|&value| apply(left[0], value)).collect(),
        _ => left.iter().zip(right).map(|(&left, &right)| apply(left, right)).collect(),
    }
}

fn doubles(op: Arithmetic, input: &Input) -> Result<ArrayRef> {
    let by_zero =
        |divisor: f64, result: f64| if divisor == 0.0 { Err(division_by_zero()) } else { Ok(result) };
    let results = match op {
        Arithmetic::Add => column::of(zip(input.args, <f64 as Add>::add), input.nulls.clone()),
        Arithmetic::Subtract => column::of(zip(input.args, <f64 as Sub>::sub), input.nulls.clone()),
        Arithmetic::Multiply => column::of(zip(input.args, <f64 as Mul>::mul), input.nulls.clone()),
        Arithmetic::Remainder => input.map(|a: f64, b: f64| by_zero(b, a % b))?,
        _ => input.map(|a: f64, b: f64| by_zero(b, a / b))?,
    };
    // A double has enough digits that rounding twice gives the float's own result.
    Ok(if *input.ty == Type::Float {
        column::map(&results, |value: f64| f64::from(value as f32))
    } else {
        results
    })
}

/// `None` if any slot overflows, even a null's.
fn quick_integers(op: Arithmetic, input: &Input) -> Option<ArrayRef> {
    macro_rules! checked {
        ($native:ty) => {
            match op {
                Arithmetic::Add => unless_overflowed(input, <$native>::overflowing_add),
                Arithmetic::Subtract => unless_overflowed(input, <$native>::overflowing_sub),
                Arithmetic::Multiply => unless_overflowed(input, <$native>::overflowing_mul),
                _ => None,
            }
        };
    }
    match input.ty {
        Type::Int => checked!(i32),
        Type::BigInt => checked!(i64),
        _ => None,
    }
}

#[inline(always)]
fn unless_overflowed<T: Native, R: Native>(
    input: &Input,
    apply: impl Fn(T, T) -> (R, bool),
) -> Option<ArrayRef> {
    let mut has_overflowed = false;
    let results = zip(input.args, |left, right| {
        let (result, overflowed) = apply(left, right);
        has_overflowed |= overflowed;
        result
    });
    (!has_overflowed).then(|| column::of(results, input.nulls.clone()))
}

/// Also for dates, timestamps and intervals, which are integers that have no range of their own.
fn any_integers(op: Arithmetic, input: &Input) -> Result<ArrayRef> {
    let held = if input.ty.held_as() == DataType::Int32 { Type::Int } else { Type::BigInt };
    let (least, most) = input.ty.range().or(held.range()).expect("it is an integer");
    let result = |a: i64, b: i64| {
        let result = match op {
            Arithmetic::Add => a.checked_add(b),
            Arithmetic::Subtract => a.checked_sub(b),
            Arithmetic::Multiply => a.checked_mul(b),
            _ if b == 0 => return Err(division_by_zero()),
            Arithmetic::Remainder => Some(a.wrapping_rem(b)),
            _ => a.checked_div(b),
        };
        result.filter(|&result| (least..=most).contains(&result.into())).ok_or_else(|| overflow(op, input.ty))
    };
    match held {
        Type::Int => input.map(|a: i32, b: i32| result(a.into(), b.into()).map(|result| result as i32)),
        _ => input.map(result),
    }
}

fn overflow(op: Arithmetic, ty: &Type) -> Fault {
    Fault::overflow(format_args!("{op}: the result is too large for {ty}"))
}

/// The usual cases, in which nothing is rounded.
fn quick_decimals(op: Arithmetic, input: &Input) -> Option<ArrayRef> {
    let &Type::Decimal(precision, scale) = input.ty else { return None };
    let [left, right] = [0, 1].map(|index| decimal::scale_of(&input.types[index]));
    let is_exact = match op {
        Arithmetic::Add | Arithmetic::Subtract => input.types.iter().all(|ty| ty == input.ty),
        Arithmetic::Multiply => left + right == i32::from(scale),
        _ => false,
    };
    if !is_exact {
        return None;
    }
    // Below 38 digits, the type has room for every result.
    let checked = |result: i128, overflowed: bool| (result, overflowed || !decimal::fits(result, precision));
    let is_narrow = |ty: &Type| ty.held_as() == DataType::Int64;
    let nulls = input.nulls.clone();
    match (op, is_narrow(input.ty), is_narrow(&input.types[0]), is_narrow(&input.types[1])) {
        (Arithmetic::Add, true, ..) => Some(column::of(zip(input.args, i64::add_wrapping), nulls)),
        (Arithmetic::Subtract, true, ..) => Some(column::of(zip(input.args, i64::sub_wrapping), nulls)),
        (Arithmetic::Multiply, true, ..) => Some(column::of(zip(input.args, i64::mul_wrapping), nulls)),
        (Arithmetic::Add, ..) => {
            unless_overflowed(input, |a: i128, b| checked(a.wrapping_add(b), a.checked_add(b).is_none()))
        }
        (Arithmetic::Subtract, ..) => {
            unless_overflowed(input, |a: i128, b| checked(a.wrapping_sub(b), a.checked_sub(b).is_none()))
        }
        (_, _, true, true) => {
            Some(column::of(zip(input.args, |a: i64, b: i64| i128::from(a) * i128::from(b)), nulls))
        }
        (_, _, false, true) => small_products::<i128, i64>(input),
        (_, _, true, false) => small_products::<i64, i128>(input),
        _ => small_products::<i128, i128>(input),
    }
}

/// Most values of a wide type fit 64 bits, and the product of two such has at most 38 digits.
fn small_products<A: Native + Into<i128>, B: Native + Into<i128>>(input: &Input) -> Option<ArrayRef> {
    let mut are_small = true;
    let products = zip(input.args, |a: A, b: B| {
        let [a, b] = [a.into(), b.into()];
        are_small &= (a == i128::from(a as i64)) & (b == i128::from(b as i64));
        i128::from(a as i64) * i128::from(b as i64)
    });
    are_small.then(|| column::of(products, input.nulls.clone()))
}

fn any_decimals(op: Arithmetic, input: &Input) -> Result<ArrayRef> {
    let [left, right] = [0, 1].map(|index| column::widened(&input.args[index].column));
    let scales = [&input.types[0], &input.types[1], input.ty].map(decimal::scale_of);
    let (least, most) = input.ty.range().expect("it is exact");
    let result = |row: usize| -> Outcome<i128> {
        let (a, b) = (left[input.args[0].slot(row)], right[input.args[1].slot(row)]);
        if b == 0 && matches!(op, Arithmetic::Divide | Arithmetic::Quotient | Arithmetic::Remainder) {
            return Err(division_by_zero());
        }
        let result = decimal_result(op, a, b, scales);
        result.filter(|result| (least..=most).contains(result)).ok_or_else(|| overflow(op, input.ty))
    };
    match input.ty.held_as() {
        DataType::Int64 => input.each(|row| result(row).map(|result| result as i64)),
        _ => input.each(result),
    }
}

/// The scales are those of the operands and of the result.
fn decimal_result(op: Arithmetic, a: i128, b: i128, [left, right, scale]: [i32; 3]) -> Option<i128> {
    let shift = scale + right - left;
    if op == Arithmetic::Divide
        && let Some(dividend) = (shift >= 0).then(|| decimal::rescale(a, 0, shift)).flatten()
    {
        return decimal::divide(dividend, b);
    }
    let shifted =
        |value: i128, places: i32| i256::from_i128(value).checked_mul(decimal::wide_power(places.max(0))?);
    let common = left.max(right);
    let aligned = || Some((shifted(a, common - left)?, shifted(b, common - right)?));
    match op {
        Arithmetic::Add => {
            aligned().and_then(|(a, b)| decimal::rescale_wide(a.checked_add(b)?, common, scale))
        }
        Arithmetic::Subtract => {
            aligned().and_then(|(a, b)| decimal::rescale_wide(a.checked_sub(b)?, common, scale))
        }
        Arithmetic::Remainder => {
            aligned().and_then(|(a, b)| decimal::rescale_wide(a.checked_rem(b)?, common, scale))
        }
        Arithmetic::Quotient => aligned().and_then(|(a, b)| a.checked_div(b)?.to_i128()),
        Arithmetic::Multiply => {
            decimal::rescale_wide(shifted(a, 0)?.checked_mul(shifted(b, 0)?)?, left + right, scale)
        }
        Arithmetic::Divide => decimal::divide_wide(shifted(a, shift)?, shifted(b, -shift)?)?.to_i128(),
    }
}
