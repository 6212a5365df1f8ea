//! Functions of numbers.

use std::f64::consts::{E, PI};
use std::sync::Mutex;

use arrow::array::ArrayRef;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::{Scalar, Type, column, decimal, parse};

use super::Param::{Any, Boolean, Double, Int, Long, Maybe, Number, Or, Text};
use super::definition::{Function, kernel, rewrite, typed};
use super::operators::{self, compute, shifted};
use super::{constant_integer, exactly};
use crate::expr::{Arithmetic, Comparison, Expr};
use crate::failure::{Fault, Outcome};
use crate::java::Random;
use crate::kernels::Input;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    typed("abs", &[Number], first_type, |input| same_type(input, "abs", f64::abs, i128::abs)),
    typed("negative", &[Any], signed_type, |input| same_type(input, "-", |value| -value, |value| -value)),
    rewrite("positive", &[Number], |_, mut args| Ok(args.remove(0))),
    rewrite("sign signum", &[Number], |typer, args| {
        let is_an_int = typer.is_hive() && args[0].ty().is_decimal();
        typer.cast(typer.call("$sign", args)?, if is_an_int { &Type::Int } else { &Type::Double })
    }),
    kernel("$sign", &[Double], Double, |input| {
        input.map(|value: f64| if value == 0.0 { value } else { value.signum() })
    }),
    typed("round", &[Number, Or(&Int, "0")], rounded_type, |input| round(input, Rounding::HalfUp)),
    typed("bround", &[Number, Or(&Int, "0")], rounded_type, |input| round(input, Rounding::HalfEven)),
    typed("floor", &[Number], whole_type, |input| whole(input, 1)),
    typed("ceil ceiling", &[Number], whole_type, |input| whole(input, -1)),
    rewrite("mod", &[Any, Any], |typer, args| compute(typer, Arithmetic::Remainder, args)),
    rewrite("pmod", &[Any, Any], pmod),
    rewrite("try_add", &[Any, Any], |typer, args| compute(&typer.trying(), Arithmetic::Add, args)),
    rewrite("try_subtract", &[Any, Any], |typer, args| compute(&typer.trying(), Arithmetic::Subtract, args)),
    rewrite("try_multiply", &[Any, Any], |typer, args| compute(&typer.trying(), Arithmetic::Multiply, args)),
    rewrite("try_divide", &[Any, Any], |typer, args| compute(&typer.trying(), Arithmetic::Divide, args)),
    kernel("pow power", &[Double, Double], Double, |input| input.map(f64::powf)).infallible(),
    kernel("sqrt", &[Double], Double, |input| {
        input.map(|value: f64| (!(input.is_hive() && value < 0.0)).then(|| value.sqrt()))
    })
    .infallible(),
    kernel("cbrt", &[Double], Double, |input| input.map(f64::cbrt)).infallible(),
    kernel("exp", &[Double], Double, |input| input.map(f64::exp)).infallible(),
    kernel("ln", &[Double], Double, |input| input.map(|value: f64| positive(value).map(f64::ln)))
        .infallible(),
    kernel("log2", &[Double], Double, |input| {
        input.map(|value: f64| positive(value).map(|value| value.ln() / 2f64.ln()))
    })
    .infallible(),
    kernel("log10", &[Double], Double, |input| input.map(log10(input))).infallible(),
    rewrite("log", &[Double, Maybe(&Double)], |typer, args| {
        typer.call(if args.len() == 1 { "ln" } else { "$log" }, args)
    }),
    kernel("$log", &[Double, Double], Double, |input| {
        input.map(|base: f64, value: f64| {
            Some(positive(value)?.ln() / positive(base).filter(|&base| !input.is_hive() || base > 1.0)?.ln())
        })
    }),
    kernel("sin", &[Double], Double, |input| input.map(f64::sin)),
    kernel("cos", &[Double], Double, |input| input.map(f64::cos)),
    kernel("tan", &[Double], Double, |input| input.map(f64::tan)),
    kernel("asin", &[Double], Double, |input| input.map(f64::asin)),
    kernel("acos", &[Double], Double, |input| input.map(f64::acos)),
    kernel("atan", &[Double], Double, |input| input.map(f64::atan)),
    kernel("atan2", &[Double, Double], Double, |input| input.map(|y: f64, x: f64| (y + 0.0).atan2(x + 0.0))),
    kernel("degrees", &[Double], Double, |input| input.map(f64::to_degrees)),
    kernel("radians", &[Double], Double, |input| input.map(f64::to_radians)),
    rewrite("pi", &[], |_, _| Ok(Expr::double(PI))),
    rewrite("e", &[], |_, _| Ok(Expr::double(E))),
    kernel("isnan", &[Double], Boolean, |input| {
        input.map(|value: Option<f64>| value.is_some_and(f64::is_nan))
    })
    .taking_nulls(),
    rewrite("shiftleft", &[Any, Int], |typer, args| shifted(typer, operators::LEFT, args)),
    rewrite("shiftright", &[Any, Int], |typer, args| shifted(typer, operators::RIGHT, args)),
    rewrite("shiftrightunsigned", &[Any, Int], |typer, args| shifted(typer, operators::RIGHT_UNSIGNED, args)),
    typed("rand random", &[Maybe(&Long)], seeded, rand).volatile().taking_nulls().infallible(),
    kernel("format_number", &[Number, Int], Text, format_number),
];

