//! `printf`, with the usual part of Java's formats.

use mrjoin_core::error::{Result, bail};
use mrjoin_values::{Type, chars};

use super::Param::{Any, Int, Many, Text};
use super::constant_text;
use super::definition::{Function, kernel, rewrite};
use crate::expr::Expr;
use crate::typer::Typer;

const WIDEST: i32 = 10_000;

pub static FUNCTIONS: &[Function] = &[
    rewrite("printf format_string", &[Text, Many(&Any)], printf),
    kernel("$widened", &[Text, Int, Text], Text, |input| input.map(widened)).infallible(),
];

/// What follows a `%`, such as `05d` or `,.2f`.
struct Conversion<'a> {
    flags: &'a str,
    width: i32,
    precision: Option<u8>,
    letter: char,
}

impl<'a> Conversion<'a> {
    /// With it comes the rest of the format.
    fn parse(text: &'a str) -> Option<(Conversion<'a>, &'a str)> {
        let (flags, text) = text.split_at(text.find(|sign| !"-0,".contains(sign))?);
        let (numbers, text) = text.split_at(text.find(|sign: char| sign != '.' && !sign.is_ascii_digit())?);
        let (width, precision) = match numbers.split_once('.') {
            Some((width, precision)) => (width, Some(precision.parse().ok().filter(|&places| places <= 18)?)),
            None => (numbers, None),
        };
        let width = if width.is_empty() { 0 } else { width.parse().ok().filter(|&width| width <= WIDEST)? };
        let mut rest = text.chars();
        Some((Conversion { flags, width, precision, letter: rest.next()? }, rest.as_str()))
    }

    fn of(&self, typer: &Typer, value: Expr) -> Result<Expr> {
        let digits = |value: Expr, places: u8| {
            let rounded = typer.cast(value, &Type::Decimal(38, places as _))?;
            let grouped = typer.call("format_number", vec![rounded, Expr::integer(places, Type::Int)])?;
            if self.flags.contains(',') {
                Ok(grouped)
            } else {
                typer.call("replace", vec![grouped, Expr::text(",")])
            }
        };
        let text = match (self.letter, self.precision) {
            ('s', None) => typer.cast(value, &Type::String)?,
            ('d', None) if value.ty().is_integer() => digits(value, 0)?,
            ('f', places) if value.ty().is_number() && !value.ty().is_integer() => {
                digits(value, places.unwrap_or(6))?
            }
            _ => bail!(Usage, "printf of a {} with %{} is not supported", value.ty(), self.letter),
        };
        // Java cuts even the word for NULL to the precision.
        let null = &"null"[..usize::from(self.precision.unwrap_or(4).min(4))];
        let text = typer.coalesce(vec![text, Expr::text(null)])?;
        typer.call("$widened", vec![text, Expr::integer(self.width, Type::Int), Expr::text(self.flags)])
    }
}

fn printf(typer: &Typer, mut args: Vec<Expr>) -> Result<Expr> {
    let format = args.remove(0);
    let (mut rest, mut values, mut pieces) =
        (constant_text(&format, "the format")?, args.into_iter(), Vec::new());
    while let Some((plain, after)) = rest.split_once('%') {
        let Some((conversion, after)) = Conversion::parse(after) else {
            bail!(Usage, "the format %{after} is not supported")
        };
        pieces.push(Expr::text(plain));
        pieces.push(match conversion.letter {
            '%' => Expr::text("%"),
            'n' => Expr::text("\n"),
            _ => match values.next() {
                Some(value) => conversion.of(typer, value)?,
                None => bail!(Usage, "the format takes more values than it is given"),
            },
        });
        rest = after;
    }
    pieces.push(Expr::text(rest));
    typer.call("concat", pieces)
}

fn widened(text: &[u8], width: i32, flags: &[u8]) -> Vec<u8> {
    let missing = (width as usize).saturating_sub(chars::count(text));
    if flags.contains(&b'-') {
        [text, &b" ".repeat(missing)].concat()
    } else if flags.contains(&b'0') && text.last().is_some_and(u8::is_ascii_digit) {
        let (sign, digits) = text.split_at(usize::from(text.starts_with(b"-")));
        [sign, &b"0".repeat(missing), digits].concat()
    } else {
        [&b" ".repeat(missing), text].concat()
    }
}
