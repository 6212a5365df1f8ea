//! Walks through JSON without building anything.
//!
//! The engines' Jackson is set to forgive control characters and unknown escapes in strings, and Spark's single
//! quotes too. No JSON library of Rust's forgives those, and a stricter reader would give NULL where they give rows.

use std::borrow::Cow;

use mrjoin_values::{format, parse};

use crate::failure::{Fault, Outcome};

const DEEPEST: usize = 500;

pub struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Cursor<'a> {
        Cursor { text, at: 0, depth: 0 }
    }

    #[cold]
    fn malformed(&self) -> Fault {
        Fault::BadValue(format!(
            "{} is not JSON from byte {}",
            mrjoin_core::text::Shown(self.text),
            self.at + 1
        ))
    }

    /// The first byte of what comes next.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while matches!(self.text.get(self.at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.at += 1;
        }
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn accept(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    /// Checks the next value, and gives it as it is written.
    #[inline(always)]
    pub fn value(&mut self) -> Outcome<&'a [u8]> {
        if self.peek() == Some(b'"') { self.string() } else { self.any_value() }
    }

    fn any_value(&mut self) -> Outcome<&'a [u8]> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'{') => self.members(|_, _| {})?,
            Some(b'[') => self.elements(|_| {})?,
            Some(b'"' | b'\'') => drop(self.string()?),
            _ => {
                let rest = &self.text[start..];
                let length = rest
                    .iter()
                    .position(|byte| matches!(byte, b',' | b'}' | b']' | ..=b' '))
                    .unwrap_or(rest.len());
                if !is_number(&rest[..length]) && !matches!(&rest[..length], b"true" | b"false" | b"null") {
                    return Err(self.malformed());
                }
                self.at += length;
            }
        }
        Ok(&self.text[start..self.at])
    }

    /// With its quotes.
    #[inline(always)]
    fn string(&mut self) -> Outcome<&'a [u8]> {
        let Some(quote @ (b'"' | b'\'')) = self.peek() else { return Err(self.malformed()) };
        let start = self.at;
        let mut end = start + 1;
        loop {
            end += self
                .text
                .get(end..)
                .and_then(|rest| find_either(rest, quote, b'\\'))
                .ok_or_else(|| self.malformed())?;
            if self.text[end] == quote {
                self.at = end + 1;
                return Ok(&self.text[start..=end]);
            }
            end += 2;
        }
    }

    /// Gives each key and value of an object as they are written.
    #[inline(always)]
    pub fn members(&mut self, mut visit: impl FnMut(&'a [u8], &'a [u8])) -> Outcome<()> {
        self.sequence(b"{}", |cursor| {
            let key = cursor.string()?;
            if !cursor.accept(b':') {
                return Err(cursor.malformed());
            }
            visit(key, cursor.value()?);
            Ok(())
        })
    }

    #[inline(always)]
    pub fn elements(&mut self, mut visit: impl FnMut(&'a [u8])) -> Outcome<()> {
        self.sequence(b"[]", |cursor| cursor.value().map(&mut visit))
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        [open, close]: &[u8; 2],
        mut item: impl FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        if !self.accept(*open) {
            return Err(self.malformed());
        } else if self.depth == DEEPEST {
            return Err(Fault::Fatal(format!("the JSON nests more than the limit of {DEEPEST} deep")));
        }
        self.depth += 1;
        let mut is_first = true;
        while !self.accept(*close) {
            if !is_first && !self.accept(b',') {
                return Err(self.malformed());
            }
            item(self)?;
            is_first = false;
        }
        self.depth -= 1;
        Ok(())
    }
}

/// Most strings are too short to repay a call of memchr, so this looks at eight bytes at a time.
#[inline(always)]
fn find_either(text: &[u8], a: u8, b: u8) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let zeros = |byte: u8| {
            let difference = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        if let found @ 1.. = zeros(a) | zeros(b) {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + tail.iter().position(|&byte| byte == a || byte == b)?)
}

fn is_number(token: &[u8]) -> bool {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0).then(|| &text[digits..])
    }
    let rest = || {
        let rest = after_digits(token.strip_prefix(b"-").unwrap_or(token))?;
        match rest.strip_prefix(b".").map_or(Some(rest), after_digits)? {
            [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
                after_digits(exponent)
            }
            rest => Some(rest),
        }
    };
    !parse::is_code(token) && rest().is_some_and(<[u8]>::is_empty)
}

pub fn is_string(value: &[u8]) -> bool {
    matches!(value[0], b'"' | b'\'')
}

/// The text of a string that a cursor gave.
#[inline]
pub fn unquoted(string: &[u8]) -> Cow<'_, [u8]> {
    let mut rest = &string[1..string.len() - 1];
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let unit = |text: &[u8]| {
        u16::from_str_radix(str::from_utf8(text.strip_prefix(b"\\u")?.get(..4)?).ok()?, 16).ok()
    };
    let mut text = Vec::new();
    while let Some(at) = memchr::memchr(b'\\', rest) {
        text.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let units: Vec<u16> = rest.chunks(6).map_while(unit).collect();
        if units.is_empty() {
            text.push(
                b"bfnrt"
                    .iter()
                    .position(|&letter| letter == rest[1])
                    .map_or(rest[1], |index| b"\x08\x0c\n\r\t"[index]),
            );
        }
        // Java writes half a pair as a question mark.
        text.extend(
            char::decode_utf16(units.iter().copied()).map(|c| c.unwrap_or('?')).collect::<String>().bytes(),
        );
        rest = &rest[(6 * units.len()).max(2)..];
    }
    text.extend_from_slice(rest);
    text.into()
}

/// A value that a cursor gave, as Jackson writes it again: without spaces, and with Java's doubles.
pub fn write_compact(value: &[u8], out: &mut Vec<u8>) {
    let mut cursor = Cursor::new(value);
    while let Some(next) = cursor.peek() {
        if b"{}[],:".contains(&next) {
            out.push(next);
            cursor.at += 1;
            continue;
        }
        match cursor.value().expect("it was checked") {
            string if is_string(string) => format::json_string(&unquoted(string), out),
            number @ [b'-' | b'0'..=b'9', ..] if number.iter().any(|byte| b".eE".contains(byte)) => {
                format::float(parse::double::<f64>(number).expect("it was checked"), out)
            }
            word => out.extend_from_slice(word),
        }
    }
}

/// An integer, or a fraction that is the shortest for its double and needs no exponent.
fn is_as_java_writes_it(value: &[u8]) -> bool {
    let (whole, rest) = value.split_at(value.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match (whole, rest) {
        (_, []) => true,
        ([b'1'..=b'9', ..], [b'.', fraction @ ..]) => {
            let is_short = whole.len() <= 7 && whole.len() + fraction.len() <= 15;
            is_short && fraction.iter().all(u8::is_ascii_digit) && matches!(fraction, [_] | [.., b'1'..=b'9'])
        }
        _ => false,
    }
}

/// A string's own text, or else the value as JSON.
pub fn write_bare(value: &[u8], out: &mut Vec<u8>) {
    match value {
        _ if is_string(value) => out.extend_from_slice(&unquoted(value)),
        _ if is_as_java_writes_it(value) => out.extend_from_slice(value),
        _ => write_compact(value, out),
    }
}
