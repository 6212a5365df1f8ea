//! Functions that need OVER. Every aggregate may have it too.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::Type;

use super::Param::{Any, Int, Long, Many, Maybe, Or};
use super::constant_integer;
use super::definition::{AddWindow, Function, window};
use crate::aggregate::WindowFunction;
use crate::expr::Expr;
use crate::typer::Typer;

/// Hive lets the ranks have arguments, and ignores them.
pub static FUNCTIONS: &[Function] = &[
    window("row_number", &[], |_, _, _, add| add(WindowFunction::RowNumber)),
    window("rank", &[Many(&Any)], |_, _, _, add| add(WindowFunction::Rank)),
    window("dense_rank", &[Many(&Any)], |_, _, _, add| add(WindowFunction::DenseRank)),
    window("percent_rank", &[], |_, _, _, add| add(WindowFunction::PercentRank)),
    window("cume_dist", &[], |_, _, _, add| add(WindowFunction::CumeDist)),
    window("ntile", &[Int], |_, args, _, add| {
        add(WindowFunction::Ntile(positive(&args[0], "the number of tiles")? as u32))
    }),
    window("lag", &[Any, Or(&Int, "1"), Maybe(&Any)], |typer, args, skips_nulls, add| {
        shift(typer, args, -1, skips_nulls, add)
    }),
    window("lead", &[Any, Or(&Int, "1"), Maybe(&Any)], |typer, args, skips_nulls, add| {
        shift(typer, args, 1, skips_nulls, add)
    }),
    window("nth_value", &[Any, Long], |_, mut args, skips_nulls, add| {
        let nth = positive(&args[1], "the number of the value")?;
        add(WindowFunction::Nth { arg: args.remove(0), nth, skips_nulls })
    }),
];

fn positive(arg: &Expr, what: &str) -> Result<u64> {
    match constant_integer(arg, what)? {
        number @ 1.. => Ok(number as u64),
        _ => bail!(Usage, "{what} must be at least 1"),
    }
}

fn shift(
    typer: &Typer,
    mut args: Vec<Expr>,
    direction: i64,
    skips_nulls: bool,
    add: AddWindow,
) -> Result<Expr> {
    let rows = direction * constant_integer(&args[1], "the offset of lag or lead")?;
    let default = args.drain(2..).next();
    let arg = args.remove(0);
    let Some(default) = default else { return add(WindowFunction::Shift { arg, rows, skips_nulls }) };
    // The default is for a row that is not there, and not for one whose value is NULL.
    let marker = if skips_nulls { arg.clone() } else { Expr::truth(true) };
    let is_missing = typer.is_null(add(WindowFunction::Shift { arg: marker, rows, skips_nulls })?);
    let value = add(WindowFunction::Shift { arg, rows, skips_nulls })?;
    let default = if *value.ty() == Type::String { default } else { typer.cast(default, value.ty())? };
    typer.case(vec![(is_missing, default)], Some(value))
}
