//! Writes a batch as lines, given how each column's values are written.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::NullBuffer;
use mrjoin_core::append::append;
use mrjoin_core::error::Result;
use mrjoin_values::format::{Formatter, Style, formatter};
use mrjoin_values::{Type, column};

use crate::text::TextOutput;

/// Appends the value in a row, which is not null.
pub type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

pub enum Values<'a> {
    /// The output's own text.
    Verbatim(&'a BinaryViewArray),
    Strings(&'a BinaryViewArray, &'a TextOutput),
    /// None of its characters needs a second look.
    Harmless(Formatter<'a>),
    Other(Writer<'a>),
}

pub struct Column<'a> {
    values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
    null: Vec<u8>,
}

impl<'a> Column<'a> {
    pub fn new(column: &'a dyn Array, values: Values<'a>, null: &[u8]) -> Column<'a> {
        Column { values, nulls: column::nulls_of(column), null: null.to_vec() }
    }

    /// Quoted or escaped where the output needs that.
    pub fn delimited(column: &'a ArrayRef, ty: &'a Type, output: &'a TextOutput) -> Column<'a> {
        let delimiter = output.writing.format.delimiter.bytes()[0];
        let format = formatter(column, ty, Style::Cast);
        let values = match column.as_binary_view_opt() {
            Some(strings) => Values::Strings(strings, output),
            None if !ty.is_nested()
                && !delimiter.is_ascii_alphanumeric()
                && !b"+-.: ".contains(&delimiter) =>
            {
                Values::Harmless(format)
            }
            None => Values::Other(Box::new(move |row, out| {
                let mut text = Vec::new();
                format(row, &mut text);
                output.write(Some(&text), out)
            })),
        };
        Column::new(column, values, &output.null)
    }
}

pub fn write(columns: &[Column], rows: usize, delimiter: &[u8], out: &mut Vec<u8>) -> Result<()> {
    for row in 0..rows {
        for (index, column) in columns.iter().enumerate() {
            match delimiter {
                _ if index == 0 => {}
                [byte] => out.push(*byte),
                _ => out.extend_from_slice(delimiter),
            }
            match &column.values {
                _ if column.nulls.is_some_and(|nulls| nulls.is_null(row)) => append(out, &column.null),
                Values::Verbatim(texts) => append(out, texts.value(row)),
                Values::Strings(strings, output) => output.write(Some(strings.value(row)), out)?,
                Values::Harmless(format) => format(row, out),
                Values::Other(write) => write(row, out)?,
            }
        }
        out.push(b'\n');
    }
    Ok(())
}
