//! Functions that choose among their arguments, or change their type.

use arrow::array::ArrayRef;
use mrjoin_core::error::Result;
use mrjoin_values::{Type, column, keys};

use super::Param::{Any, Boolean, Double, Many, Text};
use super::definition::{Function, kernel, rewrite, typed};
use super::exactly;
use crate::expr::{Comparison, Expr};
use crate::failure::{Fault, Outcome};
use crate::kernels::Input;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    rewrite("coalesce nvl ifnull", &[Any, Many(&Any)], |typer, args| typer.coalesce(args)),
    rewrite("if", &[Any, Any, Any], |typer, args| {
        let [condition, then, otherwise] = exactly(args);
        typer.case(vec![(condition, then)], Some(otherwise))
    }),
    rewrite("nvl2", &[Any, Any, Any], |typer, args| {
        let [value, present, absent] = exactly(args);
        typer.case(vec![(typer.not(typer.is_null(value))?, present)], Some(absent))
    }),
    rewrite("nullif", &[Any, Any], |typer, args| {
        let [value, other] = exactly(args);
        typer.sharing(value, |value| {
            let is_equal = typer.compare(value.clone(), Comparison::Equal, other)?;
            typer.case(vec![(is_equal, Expr::null(value.ty()))], Some(value.clone()))
        })
    }),
    rewrite("nanvl", &[Double, Double], |typer, args| {
        let [value, other] = exactly(args);
        typer.sharing(value, |value| {
            typer.case(vec![(typer.call("isnan", vec![value.clone()])?, other)], Some(value.clone()))
        })
    }),
    rewrite("isnull", &[Any], |typer, mut args| Ok(typer.is_null(args.remove(0)))),
    rewrite("isnotnull", &[Any], |typer, mut args| typer.not(typer.is_null(args.remove(0)))),
    typed("greatest", &[Any, Any, Many(&Any)], ordered_alike, |input| extreme(input, true))
        .taking_nulls()
        .infallible(),
    typed("least", &[Any, Any, Many(&Any)], ordered_alike, |input| extreme(input, false))
        .taking_nulls()
        .infallible(),
    rewrite("boolean", &[Any], |typer, args| cast(typer, args, Type::Boolean)),
    rewrite("tinyint", &[Any], |typer, args| cast(typer, args, Type::TinyInt)),
    rewrite("smallint", &[Any], |typer, args| cast(typer, args, Type::SmallInt)),
    rewrite("int", &[Any], |typer, args| cast(typer, args, Type::Int)),
    rewrite("bigint", &[Any], |typer, args| cast(typer, args, Type::BigInt)),
    rewrite("float", &[Any], |typer, args| cast(typer, args, Type::Float)),
    rewrite("double", &[Any], |typer, args| cast(typer, args, Type::Double)),
    rewrite("decimal", &[Any], |typer, args| cast(typer, args, Type::Decimal(10, 0))),
    rewrite("string", &[Any], |typer, args| cast(typer, args, Type::String)),
    rewrite("binary", &[Any], |typer, args| cast(typer, args, Type::Binary)),
    rewrite("date", &[Any], |typer, args| cast(typer, args, Type::Date)),
    rewrite("timestamp", &[Any], |typer, args| cast(typer, args, Type::Timestamp)),
    rewrite("typeof", &[Any], |_, args| Ok(Expr::text(args[0].ty().to_string()))),
    kernel("assert_true", &[Boolean, super::Param::Or(&Text, "the assertion failed")], Text, |input| {
        input.map(assert_true)
    })
    .taking_nulls(),
];

fn cast(typer: &Typer, mut args: Vec<Expr>, to: Type) -> Result<Expr> {
    typer.written_cast(args.remove(0), &to)
}

fn assert_true<'a>(holds: Option<bool>, message: Option<&[u8]>) -> Outcome<Option<&'a str>> {
    if holds == Some(true) {
        Ok(None)
    } else {
        Err(Fault::Fatal(String::from_utf8_lossy(message.unwrap_or_default()).into()))
    }
}

fn ordered_alike(typer: &Typer, args: &mut Vec<Expr>) -> Result<Type> {
    let computed = args.drain(..).map(|arg| typer.computed_with(arg)).collect::<Result<_>>()?;
    *args = typer.unify_to_compare(computed)?;
    Ok(args[0].ty().clone())
}

/// Spark passes over NULLs, and Hive gives NULL if there is one.
fn extreme(input: &Input, is_greatest: bool) -> Result<ArrayRef> {
    let columns = input.columns();
    let all = column::concat(&Vec::from_iter(columns.iter().map(|column| &**column)));
    let ranks = keys::comparable_values(&keys::canonical(&all));
    let choose = |row: usize| {
        let places = (0..columns.len()).map(|index| index * input.rows + row);
        let values = places.clone().filter(|&place| all.is_valid(place));
        let chosen = match places.clone().find(|&place| all.is_null(place)) {
            Some(null) if input.is_hive() => Some(null),
            _ if is_greatest => values.rev().max_by_key(|&place| ranks.row(place)),
            _ => values.min_by_key(|&place| ranks.row(place)),
        };
        chosen.unwrap_or(row) as u32
    };
    Ok(column::take(&all, &(0..input.rows).map(choose).collect()))
}
