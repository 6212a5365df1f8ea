//! `+ - * / % div`, and the two ends of `sum` and `avg`. Overflow and division by zero are errors.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Decimal128Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::compute::{cast, try_binary};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, i256};
use datafusion::arrow::error::ArrowError;
use datafusion::common::DFSchema;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use mrjoin_core::error::error;

use super::function::{Body, Function, Gives, Takes};
use super::types::{common, is_text};
use crate::failure::{Fallible, carried, unfit};
use crate::values::decimal::{
    self, MOST_DIGITS, adjusted, bounded, digits_of, fits, power, rescale, wide_power,
};
use crate::values::{TIMESTAMP, type_name};

#[derive(Debug)]
pub struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, expr: RawBinaryExpr, _: &DFSchema) -> Fallible<PlannerResult<RawBinaryExpr>> {
        let name = match expr.op {
            BinaryOperator::Plus => "$add",
            BinaryOperator::Minus => "$subtract",
            BinaryOperator::Multiply => "$multiply",
            BinaryOperator::Divide => "$divide",
            BinaryOperator::Modulo => "mod",
            BinaryOperator::MyIntegerDivide => "$div",
            BinaryOperator::StringConcat => "concat",
            _ => return Ok(PlannerResult::Original(expr)),
        };
        Ok(PlannerResult::Planned(call(name, vec![expr.left, expr.right])))
    }
}

pub fn call(name: &str, args: Vec<Expr>) -> Expr {
    super::scalar(name).expect("it is one of ours").call(args)
}

#[derive(Clone, Copy, PartialEq)]
enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Quotient,
}

macro_rules! operator {
    ($names:literal, $op:expr) => {
        Function {
            names: $names,
            takes: Takes::Operands(2, |types| $op.operands(&types[0], &types[1])),
            gives: Gives::Derived(|types, _| Ok($op.result(&types[0], &types[1]))),
            body: Body::Columns(|args, rows, wanted| $op.apply(args, rows, wanted)),
        }
    };
}

/// The library sums big integers without a check, so they are summed as decimals of a precision that tells them
/// from any other.
const SUMMED_BIGINT: DataType = DataType::Decimal128(27, 0);
const SUM_OF_BIGINTS: DataType = DataType::Decimal128(37, 0);

pub static FUNCTIONS: &[Function] = &[
    operator!("$add", Op::Add),
    operator!("$subtract", Op::Subtract),
    operator!("$multiply", Op::Multiply),
    operator!("$divide", Op::Divide),
    operator!("mod", Op::Remainder),
    operator!("$div", Op::Quotient),
    Function {
        names: "$summand",
        takes: Takes::Operands(1, |types| match &types[0] {
            DataType::Int8 | DataType::Int16 | DataType::Int32 => Ok(vec![DataType::Int32]),
            &SUMMED_BIGINT => Ok(vec![bounded(28, 0)]),
            exact @ (DataType::Int64 | DataType::Decimal128(..)) => Ok(vec![exact.clone()]),
            other if other.is_numeric() || other.is_null() || is_text(other) => Ok(vec![DataType::Float64]),
            other => Err(unfit(format!("a {} cannot be summed", type_name(other)))),
        }),
        gives: Gives::Derived(|types, _| {
            Ok(if types[0] == DataType::Int64 { SUMMED_BIGINT } else { types[0].clone() })
        }),
        body: Body::Columns(summand),
    },
    Function {
        names: "$sum",
        takes: Takes::Operands(1, |types| Ok(types.to_vec())),
        gives: Gives::Derived(|types, _| {
            Ok(if types[0] == SUM_OF_BIGINTS { DataType::Int64 } else { types[0].clone() })
        }),
        body: Body::Columns(|args, rows, wanted| match (args[0].to_array(rows)?, wanted) {
            (sums, DataType::Int64) if sums.data_type() != wanted => {
                let narrow = |sum: i128| i64::try_from(sum).map_err(|_| overflow(wanted));
                Ok(Arc::new(sums.as_primitive::<Decimal128Type>().try_unary::<_, Int64Type, _>(narrow)?))
            }
            (sums, _) => Ok(sums),
        }),
    },
    Function {
        names: "$avg",
        takes: Takes::Operands(2, |types| match &types[0] {
            sum @ DataType::Decimal128(..) if *sum != SUM_OF_BIGINTS => Ok(vec![sum.clone(), bounded(20, 0)]),
            _ => Ok(vec![DataType::Float64; 2]),
        }),
        gives: Gives::Derived(|types, _| {
            let of_decimals = |(precision, scale)| {
                bounded(if precision < MOST_DIGITS { precision - 6 } else { precision }, scale + 4)
            };
            Ok(digits_of(&types[0]).map_or(DataType::Float64, of_decimals))
        }),
        body: Body::Columns(|args, rows, wanted| Op::Divide.apply(args, rows, wanted)),
    },
];

