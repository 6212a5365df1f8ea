//! How a file spells its values.

use serde::{Deserialize, Serialize};

use super::Delimiter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    pub delimiter: Delimiter,
    /// RFC 4180 quoting.
    pub quotes: bool,
    /// Backslash escapes: inside quotes if there are quotes, as Spark writes them, and otherwise everywhere.
    #[serde(default)]
    pub escapes: bool,
}

impl Format {
    pub fn new(delimiter: Delimiter, quotes: Option<bool>) -> Format {
        let usually_quoted = matches!(delimiter, Delimiter::COMMA | Delimiter::SEMICOLON);
        Format { delimiter, quotes: quotes.unwrap_or(usually_quoted), escapes: false }
    }

    /// How a missing value is written.
    pub fn null(self) -> &'static [u8] {
        if self.is_hive() || self.escapes_bare_values() { br"\N" } else { b"" }
    }

    /// Comparing with an empty `null()` would call `memcmp` on no memory, which some processors are very slow at.
    #[inline(always)]
    pub fn is_null(self, text: &[u8]) -> bool {
        if self.null().is_empty() { text.is_empty() } else { text == br"\N" }
    }

    /// Whether it has one spelling for a null and another for an empty string.
    pub fn tells_null_from_empty(self) -> bool {
        self.quotes || !self.null().is_empty()
    }

    /// Hive's own text format, in which every line is a row.
    pub fn is_hive(self) -> bool {
        self.delimiter == Delimiter::CTRL_A
    }

    pub(super) fn escapes_bare_values(self) -> bool {
        self.escapes && !self.quotes
    }
}
