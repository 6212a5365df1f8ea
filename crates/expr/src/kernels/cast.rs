//! Conversions from one type to another.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use mrjoin_core::error::Result;
use mrjoin_core::text::Shown;
use mrjoin_values::calendar::{DAY, SECOND, day_of};
use mrjoin_values::format::{self, Style};
use mrjoin_values::nested::{self, Lists};
use mrjoin_values::parse::{self, Grammar};
use mrjoin_values::{Dialect, Engine, Interval, Type, chars, column, decimal};

use super::{Input, Operand};
use crate::expr::Conversion;
use crate::failure::{Fault, OnFailure, Outcome};

/// Whether CAST takes the one type to the other.
pub fn is_possible(from: &Type, to: &Type) -> bool {
    let is_countable = |ty: &Type| ty.is_number() || *ty == Type::Boolean;
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) | (Type::Interval(Interval::Days), Type::Interval(Interval::Time)) => true,
        (Type::Interval(counted), _) => *counted == Interval::Days && to.is_integer(),
        (_, Type::Interval(_) | Type::Null) => false,
        (Type::Array(from), Type::Array(to)) => is_possible(from, to),
        (Type::Map(key, value), Type::Map(to_key, to_value)) => {
            is_possible(key, to_key) && is_possible(value, to_value)
        }
        (Type::Struct(from), Type::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(from, to)| is_possible(&from.ty, &to.ty))
        }
        _ if to.is_text() => true,
        _ if from.is_text() => !to.is_nested(),
        (Type::Timestamp, _) => to.is_number() || *to == Type::Date,
        (_, Type::Timestamp) => from.is_number() || *from == Type::Date,
        _ => is_countable(from) && is_countable(to),
    }
}

/// Whether every value of the one type converts to the other.
pub fn always_succeeds(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) | (_, Type::String | Type::Binary) | (Type::Timestamp, Type::Date) => true,
        (Type::Date, Type::Timestamp) | (Type::Interval(_), Type::Interval(_)) => true,
        (_, Type::Float | Type::Double | Type::Boolean) => from.is_number(),
        _ => keeps_every_digit(from, to),
    }
}

/// Whether both types are exact numbers, and the second holds each value of the first.
pub fn keeps_every_digit(from: &Type, to: &Type) -> bool {
    let Some(((least, most), (to_least, to_most))) = from.range().zip(to.range()) else { return false };
    let (scale, to_scale) = (decimal::scale_of(from), decimal::scale_of(to));
    let fits = |value| {
        decimal::rescale(value, scale, to_scale).is_some_and(|value| (to_least..=to_most).contains(&value))
    };
    scale <= to_scale && fits(least) && fits(most)
}

pub fn apply(conversion: Conversion, input: &Input) -> Result<ArrayRef> {
    let (column, from, to) = (&input.args[0].column, &input.types[0], input.ty);
    match (from, to) {
        _ if from == to => Ok(column.clone()),
        (Type::Null, _) => Ok(column::all_null(to, input.rows)),
        (_, Type::Array(_) | Type::Map(..) | Type::Struct(_)) => nested_values(conversion, input),
        (Type::Interval(_), Type::Interval(_)) => Ok(column.clone()),
        (_, Type::String | Type::Char(_) | Type::Varchar(_) | Type::Binary) => to_text(conversion, input),
        _ if from.is_text() => from_text(conversion, input),
        (Type::Date, _) => Ok(column::map(column, |days: i32| i64::from(days).saturating_mul(DAY))),
        (Type::Timestamp, Type::Date) => Ok(column::map(column, day_of)),
        (Type::Timestamp, _) => from_timestamp(input),
        (_, Type::Timestamp) => to_timestamp(input),
        (Type::Interval(_), _) => {
            convert(input, &column::map(column, |time: i64| time / DAY), &Type::BigInt, to)
        }
        (Type::Boolean, _) => {
            let bits = column.as_boolean().values().iter().map(i32::from).collect();
            convert(input, &column::of(bits, column.nulls().cloned()), &Type::TinyInt, to)
        }
        (Type::Float | Type::Double, _) => from_double(input),
        _ => from_exact(input),
    }
}

/// Another cast on the way to the one that was asked for.
fn convert(input: &Input, column: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    convert_as(Conversion::Cast, input, column, from, to)
}

fn convert_as(
    conversion: Conversion,
    input: &Input,
    column: &ArrayRef,
    from: &Type,
    to: &Type,
) -> Result<ArrayRef> {
    let (args, types) = ([Operand::varying(column.clone())], [from.clone()]);
    let nulls = column.nulls().cloned();
    apply(conversion, &Input { args: &args, types: &types, rows: column.len(), ty: to, nulls, ..*input })
}