/// Ten billion values of up to 28 digits cannot wrap the library's sum around.
fn summand(args: &[ColumnarValue], rows: usize, wanted: &DataType) -> Fallible<ArrayRef> {
    let values = args[0].to_array(rows)?;
    match values.data_type() {
        DataType::Int64 => Ok(Arc::new(
            values
                .as_primitive::<Int64Type>()
                .unary::<_, Decimal128Type>(i128::from)
                .with_data_type(wanted.clone()),
        )),
        DataType::Decimal128(29.., _)
            if !values.as_primitive::<Decimal128Type>().iter().flatten().all(|value| fits(value, 28)) =>
        {
            Err(carried(error!(
                Data,
                "overflow: decimals of more than 28 digits cannot be summed; cast them to double"
            )))
        }
        _ => Ok(values),
    }
}

fn overflow(wanted: &DataType) -> datafusion::common::DataFusionError {
    carried(error!(
        Data,
        "overflow: a result does not fit {}; cast the operands to a wider type",
        type_name(wanted)
    ))
}

impl Op {
    fn operands(self, a: &DataType, b: &DataType) -> Fallible<Vec<DataType>> {
        use DataType::*;
        let is_time = |data_type: &DataType| matches!(data_type, Date32 | Timestamp(..));
        let is_number =
            |data_type: &DataType| data_type.is_numeric() || data_type.is_null() || is_text(data_type);
        Ok(match (self, a, b) {
            (Op::Add | Op::Subtract, _, Interval(_)) if is_time(a) => vec![a.clone(), b.clone()],
            (Op::Add | Op::Subtract, _, Interval(_)) if is_text(a) => vec![TIMESTAMP, b.clone()],
            (Op::Add | Op::Subtract, Date32, _) if b.is_integer() => vec![Date32, Int32],
            (Op::Add, Interval(_), _) if is_time(b) => vec![a.clone(), b.clone()],
            _ if !is_number(a) || !is_number(b) => {
                let advice = if is_time(a) && is_time(b) { "; use datediff" } else { "" };
                return Err(unfit(format!(
                    "there is no such arithmetic on {} and {}{advice}",
                    type_name(a),
                    type_name(b)
                )));
            }
            _ => match common(a, b)? {
                Decimal128(..) => [a, b]
                    .into_iter()
                    .filter_map(digits_of)
                    .map(|(precision, scale)| bounded(precision, scale))
                    .collect(),
                Float32 | Float64 if self == Op::Quotient => {
                    return Err(unfit("div takes integers or decimals".into()));
                }
                _ if self == Op::Quotient => vec![Int64; 2],
                shared if self == Op::Divide || !shared.is_numeric() => vec![Float64; 2],
                shared => vec![shared; 2],
            },
        })
    }

    fn result(self, a: &DataType, b: &DataType) -> DataType {
        match self.exact_result(a, b) {
            _ if self == Op::Quotient => DataType::Int64,
            Some((precision, scale)) => adjusted(precision, scale),
            None if matches!(a, DataType::Interval(_)) => b.clone(),
            None => a.clone(),
        }
    }

    /// The digits that Spark gives a result of decimals, before it bounds them.
    fn exact_result(self, a: &DataType, b: &DataType) -> Option<(i32, i32)> {
        let ((p1, s1), (p2, s2)) = digits_of(a).zip(digits_of(b)).filter(|_| !a.is_integer())?;
        let (whole, scale) = match self {
            Op::Add | Op::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
            Op::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Op::Divide | Op::Quotient => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
            Op::Remainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
        };
        Some((whole + scale, scale))
    }

