//! Values to bytes.

use serde::{Deserialize, Serialize};

use super::{Delimiter, Format, LineBreaks, Run, is_line_end};
use crate::append::append;
use crate::error::{Result, bail};
use crate::text::Shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Null,
    /// Known to be no null, even if it looks like one.
    Text(&'a [u8]),
    /// From a source that cannot say whether it is a null. It is written as it stands.
    Plain(&'a [u8]),
}

/// How values are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writing {
    pub format: Format,
    pub line_breaks: LineBreaks,
}

impl Writing {
    #[inline(always)]
    pub fn push_delimiter(&self, out: &mut Vec<u8>) {
        match &self.format.delimiter {
            Delimiter::Byte(byte) => out.push(*byte),
            other => out.extend_from_slice(other.bytes()),
        }
    }

    /// Whether a plain row of `input` can be copied as it is, without a look at its values.
    pub fn can_copy(self, input: Format) -> bool {
        let output = self.format;
        matches!(output.delimiter, Delimiter::Byte(_))
            && input.delimiter.written() == output.delimiter
            && (input.quotes || !output.quotes)
            && (input.escapes || !output.escapes)
            && self.keeps_nulls(input)
    }

    fn keeps_nulls(self, input: Format) -> bool {
        self.format.is_null(input.null()) || !self.converts_nulls(input)
    }

    fn converts_nulls(self, input: Format) -> bool {
        input.tells_null_from_empty() && self.format.tells_null_from_empty()
    }

    /// Appends values with delimiters between them.
    pub fn write_all<'a>(
        &self,
        values: impl IntoIterator<Item = Value<'a>>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                self.push_delimiter(out);
            }
            self.write(value, out)?;
        }
        Ok(())
    }

    /// Appends adjacent columns of a row that was read as `input`.
    #[inline(always)]
    pub fn write_columns(
        &self,
        mut run: Run,
        input: Format,
        has_one_null: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let plain_until = if self.keeps_nulls(input) { run.row.plain_until } else { 0 };
        if run.columns.end <= plain_until {
            if self.redelimit(run.bytes, input, has_one_null, out) {
                return Ok(());
            }
        } else if run.columns.start < plain_until {
            let (plain, rest) = run.clone().split_at(plain_until);
            if self.redelimit(plain.bytes, input, has_one_null, out) {
                self.push_delimiter(out);
                run = rest;
            }
        }
        self.write_each(run, input, has_one_null, out)
    }

    /// Appends plain values with other delimiters between them, unless one needs a closer look.
    #[inline(always)]
    fn redelimit(&self, span: &[u8], input: Format, has_one_null: bool, out: &mut Vec<u8>) -> bool {
        let Delimiter::Byte(delimiter) = self.format.delimiter else { return false };
        let (old, start) = (input.delimiter.bytes()[0], out.len());
        let (quotes, backslashes) = (self.format.quotes, self.format.escapes || has_one_null);
        append(out, span);
        let mut is_special = false;
        for (written, &byte) in out[start..].iter_mut().zip(span) {
            is_special |= (byte != old)
                & ((byte == delimiter) | (quotes & (byte == b'"')) | (backslashes & (byte == b'\\')));
            *written = if byte == old { delimiter } else { byte };
        }
        if is_special {
            out.truncate(start);
        }
        !is_special
    }

    fn write_each(&self, run: Run, input: Format, has_one_null: bool, out: &mut Vec<u8>) -> Result<()> {
        let (row, converts) = (run.row, self.converts_nulls(input));
        let value = |(column, text): (usize, _)| match converts {
            _ if has_one_null && text == br"\N" && !row.is_literal(column) => Value::Null,
            true if input.is_null(text) && !row.is_literal(column) => Value::Null,
            true if text != br"\N" || row.is_literal(column) => Value::Text(text),
            _ => Value::Plain(text),
        };
        self.write_all(run.columns.clone().zip(run.values()).map(value), out)
    }

    /// Appends a value, quoted or escaped if need be. One that would shift a column or break the row is an error.
    #[inline]
    pub fn write(&self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let format = self.format;
        let text = match value {
            Value::Null => format.null(),
            Value::Text(text) if format.is_null(text) && (format.quotes || format.escapes) => {
                return self.write_special(text, out);
            }
            Value::Text(text) | Value::Plain(text) => text,
        };
        let (delimiter, quotes, escapes) =
            (format.delimiter.bytes()[0], format.quotes, format.escapes_bare_values());
        let is_special = |byte: u8| {
            (byte == delimiter) | is_line_end(byte) | (quotes & (byte == b'"')) | (escapes & (byte == b'\\'))
        };
        // Without an early exit the loop is vectorised.
        if text.iter().fold(false, |found, &byte| found | is_special(byte)) && !format.is_null(text) {
            return self.write_special(text, out);
        }
        append(out, text);
        Ok(())
    }

    fn write_special(&self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let Format { delimiter, quotes, escapes } = self.format;
        let (shown, breaks_line) = (Shown(text), text.iter().copied().any(is_line_end));
        if self.format.escapes_bare_values() {
            for &byte in text {
                match byte {
                    b'\n' => out.extend_from_slice(br"\n"),
                    b'\r' => out.extend_from_slice(br"\r"),
                    _ if byte == b'\\' || byte == delimiter.bytes()[0] => out.extend([b'\\', byte]),
                    _ => out.push(byte),
                }
            }
        } else if breaks_line && self.line_breaks == LineBreaks::Forbidden {
            bail!(Data / LeaveTheColumnOut, "{shown} holds a line break, at which Hadoop would cut the row");
        } else if quotes {
            out.push(b'"');
            let (escape, mut start) = (if escapes { b'\\' } else { b'"' }, 0);
            for special in memchr::memchr2_iter(b'"', escape, text) {
                append(out, &text[start..special]);
                out.push(escape);
                start = special;
            }
            append(out, &text[start..]);
            out.push(b'"');
        } else {
            // A long delimiter may also start in the value, and end in the delimiter that follows it.
            let followed = [text, delimiter.bytes()].concat();
            if breaks_line || memchr::memmem::find(&followed, delimiter.bytes()) != Some(text.len()) {
                let what = if breaks_line { "a line break" } else { "the output's delimiter" };
                bail!(Data / QuotedOutput, "{shown} holds {what}, and the output is unquoted");
            }
            out.extend_from_slice(text);
        }
        Ok(())
    }
}