fn nested_values(conversion: Conversion, input: &Input) -> Result<ArrayRef> {
    let (column, from, to) = (&input.args[0].column, &input.types[0], input.ty);
    if let Some((from, to)) = from.element().zip(to.element()) {
        let column = nested::without_strays(column);
        let lists = Lists::of(&column);
        return Ok(lists.with_elements(convert_as(conversion, input, lists.elements(), &from, &to)?));
    }
    let mut fields = Vec::new();
    for (index, (from, to)) in from.fields().iter().zip(to.fields()).enumerate() {
        fields.push(convert_as(conversion, input, &nested::field(column, index), &from.ty, &to.ty)?);
    }
    Ok(nested::structs(fields, column.nulls().cloned(), input.rows))
}

fn to_text(conversion: Conversion, input: &Input) -> Result<ArrayRef> {
    let (column, from) = (&input.args[0].column, &input.types[0]);
    let is_hive = input.is_hive();
    let texts = match from {
        Type::Char(_) if is_hive => input.map(chars::without_padding)?,
        Type::String | Type::Char(_) | Type::Varchar(_) | Type::Binary => column.clone(),
        Type::Boolean if is_hive => input.map(|truth: bool| if truth { "TRUE" } else { "FALSE" })?,
        _ => {
            let write = format::formatter(column, from, Style::Cast);
            let strips_zeros = matches!(input.dialect.engine, Engine::Hive(..4));
            input.write(|row, text| {
                write(row, text);
                if strips_zeros {
                    format::strip_zeros(from, text);
                }
                Ok(true)
            })?
        }
    };
    let (Type::Char(length) | Type::Varchar(length)) = *input.ty else { return Ok(texts) };
    let texts = texts.as_binary_view();
    input.each(|row| -> Outcome<Cow<[u8]>> {
        let text = texts.value(row);
        // Hive cuts a long value short. Spark refuses to store it.
        if !is_hive
            && conversion == Conversion::Store
            && chars::count(chars::without_padding(text)) > length as usize
        {
            return Err(Fault::Fatal(format!("{} is too long for {}", Shown(text), input.ty)));
        }
        Ok(chars::fitted(text, input.ty))
    })
}

pub fn grammar_of(conversion: Conversion, on_failure: OnFailure, dialect: &Dialect) -> Grammar {
    match (conversion, on_failure) {
        (Conversion::Inferred, _) => Grammar::Exact,
        _ if dialect.is_hive() => Grammar::HiveCast,
        (_, OnFailure::Count) => Grammar::Lenient,
        _ => Grammar::Ansi,
    }
}

fn from_text(conversion: Conversion, input: &Input) -> Result<ArrayRef> {
    let texts = input.args[0].column.as_binary_view();
    let is_padded = matches!(input.types[0], Type::Char(_));
    // Hive 2 takes no integer with spaces around it.
    let is_trimmed = input.ty.is_integer() && matches!(input.dialect.engine, Engine::Hive(3..));
    let text = |row: usize| {
        let text = texts.is_valid(row).then(|| texts.value(row));
        let text = if is_trimmed { text.map(<[u8]>::trim_ascii) } else { text };
        if is_padded { text.map(chars::without_padding) } else { text }
    };
    let grammar = grammar_of(conversion, input.site.on_failure, input.dialect);
    let parsed = parse::column(input.ty, input.rows, text, grammar, &input.dialect.zone);
    if let Some(&row) = parsed.failed.first() {
        let advice = if conversion == Conversion::Inferred {
            ", as the column's sample was; choose a type with CAST"
        } else {
            ""
        };
        let message = format!("{} is no {}{advice}", Shown(texts.value(row)), input.ty);
        input.fail(Fault::BadValue(message), parsed.failed.len())?;
    }
    Ok(parsed.column)
}

/// The seconds since 1970.
fn from_timestamp(input: &Input) -> Result<ArrayRef> {
    let instants = input.map(|clock: i64| input.dialect.zone.instant_of(clock))?;
    if input.ty.is_integer() {
        return convert(
            input,
            &column::map(&instants, |time: i64| time.div_euclid(SECOND)),
            &Type::BigInt,
            input.ty,
        );
    }
    convert(input, &column::map::<i64, i128>(&instants, i128::from), &Type::Decimal(20, 6), input.ty)
}

