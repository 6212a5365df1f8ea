//! Functions that give rows. Each is an array, of which every element becomes one.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::Type;

use super::Param::{Any, Array, Int, Long, Many, Maybe, Text};
use super::constant_integer;
use super::definition::{Function, generator};
use crate::aggregate::Generator;
use crate::expr::Expr;
use crate::failure::OnFailure;
use crate::typer::Typer;

pub static FUNCTIONS: &[Function] = &[
    generator("explode", &[Any], |_, args| explode(args)),
    generator("explode_outer", &[Any], |_, args| Ok(Generator { is_outer: true, ..explode(args)? })),
    generator("posexplode", &[Any], |_, args| Ok(Generator { has_position: true, ..explode(args)? })),
    generator("posexplode_outer", &[Any], |_, args| {
        Ok(Generator { has_position: true, is_outer: true, ..explode(args)? })
    }),
    generator("inline", &[Array], |_, mut args| inline(args.remove(0))),
    generator("inline_outer", &[Array], |_, mut args| {
        Ok(Generator { is_outer: true, ..inline(args.remove(0))? })
    }),
    generator("stack", &[Int, Any, Many(&Any)], stack),
    generator("range", &[Long, Maybe(&Long)], range),
    generator("json_tuple", &[Text, Text, Many(&Text)], |typer, args| {
        one_row(typer, typer.failing(OnFailure::Count).call("$json_keys", args)?)
    }),
    generator("parse_url_tuple", &[Text, Text, Many(&Text)], parse_url_tuple),
];

fn explode(mut args: Vec<Expr>) -> Result<Generator> {
    let array = args.remove(0);
    if array.ty().element().is_none() {
        bail!(Usage, "explode takes an array or a map, and {array} is a {}", array.ty());
    }
    Ok(Generator {
        spreads_fields: matches!(array.ty(), Type::Map(..)),
        array,
        has_position: false,
        is_outer: false,
    })
}

fn inline(array: Expr) -> Result<Generator> {
    if !matches!(array.ty().element(), Some(Type::Struct(_))) {
        bail!(Usage, "inline takes an array of structs, and {array} is a {}", array.ty());
    }
    Ok(Generator { array, spreads_fields: true, has_position: false, is_outer: false })
}

fn one_row(typer: &Typer, fields: Expr) -> Result<Generator> {
    inline(typer.call("array", vec![fields])?)
}

fn stack(typer: &Typer, args: Vec<Expr>) -> Result<Generator> {
    let rows @ 1..=100_000 = constant_integer(&args[0], "the number of stack's rows")? as usize else {
        bail!(Usage, "stack gives 1 to 100000 rows");
    };
    let width = (args.len() - 1).div_ceil(rows);
    let value = |index: usize| args.get(1 + index).cloned().unwrap_or(Expr::null(&Type::Null));
    let row = |row: usize| {
        typer.struct_of((0..width).map(|column| (format!("col{column}"), value(row * width + column))))
    };
    inline(typer.call("array", (0..rows).map(row).collect())?)
}

/// From the start, or 0, up to but without the end.
fn range(typer: &Typer, mut args: Vec<Expr>) -> Result<Generator> {
    let last = typer.call("-", vec![args.pop().expect("there is an end"), Expr::integer(1, Type::Int)])?;
    let first = args.pop().unwrap_or(Expr::integer(0, Type::BigInt));
    let has_rows = typer.call("<=", vec![first.clone(), last.clone()])?;
    let numbers = typer.case(vec![(has_rows, typer.call("sequence", vec![first, last])?)], None)?;
    inline(typer.each(numbers, |number, _| Ok(typer.struct_of([("id", number)])))?)
}

fn parse_url_tuple(typer: &Typer, mut args: Vec<Expr>) -> Result<Generator> {
    let fields = typer.sharing(args.remove(0), |url| {
        let mut fields = Vec::new();
        for (index, part) in args.iter().enumerate() {
            let words = super::constant_text(part, "a part of the URL")?.splitn(2, ':').map(Expr::text);
            fields.push((
                format!("c{index}"),
                typer.call("parse_url", [url.clone()].into_iter().chain(words).collect())?,
            ));
        }
        Ok(typer.struct_of(fields))
    })?;
    one_row(typer, fields)
}
