//! Values as a declared table's SerDe writes them.

use arrow::array::{Array, ArrayRef, AsArray};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::rows::{LineBreaks, Writing};
use mrjoin_core::text::Shown;
use mrjoin_values::format::{Style, formatter};
use mrjoin_values::nested::Lists;
use mrjoin_values::{Field, Type};

use super::lines::{Column, Values, Writer};
use crate::layout::{Syntax, TextLayout};
use crate::text::TextOutput;

pub fn output_of(layout: &TextLayout) -> TextOutput {
    let writing = Writing { format: layout.schema.format, line_breaks: LineBreaks::Forbidden };
    TextOutput { writing, null: layout.nulls.first().map_or(Vec::new(), |null| null.to_vec()) }
}

/// How many separators a type needs.
fn levels(ty: &Type) -> usize {
    match ty {
        Type::Array(element) => 1 + levels(element),
        Type::Map(key, value) => 2 + levels(key).max(levels(value)),
        Type::Struct(fields) => 1 + fields.iter().map(|field| levels(&field.ty)).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn check(layout: &TextLayout, fields: &[Field]) -> Result<()> {
    match (&layout.syntax, fields.iter().find(|field| levels(&field.ty) > layout.separators.len())) {
        (Syntax::Pattern(_), _) => bail!(Usage, "writing with RegexSerDe is not supported, as in Hive"),
        (Syntax::Lines, _) if fields.len() != 1 => bail!(Usage, "the format text takes just one column"),
        (Syntax::Json { .. }, _) | (_, None) => Ok(()),
        (_, Some(field)) => bail!(
            Usage,
            "{} is a {}, which nests more deeply than this text format can",
            field.name,
            field.ty
        ),
    }
}

pub fn column<'a>(
    column: &'a ArrayRef,
    ty: &'a Type,
    layout: &'a TextLayout,
    output: &'a TextOutput,
) -> Column<'a> {
    let values = match layout.syntax {
        Syntax::OpenCsv { quote, escape } => Values::Other(quoted(column, ty, quote, escape)),
        Syntax::Delimited if !ty.is_nested() && *ty != Type::Binary => {
            return Column::delimited(column, ty, output);
        }
        Syntax::Delimited if !ty.is_nested() => Values::Other(Box::new(|row, out| {
            output.write(Some(BASE64_STANDARD.encode(column.as_binary_view().value(row)).as_bytes()), out)
        })),
        _ => Values::Other(separated(column, ty, 0, layout, &output.null)),
    };
    Column::new(column, values, &output.null)
}

fn refuse_line_break(text: &[u8]) -> Result<()> {
    if memchr::memchr2(b'\n', b'\r', text).is_some() {
        bail!(
            Data / LeaveTheColumnOut,
            "{} holds a line break, at which Hadoop would cut the row",
            Shown(text)
        );
    }
    Ok(())
}

/// opencsv quotes every value. It reads a backslash as an escape even where it would not write one.
fn quoted<'a>(column: &'a dyn Array, ty: &'a Type, quote: u8, escape: u8) -> Writer<'a> {
    let format = formatter(column, ty, Style::Cast);
    Box::new(move |row, out| {
        let mut text = Vec::new();
        format(row, &mut text);
        refuse_line_break(&text)?;
        out.push(quote);
        for byte in text {
            if byte == quote || byte == escape {
                out.push(byte);
            }
            out.push(byte);
        }
        out.push(quote);
        Ok(())
    })
}

/// With a separator of its own for each level.
fn separated<'a>(
    column: &'a dyn Array,
    ty: &'a Type,
    level: usize,
    layout: &'a TextLayout,
    null: &'a [u8],
) -> Writer<'a> {
    let member = |column: &'a ArrayRef, ty: &'a Type, level: usize| -> Writer<'a> {
        let write = separated(column, ty, level, layout, null);
        Box::new(move |row, out| {
            if column.is_valid(row) {
                return write(row, out);
            }
            out.extend_from_slice(null);
            Ok(())
        })
    };
    let separator = move |index: usize, level: usize, out: &mut Vec<u8>| {
        out.extend((index > 0).then(|| layout.separators[level]))
    };
    let members = |columns: &'a [ArrayRef], types: Vec<&'a Type>, level: usize| -> Writer<'a> {
        let writers: Vec<_> = columns.iter().zip(types).map(|(own, ty)| member(own, ty, level + 1)).collect();
        Box::new(move |row, out| {
            writers.iter().enumerate().try_for_each(|(index, write)| {
                separator(index, level, out);
                write(row, out)
            })
        })
    };
    let element = match ty {
        Type::Struct(fields) => {
            return members(
                column.as_struct().columns(),
                fields.iter().map(|field| &field.ty).collect(),
                level,
            );
        }
        Type::Array(element) => member(Lists::of(column).elements(), element, level + 1),
        Type::Map(key, value) => {
            members(Lists::of(column).elements().as_struct().columns(), vec![key, value], level + 1)
        }
        _ => return leaf(column, ty, level, layout),
    };
    Box::new(move |row, out| {
        Lists::of(column).range(row).enumerate().try_for_each(|(index, own)| {
            separator(index, level, out);
            element(own, out)
        })
    })
}

/// Hive writes a separator in a value as it stands, and later reads other rows. That is an error here.
fn leaf<'a>(column: &'a dyn Array, ty: &'a Type, level: usize, layout: &'a TextLayout) -> Writer<'a> {
    let format = formatter(column, ty, Style::Cast);
    let delimiter = layout.schema.format.delimiter.bytes().first().filter(|_| layout.syntax != Syntax::Lines);
    let is_separator = move |byte: &u8| Some(byte) == delimiter || layout.separators[..level].contains(byte);
    Box::new(move |row, out| {
        let start = out.len();
        match ty {
            Type::Binary => out.extend(BASE64_STANDARD.encode(column.as_binary_view().value(row)).bytes()),
            _ => format(row, out),
        }
        let Syntax::Escaped(escape) = layout.syntax else {
            if out[start..].iter().any(is_separator) {
                bail!(
                    Data / QuotedOutput,
                    "{} holds one of the output's delimiters, and the output is unquoted",
                    Shown(&out[start..])
                );
            }
            return refuse_line_break(&out[start..]);
        };
        let needs_escape = |byte: &u8| is_separator(byte) || [escape, b'\n', b'\r'].contains(byte);
        if out[start..].iter().any(needs_escape) {
            for byte in out.split_off(start) {
                match byte {
                    b'\n' => out.extend([escape, b'n']),
                    b'\r' => out.extend([escape, b'r']),
                    _ if needs_escape(&byte) => out.extend([escape, byte]),
                    _ => out.push(byte),
                }
            }
        }
        Ok(())
    })
}