fn first_type(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(args[0].ty().clone())
}

fn signed_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    if !matches!(args[0].ty(), Type::Interval(_)) {
        args[0] = typer.number(args[0].clone())?;
    }
    first_type(typer, args)
}

fn positive(value: f64) -> Option<f64> {
    (value > 0.0 || value.is_nan()).then_some(value)
}

/// Hive divides two natural logarithms, so its `log10(1000)` is just under 3.
fn log10(input: &Input) -> impl Fn(f64) -> Option<f64> {
    let is_hive = input.is_hive();
    move |value| positive(value).map(|value| if is_hive { value.ln() / 10f64.ln() } else { value.log10() })
}

/// A column of the result's type, from a function of each exact value without its point.
fn map_exact(input: &Input, name: &str, apply: impl Fn(i128) -> Option<i128>) -> Result<ArrayRef> {
    let (least, most) = input.ty.range().or(Type::BigInt.range()).expect("it is exact");
    let values = column::widened(&input.column(0));
    let checked = |row: usize| apply(values[row]).filter(|result| (least..=most).contains(result));
    let results = input.each(|row| checked(row).ok_or_else(|| Fault::overflow(name)))?;
    Ok(column::narrowed(column::values(&results).to_vec(), results.nulls().cloned(), input.ty))
}

fn same_type(
    input: &Input,
    name: &str,
    of_double: fn(f64) -> f64,
    of_exact: fn(i128) -> i128,
) -> Result<ArrayRef> {
    if input.ty.is_floating() {
        input.map(of_double)
    } else {
        map_exact(input, name, |value| Some(of_exact(value)))
    }
}

fn whole_type(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(match *args[0].ty() {
        Type::Decimal(precision, scale) => {
            decimal::bounded(i32::from(precision - scale) + i32::from(scale > 0), 0)
        }
        _ => Type::BigInt,
    })
}

/// `sign` is 1 to round down, and -1 to round up.
fn whole(input: &Input, sign: i8) -> Result<ArrayRef> {
    if input.types[0].is_floating() {
        return input.map(|value: f64| {
            let whole = (value * f64::from(sign)).floor() * f64::from(sign);
            i64::try_from(whole as i128)
                .ok()
                .filter(|_| !whole.is_nan())
                .ok_or_else(|| Fault::overflow("floor or ceil"))
        });
    }
    let (sign, unit) = (i128::from(sign), decimal::power(decimal::scale_of(&input.types[0])));
    map_exact(input, "floor or ceil", |value| Some((value * sign).div_euclid(unit) * sign))
}

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    HalfUp,
    HalfEven,
}

impl Rounding {
    /// A number without its last digits.
    fn drop_digits(self, value: i128, digits: i32) -> Option<i128> {
        let rounded = decimal::rescale(value, digits, 0)?;
        let is_tie = || {
            (1..=38).contains(&digits) && (value % decimal::power(digits)).abs() == decimal::power(digits) / 2
        };
        Some(if self == Rounding::HalfEven && rounded % 2 != 0 && is_tie() {
            rounded - value.signum()
        } else {
            rounded
        })
    }
}

fn rounded_type(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    let &Type::Decimal(precision, scale) = args[0].ty() else { return Ok(args[0].ty().clone()) };
    let places =
        constant_integer(&args[1], "the places to which a decimal is rounded")?.clamp(-38, 38) as i32;
    let (whole, scale) = (i32::from(precision - scale), i32::from(scale));
    Ok(match places {
        ..0 => decimal::bounded((whole + 1).max(1 - places), 0),
        // Hive adds places that the value lacks.
        _ if typer.is_hive() && places >= scale => decimal::bounded(whole + places, places),
        _ => decimal::bounded(whole + 1 + scale.min(places), scale.min(places)),
    })
}

fn round(input: &Input, rounding: Rounding) -> Result<ArrayRef> {
    if input.ty.is_floating() {
        let is_float = *input.ty == Type::Float;
        let round = |value: f64, places: i32| round_double(value, places, rounding);
        return input.map(|value: f64, places: i32| {
            if is_float { f64::from(round(value, places) as f32) } else { round(value, places) }
        });
    } else if !input.args[1].is_constant {
        bail!(Usage, "the places to which an integer is rounded must be a constant");
    }
    let scale = decimal::scale_of(&input.types[0]);
    let places = input.arg::<i32>(1)(0).clamp(-38, scale);
    map_exact(input, "round", |value| {
        decimal::rescale(rounding.drop_digits(value, scale - places)?, places, decimal::scale_of(input.ty))
    })
}

