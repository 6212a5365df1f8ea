//! A result as delimited text.

use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::buffer::NullBuffer;
use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::join;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::Finish;

use super::{Heading, Sink};
use crate::text::TextOutput;
use crate::values::bytes::restore;
use crate::values::format::{Formatter, formatter};

pub struct TextSink {
    output: Arc<TextOutput>,
    spans: Vec<Option<usize>>,
    name: String,
    writer: Mutex<Option<Box<dyn Finish>>>,
}

enum Values<'a> {
    /// The output's own text.
    Spans(&'a StringViewArray),
    Strings(&'a StringViewArray),
    /// Numbers and dates, none of whose characters is the delimiter.
    Harmless(Formatter<'a>),
    Other(Formatter<'a>),
}

struct Column<'a> {
    values: Values<'a>,
    nulls: Option<NullBuffer>,
    null: Vec<u8>,
}

impl TextSink {
    pub fn new(
        output: Arc<TextOutput>,
        heading: &Heading,
        header: Vec<u8>,
        name: &str,
        writer: Box<dyn Finish>,
    ) -> Result<TextSink> {
        let sink = TextSink {
            output,
            spans: heading.spans.clone(),
            name: name.into(),
            writer: Mutex::new(Some(writer)),
        };
        sink.pass_on(header).map(|()| sink)
    }

    fn pass_on(&self, mut text: Vec<u8>) -> Result<()> {
        restore(&mut text);
        join::Sink::write(self, &text)
    }

    fn column<'a>(&self, array: &'a ArrayRef, span: Option<usize>) -> Result<Column<'a>> {
        let delimiter = self.output.writing.format.delimiter.bytes();
        let is_harmless = array.data_type().is_primitive()
            && !delimiter[0].is_ascii_alphanumeric()
            && !b"+-.: ".contains(&delimiter[0]);
        let values = match array.as_string_view_opt() {
            Some(strings) if span.is_some() => Values::Spans(strings),
            Some(strings) => Values::Strings(strings),
            None if is_harmless => Values::Harmless(formatter(array)?),
            None => Values::Other(formatter(array)?),
        };
        Ok(Column {
            values,
            nulls: array.logical_nulls(),
            null: vec![&self.output.null[..]; span.unwrap_or(1)].join(delimiter),
        })
    }
}

impl join::Sink for TextSink {
    fn write(&self, text: &[u8]) -> Result<()> {
        lock(&self.writer)
            .as_mut()
            .map_or(Ok(()), |writer| writer.write_all(text))
            .context(Kind::Output, &self.name)
    }
}

impl Sink for TextSink {
    fn as_text(&self) -> Option<&dyn join::Sink> {
        Some(self)
    }

    fn write(&self, batch: &RecordBatch) -> Result<()> {
        let columns = batch
            .columns()
            .iter()
            .zip(&self.spans)
            .map(|(array, &span)| self.column(array, span))
            .collect::<Result<Vec<_>>>()?;
        let (mut text, mut value) = (Vec::with_capacity(1 << 20), Vec::new());
        for row in 0..batch.num_rows() {
            for (index, column) in columns.iter().enumerate() {
                if index > 0 {
                    self.output.writing.push_delimiter(&mut text);
                }
                match &column.values {
                    _ if column.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {
                        text.extend_from_slice(&column.null)
                    }
                    Values::Spans(spans) => text.extend_from_slice(spans.value(row).as_bytes()),
                    Values::Strings(strings) => {
                        self.output.write(Some(strings.value(row).as_bytes()), &mut text)?
                    }
                    Values::Harmless(format) => format(row, &mut text),
                    Values::Other(format) => {
                        value.clear();
                        format(row, &mut value);
                        self.output.write(Some(&value), &mut text)?;
                    }
                }
            }
            text.push(b'\n');
        }
        self.pass_on(text)
    }

    fn finish(&self) -> Result<()> {
        lock(&self.writer).take().map_or(Ok(()), Finish::finish).context(Kind::Output, &self.name)
    }
}
