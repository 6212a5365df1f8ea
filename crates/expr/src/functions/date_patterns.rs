//! Times to text and back, by Java's patterns.

use arrow::array::ArrayRef;
use mrjoin_core::error::Result;
use mrjoin_core::text::Shown;
use mrjoin_values::Type;
use mrjoin_values::calendar::SECOND;

use super::Param::{Any, Long, Maybe, Or, Text, Timestamp};
use super::definition::{Function, kernel, rewrite};
use super::exactly;
use crate::expr::Expr;
use crate::failure::{Fault, Outcome};
use crate::java::DatePattern;
use crate::kernels::Input;
use crate::typer::Typer;

const USUAL: &str = "yyyy-MM-dd HH:mm:ss";

pub static FUNCTIONS: &[Function] = &[
    kernel("date_format", &[Timestamp, Text], Text, date_format),
    rewrite("from_unixtime", &[Long, Or(&Text, USUAL)], |typer, args| {
        let [seconds, pattern] = exactly(args);
        typer.call("date_format", vec![typer.call("timestamp_seconds", vec![seconds])?, pattern])
    }),
    rewrite("unix_timestamp to_unix_timestamp", &[Maybe(&Any), Or(&Text, USUAL)], |typer, args| {
        match args.len() {
            1 => Ok(Expr::integer(typer.dialect.now.div_euclid(SECOND), Type::BigInt)),
            _ => typer.cast(read(typer, args, &Type::Timestamp)?, &Type::BigInt),
        }
    }),
    rewrite("to_date", &[Any, Maybe(&Text)], |typer, args| read(typer, args, &Type::Date)),
    rewrite("to_timestamp", &[Any, Maybe(&Text)], |typer, args| read(typer, args, &Type::Timestamp)),
    rewrite("try_to_timestamp", &[Any, Maybe(&Text)], |typer, args| {
        read(&typer.trying(), args, &Type::Timestamp)
    }),
    kernel("$read_time", &[Text, Text], Timestamp, |input| {
        let patterns = input.prepare(1, |pattern| DatePattern::for_reading(pattern, input.dialect))?;
        input.map(|text: &[u8], java: &[u8]| {
            let unfit =
                || Fault::BadValue(format!("{} does not fit the pattern {}", Shown(text), Shown(java)));
            patterns.with(java, |pattern| pattern.read(text, input.dialect).ok_or_else(unfit))
        })
    }),
];

/// A value that is a date or a time already needs no pattern. Without one, text is read as CAST reads it.
fn read(typer: &Typer, mut args: Vec<Expr>, to: &Type) -> Result<Expr> {
    let is_number = args[0].ty().is_number();
    let time = match args.len() {
        2 if !args[0].ty().is_temporal() => typer.call("$read_time", args)?,
        _ if is_number && *to == Type::Date => typer.cast(args.remove(0), &Type::String)?,
        _ => args.remove(0),
    };
    typer.cast(time, to)
}

fn date_format(input: &Input) -> Result<ArrayRef> {
    let patterns = input.prepare(1, |pattern| DatePattern::new(pattern, input.dialect))?;
    let (clock, pattern) = (input.arg::<i64>(0), input.arg::<&[u8]>(1));
    input.write(|row, out| -> Outcome<bool> {
        patterns.with(pattern(row), |pattern| {
            pattern.write(clock(row), &input.dialect.zone, out);
            Ok(true)
        })
    })
}
