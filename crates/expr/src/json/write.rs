//! Columns to JSON.

use arrow::array::{Array, AsArray};
use base64::Engine;
use mrjoin_values::format::{self, Formatter, Style, enclose, json_string};
use mrjoin_values::nested::Lists;
use mrjoin_values::{Dialect, Type, column};

use crate::java::DatePattern;

/// Whose JSON is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    /// It leaves NULL fields out, and gives a time its zone.
    Spark,
    Hive,
}

/// Unlike other formatters, this one takes a null too.
pub fn writer<'a>(
    column: &'a dyn Array,
    ty: &'a Type,
    writing: Writing,
    dialect: &'a Dialect,
) -> Formatter<'a> {
    let write = value_writer(column, ty, writing, dialect);
    Box::new(
        move |row, out| if column.is_null(row) { out.extend_from_slice(b"null") } else { write(row, out) },
    )
}

fn quoted<'a>(write: impl Fn(usize, &mut Vec<u8>) + 'a) -> Formatter<'a> {
    Box::new(move |row, out| {
        let mut text = Vec::new();
        write(row, &mut text);
        json_string(&text, out);
    })
}

fn value_writer<'a>(
    column: &'a dyn Array,
    ty: &'a Type,
    writing: Writing,
    dialect: &'a Dialect,
) -> Formatter<'a> {
    let plain = || format::formatter(column, ty, Style::Cast);
    match ty {
        Type::Array(element) => {
            let lists = Lists::of(column);
            let element = writer(lists.elements(), element, writing, dialect);
            Box::new(move |row, out| enclose(b"[]", b",", lists.range(row), out, &element))
        }
        Type::Map(key, value) => {
            let lists = Lists::of(column);
            let entries = lists.elements().as_struct();
            let key = quoted(format::formatter(entries.column(0), key, Style::Cast));
            let value = writer(entries.column(1), value, writing, dialect);
            Box::new(move |row, out| {
                enclose(b"{}", b",", lists.range(row), out, |entry, out| {
                    key(entry, out);
                    out.push(b':');
                    value(entry, out);
                })
            })
        }
        Type::Struct(fields) => {
            let columns = fields.iter().zip(column.as_struct().columns());
            let members: Vec<_> = columns
                .map(|(field, own)| (&field.name, own, writer(own, &field.ty, writing, dialect)))
                .collect();
            Box::new(move |row, out| {
                let written =
                    members.iter().filter(|(_, own, _)| writing == Writing::Hive || own.is_valid(row));
                enclose(b"{}", b",", written, out, |(name, _, value), out| {
                    json_string(name.as_bytes(), out);
                    out.push(b':');
                    value(row, out);
                })
            })
        }
        Type::Binary => quoted(|row, out| {
            out.extend(base64::prelude::BASE64_STANDARD.encode(column.as_binary_view().value(row)).bytes())
        }),
        Type::Timestamp if writing == Writing::Spark => {
            let pattern =
                DatePattern::new(b"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", dialect).expect("it is well-formed");
            quoted(move |row, out| pattern.write(column::values::<i64>(column)[row], &dialect.zone, out))
        }
        Type::Float | Type::Double => {
            let (number, word) = (plain(), quoted(plain()));
            Box::new(move |row, out| {
                if column::values::<f64>(column)[row].is_finite() { number(row, out) } else { word(row, out) }
            })
        }
        _ if ty.is_text() => Box::new(|row, out| json_string(column.as_binary_view().value(row), out)),
        _ if ty.is_temporal() => quoted(plain()),
        _ => plain(),
    }
}
