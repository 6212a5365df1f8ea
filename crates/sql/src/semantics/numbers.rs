//! Functions of numbers, and those that choose among their arguments.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::{cmp, numeric, zip};
use datafusion::arrow::datatypes::DataType::{self, Float64};
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type, i256};
use datafusion::common::ScalarValue;
use datafusion::functions::{core, math};
use datafusion::logical_expr::{Case, ColumnarValue, Expr};
use mrjoin_core::error::{Result, error};

use super::cast::cast;
use super::function::Param::{Common, Double, Long, Number, Ordered};
use super::function::{Body, Function, Gives, Takes, function};
use super::rows::Value;
use crate::failure::{Fallible, carried, unfit};
use crate::values::decimal::{bounded, digits_of, power, rescale};
use crate::values::parse;

const FIRST: Gives = Gives::Derived(|types, _| Ok(types[0].clone()));
const INTEGRAL: Gives = Gives::Derived(|types, _| match types[0] {
    DataType::Decimal128(precision, scale) => {
        Ok(bounded(i32::from(precision) - i32::from(scale) + i32::from(scale > 0), 0))
    }
    _ => Ok(DataType::Int64),
});

pub static FUNCTIONS: &[Function] = &[
    Function {
        names: "coalesce nvl ifnull",
        takes: Takes::Many(Common, 1),
        gives: FIRST,
        body: Body::Expansion(|args, _| Ok(coalesce(args))),
    },
    Function {
        names: "greatest",
        takes: Takes::Many(Ordered, 2),
        gives: FIRST,
        body: Body::Library(core::greatest),
    },
    Function {
        names: "least",
        takes: Takes::Many(Ordered, 2),
        gives: FIRST,
        body: Body::Library(core::least),
    },
    Function {
        names: "$negative",
        takes: Takes::List(&[Number], 1),
        gives: FIRST,
        body: Body::Columns(|args, rows, _| Ok(numeric::neg(&args[0].to_array(rows)?)?)),
    },
    Function { names: "abs", takes: Takes::List(&[Number], 1), gives: FIRST, body: Body::Library(math::abs) },
    Function {
        names: "floor",
        takes: Takes::List(&[Number], 1),
        gives: INTEGRAL,
        body: Body::Columns(|args, rows, wanted| integral(&args[0].to_array(rows)?, 1, wanted)),
    },
    Function {
        names: "ceil ceiling",
        takes: Takes::List(&[Number], 1),
        gives: INTEGRAL,
        body: Body::Columns(|args, rows, wanted| integral(&args[0].to_array(rows)?, -1, wanted)),
    },
    Function {
        names: "round",
        takes: Takes::List(&[Number, Long], 1),
        gives: Gives::Derived(rounded_type),
        body: Body::Columns(round),
    },
    Function { names: "pmod", takes: Takes::Many(Ordered, 2), gives: FIRST, body: Body::Columns(pmod) },
    function("$double", &[Double], 1, Float64, Body::Expansion(|mut args, _| Ok(args.remove(0)))),
    function(
        "sign signum",
        &[Double],
        1,
        Float64,
        Body::Row(|row| double(if row.double(0) == 0.0 { row.double(0) } else { row.double(0).signum() })),
    ),
    function("sqrt", &[Double], 1, Float64, Body::Row(|row| double(row.double(0).sqrt()))),
    function("exp", &[Double], 1, Float64, Body::Library(math::exp)),
    function(
        "pow power",
        &[Double, Double],
        2,
        Float64,
        Body::Row(|row| double(row.double(0).powf(row.double(1)))),
    ),
    function("ln", &[Double], 1, Float64, Body::Row(|row| logarithm(row.double(0), f64::ln))),
    function("log10", &[Double], 1, Float64, Body::Row(|row| logarithm(row.double(0), f64::log10))),
    function(
        "log2",
        &[Double],
        1,
        Float64,
        Body::Row(|row| logarithm(row.double(0), |x| x.ln() / 2f64.ln())),
    ),
    function(
        "log",
        &[Double, Double],
        1,
        Float64,
        Body::Row(|row| match row.len() {
            1 => logarithm(row.double(0), f64::ln),
            _ if row.double(0) <= 0.0 => Ok(Value::Null),
            _ => logarithm(row.double(1), |x| x.ln() / row.double(0).ln()),
        }),
    ),
];

/// The processor's own NaN is negative, and would sort first.
fn double<'a>(value: f64) -> Result<Value<'a>> {
    Ok(Value::Double(if value.is_nan() { f64::NAN } else { value }))
}

fn logarithm<'a>(value: f64, of: impl Fn(f64) -> f64) -> Result<Value<'a>> {
    if value <= 0.0 { Ok(Value::Null) } else { double(of(value)) }
}