/// Hive takes an integer for milliseconds. All else is seconds.
fn to_timestamp(input: &Input) -> Result<ArrayRef> {
    let millionths = convert(input, &input.args[0].column, &input.types[0], &Type::Decimal(38, 6))?;
    let divisor = if input.is_hive() && input.types[0].is_integer() { 1000 } else { 1 };
    let instants = column::values::<i128>(&millionths);
    input.each(|row| -> Outcome<Option<i64>> {
        let instant =
            i64::try_from(instants[row] / divisor).map_err(|_| Fault::overflow("a cast to timestamp"))?;
        Ok(millionths.is_valid(row).then(|| input.dialect.zone.clock_at(instant)))
    })
}

fn too_large(input: &Input, row: usize) -> Fault {
    let value = format::text_of(&input.args[0].column, &input.types[0], row).unwrap_or_default();
    let message =
        format!("overflow in a cast: {} does not fit {}", String::from_utf8_lossy(&value), input.ty);
    // For a decimal the engines give NULL, but an integer they would wrap around.
    if input.ty.is_decimal() { Fault::BadValue(message) } else { Fault::Fatal(message) }
}

/// A column of the result's type, from each row's value without its point.
fn exact_results(input: &Input, value: impl Fn(usize) -> Option<i128>) -> Result<ArrayRef> {
    let (least, most) = input.ty.range().expect("it is exact");
    let checked =
        |row| value(row).filter(|value| (least..=most).contains(value)).ok_or_else(|| too_large(input, row));
    match input.ty.held_as() {
        DataType::Int32 => input.each(|row| checked(row).map(|value| value as i32)),
        DataType::Int64 => input.each(|row| checked(row).map(|value| value as i64)),
        _ => input.each(checked),
    }
}

fn from_double(input: &Input) -> Result<ArrayRef> {
    let column = &input.args[0].column;
    let doubles = column::values::<f64>(column);
    match *input.ty {
        Type::Double => Ok(column.clone()),
        Type::Float => Ok(column::map(column, |value: f64| f64::from(value as f32))),
        Type::Boolean => input.map(|value: f64| value != 0.0),
        // The engines take a double's shortest digits, and not its binary value. Hive takes a float's own.
        Type::Decimal(_, scale) => {
            let is_float = input.types[0] == Type::Float && input.is_hive();
            let digits =
                |value: f64| if is_float { format!("{:e}", value as f32) } else { format!("{value:e}") };
            let finite = NullBuffer::new(column::test(doubles, f64::is_finite));
            let input = Input { nulls: NullBuffer::union(input.nulls.as_ref(), Some(&finite)), ..*input };
            exact_results(&input, |row| parse::decimal(digits(doubles[row]).as_bytes(), scale.into(), false))
        }
        _ => exact_results(input, |row| doubles[row].is_finite().then_some(doubles[row] as i128)),
    }
}

fn from_exact(input: &Input) -> Result<ArrayRef> {
    let (column, from, to) = (&input.args[0].column, &input.types[0], input.ty);
    let (scale, to_scale) = (decimal::scale_of(from), decimal::scale_of(to));
    if keeps_every_digit(from, to) {
        return Ok(widen(column, decimal::power(to_scale - scale), to));
    } else if *to == Type::Double && scale == 0 && from.held_as() == DataType::Int32 {
        return Ok(column::map::<i32, f64>(column, f64::from));
    }
    let values = column::widened(column);
    match to {
        Type::Boolean => input.each(|row| values[row] != 0),
        Type::Double => input.each(|row| to_double(values[row], scale)),
        Type::Float => input.each(|row| f64::from(to_double(values[row], scale) as f32)),
        Type::Decimal(..) => exact_results(input, |row| decimal::rescale(values[row], scale, to_scale)),
        _ => exact_results(input, |row| Some(values[row] / decimal::power(scale))),
    }
}

/// A null's slot may hold anything, so the products wrap.
fn widen(column: &ArrayRef, factor: i128, to: &Type) -> ArrayRef {
    match (column.data_type(), to.held_as()) {
        (held, wanted) if *held == wanted && factor == 1 => column.clone(),
        (DataType::Int32, DataType::Int64) => {
            column::map(column, |value: i32| i64::from(value).wrapping_mul(factor as i64))
        }
        (DataType::Int64, DataType::Int64) => {
            column::map(column, |value: i64| value.wrapping_mul(factor as i64))
        }
        _ => {
            let values = column::widened(column).into_iter().map(|value| value.wrapping_mul(factor));
            column::narrowed(values.collect(), column.nulls().cloned(), to)
        }
    }
}

/// The nearest double. One division gives it if both its operands are exact.
#[inline]
fn to_double(value: i128, scale: i32) -> f64 {
    if value.unsigned_abs() < 1 << 53 && scale <= 18 {
        value as i64 as f64 / decimal::power(scale) as i64 as f64
    } else if scale == 0 {
        value as f64
    } else {
        format!("{value}e-{scale}").parse().expect("it is a number")
    }
}
