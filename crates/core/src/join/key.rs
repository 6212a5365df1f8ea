//! When are two keys equal? Each becomes one string of bytes, and equal strings match.

use std::sync::LazyLock;

use crate::append::append;
use crate::error::{Error, Remedy, error};
use crate::spec::Ignore;
use crate::text::Text;

/// The key that matches nothing.
pub const NULL: &[u8] = b"";

#[derive(Clone, Default)]
pub struct KeyMaker {
    nulls: Vec<Text>,
    ignore: Vec<Ignore>,
    part: Vec<u8>,
    key: Vec<u8>,
}

impl KeyMaker {
    pub fn new(nulls: &[Text], ignore: &[Ignore]) -> KeyMaker {
        // Whatever equals a marker under `ignore` is a marker too.
        let mut maker = KeyMaker { ignore: ignore.to_vec(), ..KeyMaker::default() };
        let loose: Vec<Text> = nulls.iter().map(|null| maker.normalise(null).into()).collect();
        KeyMaker {
            nulls: nulls
                .iter()
                .cloned()
                .chain(loose.into_iter().filter(|null| !nulls.contains(null)))
                .collect(),
            ..maker
        }
    }

    #[inline(always)]
    pub fn key<'a: 'k, 'k>(&'k mut self, columns: &[usize], value: impl Fn(usize) -> &'a [u8]) -> &'k [u8] {
        match *columns {
            [column] => self.normalise(value(column)),
            _ => self.composite(columns, value),
        }
    }

    /// Parts end with a 0 byte, and bytes 0 and 1 within them are escaped. That keeps
    /// keys distinct and in order.
    #[inline(always)]
    fn composite<'a>(&mut self, columns: &[usize], value: impl Fn(usize) -> &'a [u8]) -> &[u8] {
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        for &column in columns {
            let part = self.normalise(value(column));
            if part == NULL {
                key.clear();
                break;
            }
            if part.iter().fold(false, |found, &byte| found | (byte <= 1)) {
                for &byte in part {
                    if byte <= 1 { key.extend([1, byte + 1]) } else { key.push(byte) }
                }
            } else {
                append(&mut key, part);
            }
            key.push(0);
        }
        self.key = key;
        &self.key
    }

    #[inline(always)]
    fn is_null(&self, value: &[u8]) -> bool {
        value == br"\N" || self.nulls.iter().any(|null| **null == *value)
    }

    #[inline(always)]
    pub fn normalise<'k>(&'k mut self, value: &'k [u8]) -> &'k [u8] {
        if self.is_null(value) {
            NULL
        } else if self.ignore.is_empty() {
            value
        } else {
            self.loosen(value)
        }
    }

    fn loosen<'k>(&'k mut self, value: &'k [u8]) -> &'k [u8] {
        let ignores = |what: Ignore| self.ignore.contains(&what);
        self.part.clear();
        let trimmed = match str::from_utf8(value) {
            Ok(text) => {
                let text = if ignores(Ignore::Spaces) { text.trim() } else { text };
                let is_number = ignores(Ignore::Zeros) && write_without_zeros(text, &mut self.part).is_some();
                if !is_number && ignores(Ignore::Case) {
                    write_lowercase(text, &mut self.part);
                }
                text.as_bytes()
            }
            // In GBK and its kin the second byte of a character can look like a letter, so case is kept.
            Err(_) if ignores(Ignore::Spaces) => value.trim_ascii(),
            Err(_) => value,
        };
        let loose = if self.part.is_empty() { trimmed } else { &self.part };
        if self.is_null(trimmed) || self.is_null(loose) { NULL } else { loose }
    }
}

fn write_lowercase(text: &str, out: &mut Vec<u8>) {
    /// Latin, Greek and Cyrillic letters, which Unicode's own tables are slow to find.
    static COMMON: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let mut table = vec![Vec::new(); 0x530];
        ('\0'..).zip(&mut table).for_each(|(letter, lower)| push_lowercase(letter, lower));
        table
    });
    let (common, mut rest) = (&*COMMON, text);
    loop {
        let (ascii, others) = rest.split_at(ascii_length(rest.as_bytes()));
        append(out, ascii.as_bytes());
        let mut letters = others.chars();
        match letters.next().map(|letter| (letter, common.get(letter as usize))) {
            None => return out.make_ascii_lowercase(),
            Some((_, Some(lower))) => append(out, lower),
            Some((letter, None)) => push_lowercase(letter, out),
        }
        rest = letters.as_str();
    }
}

fn push_lowercase(letter: char, out: &mut Vec<u8>) {
    for lower in letter.to_lowercase() {
        append(out, if lower == 'ς' { 'σ' } else { lower }.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

#[inline(always)]
fn ascii_length(bytes: &[u8]) -> usize {
    let words = bytes
        .as_chunks::<8>()
        .0
        .iter()
        .take_while(|word| u64::from_ne_bytes(**word) & 0x8080_8080_8080_8080 == 0)
        .count();
    8 * words + bytes[8 * words..].iter().take_while(|byte| byte.is_ascii()).count()
}

/// Writes a decimal number without leading zeros, or trailing ones in its
/// fraction. `None` if it is no number.
fn write_without_zeros(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.len() + fraction.len() == 0
        || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let sign = if digits.len() < text.len() && whole.len() + fraction.len() > 0 { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    for part in [sign, if whole.is_empty() { "0" } else { whole }, point, fraction] {
        out.extend_from_slice(part.as_bytes());
    }
    Some(())
}

/// The part of a key that is the word which Sqoop and many other exporters write for no value.
#[inline]
pub fn null_word(key: &[u8], parts: usize) -> Option<&[u8]> {
    let is_word = |part: &&[u8]| part.eq_ignore_ascii_case(b"null") && (part[0] == b'n' || *part == b"NULL");
    if parts == 1 { Some(key).filter(is_word) } else { key.split(|&byte| byte == 0).find(is_word) }
}

pub fn null_word_matches(word: &str) -> Error {
    error!(Data, "{word} is a key in both tables, and its rows would all be paired")
        .remedied_by(Remedy::DeclareNull(word.into()))
}

/// A key of `parts` columns as people read it, with commas between the parts.
pub fn readable(key: &[u8], parts: usize) -> Text {
    if parts == 1 {
        return key.into();
    }
    let mut bytes = key.strip_suffix(&[0]).unwrap_or(key).iter();
    let unescaped = std::iter::from_fn(|| match *bytes.next()? {
        0 => Some(b','),
        1 => bytes.next().map(|escaped| escaped.wrapping_sub(1)),
        byte => Some(byte),
    });
    Text(unescaped.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_letter_is_lowered_as_unicode_says() {
        let mut keys = KeyMaker::new(&[], &[Ignore::Case]);
        for letter in '\0'..='\u{1FFFF}' {
            let lower = letter.to_lowercase().to_string().replace('ς', "σ");
            let key = format!("{letter}A LONGER KEY{letter}Z");
            assert_eq!(keys.normalise(key.as_bytes()), format!("{lower}a longer key{lower}z").as_bytes());
        }
    }
}