fn coalesce(mut args: Vec<Expr>) -> Expr {
    let last = args.pop().expect("there is an argument");
    let choices: Vec<_> =
        args.into_iter().map(|arg| (Box::new(arg.clone().is_not_null()), Box::new(arg))).collect();
    if choices.is_empty() { last } else { Expr::Case(Case::new(None, choices, Some(Box::new(last)))) }
}

/// `sign` is 1 to round down, and -1 to round up.
fn integral(numbers: &ArrayRef, sign: i8, wanted: &DataType) -> Fallible<ArrayRef> {
    let whole: ArrayRef = match *numbers.data_type() {
        DataType::Decimal128(_, scale) => {
            let whole =
                |value: i128| (value * i128::from(sign)).div_euclid(power(scale.into())) * i128::from(sign);
            Arc::new(
                numbers
                    .as_primitive::<Decimal128Type>()
                    .unary::<_, Decimal128Type>(whole)
                    .with_data_type(wanted.clone()),
            )
        }
        DataType::Float32 | DataType::Float64 => {
            let doubles = cast(numbers, &Float64, Default::default()).map_err(carried)?;
            Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(if sign > 0 {
                f64::floor
            } else {
                f64::ceil
            }))
        }
        _ => numbers.clone(),
    };
    cast(&whole, wanted, Default::default()).map_err(carried)
}

fn rounded_type(types: &[DataType], places: Option<i64>) -> Fallible<DataType> {
    let places = if types.len() == 1 { Some(0) } else { places };
    let places = places
        .ok_or_else(|| unfit("round takes an integer literal as its places".into()))?
        .clamp(-38, 38) as i32;
    Ok(match digits_of(&types[0]).filter(|_| !types[0].is_integer()) {
        Some((precision, scale)) if places < 0 => bounded((precision - scale + 1).max(1 - places), 0),
        Some((precision, scale)) => bounded(precision - scale + 1 + scale.min(places), scale.min(places)),
        None => types[0].clone(),
    })
}

/// Half away from zero. A double is rounded by its shortest digits, so 2.675 gives 2.68.
fn round(args: &[ColumnarValue], rows: usize, wanted: &DataType) -> Fallible<ArrayRef> {
    let places = match args.get(1) {
        Some(ColumnarValue::Scalar(ScalarValue::Int64(Some(places)))) => (*places).clamp(-38, 38) as i32,
        _ => 0,
    };
    let to =
        |array: &ArrayRef, data_type: &DataType| cast(array, data_type, Default::default()).map_err(carried);
    let numbers = args[0].to_array(rows)?;
    let Some((_, scale)) = digits_of(numbers.data_type()) else {
        let round = |value: f64| {
            let shifted = format!("{value:e}");
            let shifted = shifted.split_once('e').and_then(|(digits, exponent)| {
                Some(format!("{digits}e{}", exponent.parse::<i32>().ok()? + places))
            });
            let rounded = shifted.and_then(|shifted| parse::decimal(shifted.as_bytes(), 0, false));
            rounded.and_then(|digits| format!("{digits}e{}", -places).parse().ok()).unwrap_or(value)
        };
        return to(
            &(Arc::new(to(&numbers, &Float64)?.as_primitive::<Float64Type>().unary::<_, Float64Type>(round))
                as _),
            wanted,
        );
    };
    let kept = places.clamp(0, scale);
    let round = |value: i128| {
        let rounded = rescale(i256::from_i128(value), scale, places.min(scale));
        rounded
            .and_then(|rounded| rescale(i256::from_i128(rounded), places.min(scale), kept))
            .ok_or_else(|| carried(error!(Data, "overflow in round")))
    };
    let rounded = to(&numbers, &bounded(38, scale))?
        .as_primitive::<Decimal128Type>()
        .try_unary::<_, Decimal128Type, _>(round)?;
    to(&(Arc::new(rounded.with_data_type(bounded(38, kept))) as _), wanted)
}

fn pmod(args: &[ColumnarValue], rows: usize, wanted: &DataType) -> Fallible<ArrayRef> {
    if args.len() != 2 || !wanted.is_integer() {
        return Err(unfit("pmod takes two integers".into()));
    }
    let divisor = args[1].to_array(rows)?;
    let rest = numeric::rem(&args[0].to_array(rows)?, &divisor)?;
    let is_negative = cmp::lt(&rest, &ScalarValue::new_zero(wanted)?.to_scalar()?)?;
    Ok(zip::zip(&is_negative, &numeric::rem(&numeric::add_wrapping(&rest, &divisor)?, &divisor)?, &rest)?)
}
