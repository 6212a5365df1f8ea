//! What stands between values.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Codec;

const LONGEST: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Delimiter {
    Byte(u8),
    /// Runs of spaces and tabs.
    Spaces,
    /// Two bytes or more, and their number.
    Long([u8; LONGEST], u8),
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

    pub fn from_bytes(bytes: &[u8]) -> Result<Delimiter, &'static str> {
        match *bytes {
            _ if bytes.iter().any(|byte| b"\n\r\"".contains(byte)) => {
                Err("a line end or a quote cannot be in the delimiter")
            }
            [byte] => Ok(Delimiter::Byte(byte)),
            [_, ..] if bytes.len() <= LONGEST => {
                let mut padded = [0; LONGEST];
                padded[..bytes.len()].copy_from_slice(bytes);
                Ok(Delimiter::Long(padded, bytes.len() as u8))
            }
            _ => Err("expected 1 to 14 bytes"),
        }
    }

    /// What stands between values when they are written.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Delimiter::Byte(byte) => std::slice::from_ref(byte),
            Delimiter::Spaces => b"\t",
            Delimiter::Long(bytes, length) => &bytes[..usize::from(*length)],
        }
    }

    /// The delimiter that a table with this one is written with.
    pub fn written(self) -> Delimiter {
        if self == Delimiter::Spaces { Delimiter::TAB } else { self }
    }

    /// The length of the delimiter at the start of `text`, or 0.
    pub(super) fn length_at(self, text: &[u8]) -> usize {
        match self {
            Delimiter::Spaces => text.iter().take_while(|byte| b" \t".contains(byte)).count(),
            _ if text.starts_with(self.bytes()) => self.bytes().len(),
            _ => 0,
        }
    }

    pub(super) fn ends(self, text: &[u8]) -> bool {
        text.ends_with(self.bytes()) || (self == Delimiter::Spaces && text.ends_with(b" "))
    }

    /// As it is typed in a shell.
    pub fn as_argument(self) -> String {
        let text = self.to_string();
        if text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') {
            text
        } else {
            format!("'{text}'")
        }
    }
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = r"expected tab, comma, semicolon, pipe, ctrl-a, spaces, or the bytes themselves, in which \t, \001 and \x01 may stand";
        if let Some(&(_, named)) = Delimiter::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            return Ok(named);
        }
        // A word is far more likely a misspelt name.
        if text.len() > 1 && text.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Err(EXPECTED);
        }
        let number = |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
        let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
        while !rest.is_empty() {
            let (byte, length) = match rest {
                [b'\\', b't', ..] => (Some(b'\t'), 2),
                [b'\\', b'x', _, _, ..] => (number(&rest[2..4], 16), 4),
                [b'\\', _, _, _, ..] => (number(&rest[1..4], 8), 4),
                [b'\\', _, ..] => (None, 2),
                _ => (Some(rest[0]), 1),
            };
            bytes.push(byte.ok_or(EXPECTED)?);
            rest = &rest[length..];
        }
        Delimiter::from_bytes(&bytes)
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((name, _)) = Delimiter::NAMED.iter().find(|(_, named)| named == self) {
            return f.write_str(name);
        }
        self.bytes().iter().try_for_each(|&byte| {
            match byte.is_ascii_punctuation() && !br"\'".contains(&byte) {
                true => write!(f, "{}", char::from(byte)),
                false => write!(f, r"\x{byte:02x}"),
            }
        })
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
