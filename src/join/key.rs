//! When are two keys equal? Each becomes one string of bytes, and equal strings match.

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
        KeyMaker { nulls: nulls.to_vec(), ignore: ignore.to_vec(), ..KeyMaker::default() }
    }

    #[inline(always)]
    pub fn key<'a: 'k, 'k>(&'k mut self, columns: &[usize], value: impl Fn(usize) -> &'a [u8]) -> &'k [u8] {
        match *columns {
            [column] => self.normalise(value(column)),
            _ => self.composite(columns.iter().map(|&column| value(column))),
        }
    }

    /// Parts end with a 0 byte, and bytes 0 and 1 within them are escaped. That keeps keys distinct and in order.
    fn composite<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) -> &[u8] {
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        for value in values {
            let part = self.normalise(value);
            if part == NULL {
                key.clear();
                break;
            }
            for &byte in part {
                if byte <= 1 { key.extend([1, byte + 1]) } else { key.push(byte) }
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
    fn normalise<'k>(&'k mut self, value: &'k [u8]) -> &'k [u8] {
        if self.is_null(value) {
            NULL
        } else if self.ignore.is_empty() {
            value
        } else {
            self.loosen(value)
        }
    }

    fn loosen<'k>(&'k mut self, mut value: &'k [u8]) -> &'k [u8] {
        if self.ignore.contains(&Ignore::Spaces) {
            value = str::from_utf8(value).map_or(value.trim_ascii(), |text| text.trim().as_bytes());
            if self.is_null(value) {
                return NULL;
            }
        }
        self.part.clear();
        if self.ignore.contains(&Ignore::Zeros) && write_without_zeros(value, &mut self.part).is_some() {
            return &self.part;
        }
        // In GBK and its kin the second byte of a character can look like a letter, so only UTF-8 is folded.
        let Some(text) = str::from_utf8(value).ok().filter(|_| self.ignore.contains(&Ignore::Case)) else {
            return value;
        };
        for letter in text.chars().flat_map(char::to_lowercase) {
            let letter = if letter == 'ς' { 'σ' } else { letter };
            self.part.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
        &self.part
    }
}

/// Writes a decimal number without leading zeros, or trailing ones in its fraction. `None` if it is no number.
fn write_without_zeros(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let text = str::from_utf8(value).ok()?;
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
