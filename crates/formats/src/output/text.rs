//! A result as lines of text.

use std::sync::Mutex;

use arrow::array::AsArray;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::join;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;
use mrjoin_expr::json::{self, Writing};
use mrjoin_values::format::{Style, formatter};
use mrjoin_values::{Batch, Type, nested};

use super::lines::{self, Column, Values};
use super::{Encoding, Output, Sink, serde_text};
use crate::layout::{Syntax, TextLayout};
use crate::text::TextOutput;

pub struct TextSink {
    output: Output,
    name: String,
    out: Mutex<Option<Box<dyn Finish>>>,
}

impl TextSink {
    pub fn new(output: Output, name: &str, out: Box<dyn Finish>) -> Result<TextSink> {
        let header = output.header()?;
        let sink = TextSink { output, name: name.into(), out: Mutex::new(Some(out)) };
        join::Sink::write(&sink, &header).map(|()| sink)
    }

    fn delimited(&self, batch: &Batch, output: &TextOutput, text: &mut Vec<u8>) -> Result<()> {
        let delimiter = output.writing.format.delimiter.written();
        let (mut columns, mut field) = (Vec::new(), 0);
        for (column, &span) in batch.columns.iter().zip(&self.output.spans) {
            columns.push(match span {
                Some(width) => Column::new(
                    column,
                    Values::Verbatim(column.as_binary_view()),
                    &vec![&output.null[..]; width].join(delimiter.bytes()),
                ),
                None => Column::delimited(column, &self.output.fields[field].ty, output),
            });
            field += span.unwrap_or(1);
        }
        lines::write(&columns, batch.rows, delimiter.bytes(), text)
    }

    fn declared(&self, batch: &Batch, layout: &TextLayout, text: &mut Vec<u8>) -> Result<()> {
        let Output { fields, dialect, .. } = &self.output;
        if let Syntax::Json { is_hives } = layout.syntax {
            let (rows, ty) =
                (nested::structs(batch.columns.clone(), None, batch.rows), Type::Struct(fields[..].into()));
            let write =
                json::writer(&rows, &ty, if is_hives { Writing::Hive } else { Writing::Spark }, dialect);
            return lines::write(&[Column::new(&rows, Values::Harmless(write), b"")], batch.rows, b"", text);
        }
        let output = serde_text::output_of(layout);
        let columns: Vec<_> = batch
            .columns
            .iter()
            .zip(fields)
            .map(|(column, field)| serde_text::column(column, &field.ty, layout, &output))
            .collect();
        lines::write(&columns, batch.rows, layout.schema.format.delimiter.bytes(), text)
    }

    /// The shells quote nothing.
    fn printed(&self, batch: &Batch, text: &mut Vec<u8>) -> Result<()> {
        let style = if self.output.dialect.is_hive() { Style::HiveShell } else { Style::SparkShell };
        let columns = batch.columns.iter().zip(&self.output.fields);
        let columns: Vec<_> = columns
            .map(|(column, field)| {
                Column::new(column, Values::Harmless(formatter(column, &field.ty, style)), b"NULL")
            })
            .collect();
        lines::write(&columns, batch.rows, b"\t", text)
    }
}

impl join::Sink for TextSink {
    fn write(&self, text: &[u8]) -> Result<()> {
        lock(&self.out).as_mut().map_or(Ok(()), |out| out.write_all(text)).context(Kind::Output, &self.name)
    }
}

impl Sink for TextSink {
    fn write(&self, batch: &Batch) -> Result<()> {
        let mut text = Vec::with_capacity((batch.rows * 16 * self.output.fields.len()).min(1 << 20));
        match &self.output.encoding {
            Encoding::Text { output, .. } => self.delimited(batch, output, &mut text)?,
            Encoding::Declared { layout, .. } => self.declared(batch, layout, &mut text)?,
            _ => self.printed(batch, &mut text)?,
        }
        join::Sink::write(self, &text)
    }

    fn finish(&self) -> Result<()> {
        lock(&self.out).take().map_or(Ok(()), Finish::finish).context(Kind::Output, &self.name)
    }

    fn as_text(&self) -> Option<&dyn join::Sink> {
        Some(self)
    }
}