/// A double is rounded by its shortest digits, so 2.675 gives 2.68.
fn round_double(value: f64, places: i32, rounding: Rounding) -> f64 {
    // Far from a half, the binary value rounds as its digits do.
    let unit = if (0..=15).contains(&places) { decimal::power(places) as f64 } else { f64::NAN };
    let shifted = value * unit;
    if shifted.abs() < 1e12 && (shifted.fract().abs() - 0.5).abs() > 0.001 {
        return shifted.round() / unit + 0.0;
    }
    let by_digits = || {
        let text = format!("{value:e}");
        let (digits, exponent) = text.split_once('e')?;
        let dropped = 17 - exponent.parse::<i32>().ok()? - places.clamp(-400, 400);
        let rounded = rounding.drop_digits(
            parse::decimal(digits.as_bytes(), 17, true)?,
            Some(dropped).filter(|&dropped| dropped > 0)?,
        )?;
        format!("{rounded}e{}", -places.clamp(-400, 400)).parse().ok()
    };
    by_digits().unwrap_or(value)
}

/// Hive adds the divisor to every remainder, and Spark only to a negative one.
fn pmod(typer: &Typer, args: Vec<Expr>) -> Result<Expr> {
    let [value, divisor] = exactly(args);
    typer.sharing(divisor, |divisor| {
        let remainder = |value: Expr| typer.arithmetic(value, Arithmetic::Remainder, divisor.clone());
        typer.sharing(remainder(value)?, |rest| {
            let is_negative =
                |value: &Expr| typer.compare(value.clone(), Comparison::Less, Expr::integer(0, Type::Int));
            let wraps = match typer.is_hive() {
                true => typer.compare(is_negative(rest)?, Comparison::NotEqual, is_negative(divisor)?)?,
                false => is_negative(rest)?,
            };
            let wrapped = typer.cast(
                remainder(typer.arithmetic(rest.clone(), Arithmetic::Add, divisor.clone())?)?,
                rest.ty(),
            )?;
            typer.case(vec![(wraps, wrapped)], Some(rest.clone()))
        })
    })
}

fn seeded(_: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    if args.iter().any(|seed| seed.as_literal().is_none()) {
        bail!(Usage, "the seed of rand must be a constant");
    }
    Ok(Type::Double)
}

/// A task that runs again gives other numbers. That is safe, since only one attempt's rows are ever read.
fn rand(input: &Input) -> Result<ArrayRef> {
    let seed = input.args.first().map(|seed| Scalar::at(&seed.column, 0).as_integer().unwrap_or(0) as i64);
    let kept =
        input.prepared[0].get_or_init(|| Box::new(Mutex::new(Random::new(seed, input.dialect.engine))));
    let mut random =
        kept.downcast_ref::<Mutex<Random>>().expect("it was made as one").lock().expect("no thread panicked");
    input.each(|_| random.next_double())
}

/// With commas between thousands. A tie goes to the even digit.
fn format_number(input: &Input) -> Result<ArrayRef> {
    let (column, places) = (input.column(0), input.arg::<i32>(1));
    let scale = decimal::scale_of(&input.types[0]);
    input.each(|row| -> Outcome<Option<String>> {
        let Ok(places @ ..=340) = usize::try_from(places(row)) else { return Ok(None) };
        let plain = match Scalar::at(&column, row) {
            Scalar::Integer(value) => {
                let (kept, mut text) = (scale.min(places as i32), Vec::new());
                let rounded = Rounding::HalfEven
                    .drop_digits(value, scale - kept)
                    .ok_or_else(|| Fault::overflow("format_number"))?;
                mrjoin_values::format::decimal(rounded.abs(), kept as usize, &mut text);
                let sign = if value < 0 { "-" } else { "" };
                let point = if kept == 0 && places > 0 { "." } else { "" };
                format!(
                    "{sign}{}{point}{}",
                    String::from_utf8_lossy(&text),
                    "0".repeat(places - kept as usize)
                )
            }
            other => format!("{:.places$}", other.as_double().unwrap_or(f64::NAN)).replace("inf", "∞"),
        };
        let mut text = plain.clone();
        let digits = plain.find(|c: char| c.is_ascii_digit()).unwrap_or(plain.len())
            ..plain.find('.').unwrap_or(plain.len());
        for comma in digits.clone().rev().skip(2).step_by(3).filter(|&at| at > digits.start) {
            text.insert(comma, ',');
        }
        Ok(Some(text))
    })
}
