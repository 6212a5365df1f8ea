//! Users' text, which is bytes in any encoding, and how messages show it.

use std::fmt::{self, Write};
use std::ops::Deref;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

/// A name, key or fill. It serialises as percent-encoded ASCII, so that any bytes survive JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Text(pub Vec<u8>);

impl Text {
    /// Equal but for letter case and outer spaces.
    pub fn resembles(&self, other: &[u8]) -> bool {
        let fold = |bytes| str::from_utf8(bytes).ok().map(|text| text.trim().to_lowercase());
        match (fold(self), fold(other)) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.trim_ascii() == other.trim_ascii(),
        }
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Text {
        Text(bytes.to_vec())
    }
}

impl From<String> for Text {
    fn from(encoded: String) -> Text {
        Text(percent_decode_str(&encoded).collect())
    }
}

impl From<Text> for String {
    fn from(text: Text) -> String {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
        percent_encode(&text, ESCAPED).to_string()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Shown(self).fmt(f)
    }
}

/// Displays bytes in quotes, cut short, and escaped so that invisible ones show.
pub struct Shown<'a>(pub &'a [u8]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST: usize = 80;
        let is_continuation = |&at: &usize| self.0.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
        let end = (MOST..MOST + 3).find(|at| !is_continuation(at)).unwrap_or(MOST + 3).min(self.0.len());
        f.write_char('"')?;
        for chunk in self.0[..end].utf8_chunks() {
            write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        f.write_str(if end < self.0.len() { "\"..." } else { "\"" })
    }
}

/// Text in which no control character but those in `kept` can reach a terminal.
pub fn printable(text: &str, kept: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        if c.is_control() && !kept.contains(c) { shown.extend(c.escape_debug()) } else { shown.push(c) }
    }
    shown
}

/// The first few items, separated by commas.
pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 20;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(MOST).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if items.next().is_some() { shown + ", ..." } else { shown }
}

/// A count with its noun, such as `1 column` or `3 columns`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A number of bytes, such as `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let number = format!("{:.1}", bytes as f64 / 1024f64.powi(power as i32));
    format!("{} {}", number.trim_end_matches(".0"), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}