    fn apply(self, args: &[ColumnarValue], rows: usize, wanted: &DataType) -> Fallible<ArrayRef> {
        let (a, b) = (args[0].to_array(rows)?, args[1].to_array(rows)?);
        let result = match (self, a.data_type()) {
            (_, DataType::Decimal128(..)) => {
                return self.on_decimals(a.as_primitive(), b.as_primitive(), wanted);
            }
            (_, DataType::Date32) if b.data_type().is_integer() => {
                let days = [cast(&a, &DataType::Int32)?, b].map(ColumnarValue::Array);
                return Ok(cast(&self.apply(&days, rows, &DataType::Int32)?, wanted)?);
            }
            (Op::Divide | Op::Remainder, DataType::Float32 | DataType::Float64) => {
                let (a, b) = (cast(&a, &DataType::Float64)?, cast(&b, &DataType::Float64)?);
                let apply = |a: f64, b: f64| match b {
                    0.0 => Err(ArrowError::DivideByZero),
                    _ => Ok(if self == Op::Divide { a / b } else { a % b }),
                };
                let (a, b) = (a.as_primitive::<Float64Type>(), b.as_primitive::<Float64Type>());
                try_binary::<_, _, _, Float64Type>(a, b, apply).and_then(|result| cast(&result, wanted))
            }
            (Op::Add, _) => numeric::add(&a, &b),
            (Op::Subtract, _) => numeric::sub(&a, &b),
            (Op::Multiply, _) => numeric::mul(&a, &b),
            (Op::Divide | Op::Quotient, _) => numeric::div(&a, &b),
            (Op::Remainder, _) => numeric::rem(&a, &b),
        };
        result.map_err(|error| {
            if matches!(error, ArrowError::ArithmeticOverflow(_)) { overflow(wanted) } else { error.into() }
        })
    }

    fn on_decimals(self, a: &Decimal128Array, b: &Decimal128Array, wanted: &DataType) -> Fallible<ArrayRef> {
        let (s1, s2) = (i32::from(a.scale()), i32::from(b.scale()));
        let (precision, scale) = digits_of(wanted).expect("the result is exact");
        let pairs = a.values().iter().zip(b.values());
        // Operands of 63 bits, which nearly all are, cannot overflow 38 digits.
        let is_small = |array: &Decimal128Array| {
            array.values().iter().fold(true, |small, &value| small & (value == i128::from(value as i64)))
        };
        let is_quick = is_small(a)
            && is_small(b)
            && self.exact_result(a.data_type(), b.data_type()).is_some_and(|exact| exact.1 == scale);
        let times = |value: &i128, factor: i128| i128::from(*value as i64) * i128::from(factor as i64);
        let values: Vec<i128> = match self {
            Op::Multiply if is_quick => pairs.map(|(a, b)| times(a, *b)).collect(),
            Op::Add | Op::Subtract if is_quick && scale <= 18 => {
                let (to_a, to_b) =
                    (power(scale - s1), power(scale - s2) * if self == Op::Add { 1 } else { -1 });
                pairs.map(|(a, b)| times(a, to_a) + times(b, to_b)).collect()
            }
            _ => {
                let exact =
                    |a: i128, b: i128| match self.wide(i256::from_i128(a), s1, i256::from_i128(b), s2, scale)
                    {
                        Some(value) if fits(value, precision as u8) => Ok(value),
                        _ if b == 0 => Err(ArrowError::DivideByZero),
                        _ => Err(ArrowError::ExternalError(Box::new(overflow(wanted)))),
                    };
                let result = try_binary::<_, _, _, Decimal128Type>(a, b, exact)?
                    .with_data_type(bounded(precision, scale));
                return super::cast::cast(&(Arc::new(result) as _), wanted, Default::default())
                    .map_err(carried);
            }
        };
        Ok(Arc::new(
            Decimal128Array::new(values.into(), NullBuffer::union(a.nulls(), b.nulls()))
                .with_data_type(wanted.clone()),
        ))
    }

    fn wide(self, a: i256, s1: i32, b: i256, s2: i32, scale: i32) -> Option<i128> {
        let shared = s1.max(s2);
        let aligned =
            || Some((a.checked_mul(wide_power(shared - s1)?)?, b.checked_mul(wide_power(shared - s2)?)?));
        match self {
            Op::Multiply => rescale(a.checked_mul(b)?, s1 + s2, scale),
            Op::Divide => {
                let shift = scale + s2 - s1;
                decimal::divide(
                    a.checked_mul(wide_power(shift.max(0))?)?,
                    b.checked_mul(wide_power((-shift).max(0))?)?,
                )?
                .to_i128()
            }
            Op::Add => aligned().and_then(|(a, b)| rescale(a.checked_add(b)?, shared, scale)),
            Op::Subtract => aligned().and_then(|(a, b)| rescale(a.checked_sub(b)?, shared, scale)),
            Op::Remainder => aligned().and_then(|(a, b)| rescale(a.checked_rem(b)?, shared, scale)),
            Op::Quotient => aligned().and_then(|(a, b)| a.checked_div(b)?.to_i128()),
        }
    }
}
