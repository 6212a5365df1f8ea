//! Delimiters and quoting.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Codec, LineBreaks, is_line_end};
use crate::error::{Result, bail};
use crate::text::Shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Delimiter {
    Byte(u8),
    /// Runs of spaces and tabs.
    Spaces,
}

impl Delimiter {
    pub const TAB: Delimiter = Delimiter::Byte(b'\t');
    pub const COMMA: Delimiter = Delimiter::Byte(b',');
    pub const SEMICOLON: Delimiter = Delimiter::Byte(b';');
    pub const CTRL_A: Delimiter = Delimiter::Byte(1);

    /// The usual delimiters, under names that need no quoting in a shell.
    pub const NAMED: [(&str, Delimiter); 6] = [
        ("tab", Delimiter::TAB),
        ("comma", Delimiter::COMMA),
        ("semicolon", Delimiter::SEMICOLON),
        ("pipe", Delimiter::Byte(b'|')),
        ("ctrl-a", Delimiter::CTRL_A),
        ("spaces", Delimiter::Spaces),
    ];

    /// What a file's suffix, compression aside, says of its delimiter.
    pub fn of_file(name: &str) -> Option<Delimiter> {
        match Codec::split_suffix(name).0.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "csv" => Some(Delimiter::COMMA),
            "tsv" => Some(Delimiter::TAB),
            _ => None,
        }
    }

    /// The byte that stands between values when they are written.
    pub fn byte(self) -> u8 {
        match self {
            Delimiter::Byte(byte) => byte,
            Delimiter::Spaces => b'\t',
        }
    }
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(&(_, named)) = Delimiter::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Ok(named);
        }
        let byte = match text.as_bytes() {
            [byte] => Some(*byte),
            br"\t" => Some(b'\t'),
            [b'\\', b'x', _, _] => u8::from_str_radix(&text[2..], 16).ok(),
            [b'\\', _, _, _] => u8::from_str_radix(&text[1..], 8).ok(),
            _ => None,
        };
        match byte {
            Some(b'\n' | b'\r' | b'"') => Err("a line end or a quote cannot be the delimiter"),
            Some(byte) => Ok(Delimiter::Byte(byte)),
            None => Err(r"expected one byte, tab, comma, semicolon, pipe, ctrl-a, spaces, \t, \001 or \x01"),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Delimiter::NAMED.iter().find(|(_, named)| named == self) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, r"\x{:02x}", self.byte()),
        }
    }
}

impl TryFrom<String> for Delimiter {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Delimiter> for String {
    fn from(delimiter: Delimiter) -> String {
        delimiter.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    pub delimiter: Delimiter,
    /// RFC 4180 quoting.
    pub quotes: bool,
}

impl Format {
    pub fn new(delimiter: Delimiter, quotes: Option<bool>) -> Format {
        let usually_quoted = matches!(delimiter, Delimiter::COMMA | Delimiter::SEMICOLON);
        Format { delimiter, quotes: quotes.unwrap_or(usually_quoted) }
    }

    /// How a missing value is written: as Hive does in Hive's format, and otherwise as nothing.
    pub fn null(self) -> &'static [u8] {
        if self.delimiter == Delimiter::CTRL_A { br"\N" } else { b"" }
    }

    pub(super) fn is_delimiter(self, byte: u8) -> bool {
        byte == self.delimiter.byte() || (self.delimiter == Delimiter::Spaces && byte == b' ')
    }
}

/// How values are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writing {
    pub format: Format,
    pub line_breaks: LineBreaks,
}

impl Writing {
    pub fn delimiter(self) -> u8 {
        self.format.delimiter.byte()
    }

    /// Whether a plain row of `input` can be copied as it is, without a look at its values.
    pub fn can_copy(self, input: Format) -> bool {
        input.delimiter.byte() == self.delimiter() && (input.quotes || !self.format.quotes)
    }

    /// Appends values with delimiters between them.
    pub fn write_all<'a>(self, values: impl IntoIterator<Item = &'a [u8]>, out: &mut Vec<u8>) -> Result<()> {
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                out.push(self.delimiter());
            }
            self.write(value, out)?;
        }
        Ok(())
    }

    /// Appends a value, quoted if need be. One that would shift a column or break the row is an error.
    fn write(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (delimiter, quotes) = (self.delimiter(), self.format.quotes);
        let is_special = |byte: u8| (byte == delimiter) | is_line_end(byte) | (quotes & (byte == b'"'));
        // Without an early exit the loop is vectorised.
        if !value.iter().fold(false, |found, &byte| found | is_special(byte)) {
            out.extend_from_slice(value);
            return Ok(());
        }
        let shown = Shown(value);
        let breaks_line = value.iter().copied().any(is_line_end);
        if breaks_line && self.line_breaks == LineBreaks::Forbidden {
            bail!(
                Data,
                "{shown} holds a line break, at which Hadoop would cut the row; \
                 leave the column out with --select, or use mrjoin run"
            );
        }
        if !quotes {
            let what = if breaks_line { "a line break" } else { "the output's delimiter" };
            bail!(Data, "{shown} holds {what}, and the output is unquoted; use --output-delimiter comma");
        }
        out.push(b'"');
        for &byte in value {
            if byte == b'"' {
                out.push(b'"');
            }
            out.push(byte);
        }
        out.push(b'"');
        Ok(())
    }
}
