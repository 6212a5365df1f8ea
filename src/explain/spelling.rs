//! Keys that are the same in both tables, but written differently: quoted, escaped or encoded.
//!
//! No chance makes `"Oak, Ltd"` of `Oak, Ltd`, so one such pair in the samples is evidence enough.

use std::collections::{HashMap, HashSet};

use encoding_rs::{
    BIG5, EUC_KR, Encoding, GBK, MACINTOSH, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
};
use mrjoin_core::join::key::{KeyMaker, readable};
use mrjoin_core::rows::{Delimiter, Format, LineBreaks, Scanner};
use mrjoin_core::side::Side;
use mrjoin_core::spec::TableSpec;
use unicode_normalization::UnicodeNormalization;

use super::{Case, Finding, found_in, keys_of};

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Quotes,
    SpaceAndQuotes,
    SingleQuotes,
    /// Excel's `="007"`.
    Formula,
    Escapes,
    Legacy(&'static Encoding),
    /// UTF-8 that was taken for Windows-1252, and saved as UTF-8 again.
    EncodedTwice,
    /// Accents as characters of their own, as macOS writes them.
    Decomposed,
}

impl Spelling {
    /// Of two that explain as many keys, the later is named.
    fn all() -> impl Iterator<Item = Spelling> {
        use Spelling::*;
        let legacy =
            [MACINTOSH, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, BIG5, SHIFT_JIS, EUC_KR, GBK].map(Legacy);
        [Decomposed, EncodedTwice].into_iter().chain(legacy).chain([
            Escapes,
            Formula,
            SingleQuotes,
            SpaceAndQuotes,
            Quotes,
        ])
    }

    fn may_apply(value: &[u8]) -> bool {
        value.iter().any(|byte| b"\"'\\".contains(byte) || !byte.is_ascii())
    }

    /// What `value` means, if it is spelt in this way.
    fn read(self, value: &[u8]) -> Option<Vec<u8>> {
        let scanned = |value: &[u8], quotes, escapes| {
            let (line, format) =
                ([value, b"\n"].concat(), Format { delimiter: Delimiter::Byte(0), quotes, escapes });
            Some(
                Scanner::default()
                    .scan(&line, format, LineBreaks::Quoted)
                    .next_row()
                    .ok()??
                    .values()
                    .next()?
                    .to_vec(),
            )
        };
        let text = str::from_utf8(value);
        match self {
            Spelling::Quotes => scanned(value, true, false).or_else(|| scanned(value, true, true)),
            Spelling::SpaceAndQuotes => scanned(value.strip_prefix(b" ")?.trim_ascii(), true, false)
                .filter(|_| value.ends_with(b"\"")),
            Spelling::SingleQuotes => {
                Some(text.ok()?.trim().strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'").into())
            }
            Spelling::Formula => {
                scanned(value.strip_prefix(b"=")?, true, false).filter(|_| value.ends_with(b"\""))
            }
            Spelling::Escapes => scanned(value, false, true),
            Spelling::Legacy(encoding) => Some(
                encoding
                    .decode_without_bom_handling_and_without_replacement(value)
                    .filter(|_| text.is_err())?
                    .as_bytes()
                    .to_vec(),
            ),
            Spelling::EncodedTwice => {
                let (bytes, _, is_lossy) = WINDOWS_1252.encode(text.ok()?);
                (!is_lossy && str::from_utf8(&bytes).is_ok()).then(|| bytes.into())
            }
            Spelling::Decomposed => Some(text.ok()?.nfc().collect::<String>().into()),
        }
    }

    fn is_ruled_out(self, table: &TableSpec, format: Format) -> bool {
        match self {
            Spelling::Quotes => table.quotes == Some(false),
            Spelling::Escapes => table.escapes.is_some() || format.escapes,
            _ => false,
        }
    }

    fn advice(self, side: Side, format: Format) -> String {
        match self {
            // Where quotes are on, they survive only because `--ignore spaces` has trimmed the key.
            Spelling::Quotes | Spelling::SpaceAndQuotes if format.quotes => {
                let delimiter = Delimiter::from_bytes(&[format.delimiter.bytes(), b" "].concat()).unwrap_or(format.delimiter);
                format!("a space or more quotes stand before the quotes; use --{side}-delimiter {} --{side}-quotes, or --{side}-no-quotes", delimiter.as_argument())
            }
            Spelling::Quotes | Spelling::SpaceAndQuotes => format!("use --{side}-quotes, or --{side}-no-quotes if they are part of the key"),
            Spelling::SingleQuotes => "single quotes are text to mrjoin; export it with double quotes or none, or use --as-is".into(),
            Spelling::Formula => "it is a spreadsheet's formula in quotes; export the values, or use --as-is".into(),
            Spelling::Escapes => format!("use --{side}-escapes, or --{side}-no-escapes if backslashes are part of the key"),
            Spelling::Legacy(encoding) => format!("the tables have two encodings; convert it with iconv -f {} -t UTF-8, or use --as-is", encoding.name()),
            Spelling::EncodedTwice => "it was encoded as UTF-8 twice; convert it with iconv -f UTF-8 -t windows-1252, or use --as-is".into(),
            Spelling::Decomposed => "its UTF-8 has accents apart from their letters; convert it with uconv -x nfc, or use --as-is".into(),
        }
    }
}

impl Case<'_> {
    pub fn another_spelling(&self) -> Option<Finding> {
        Side::BOTH.into_iter().filter(|&side| self.unmatched(side) > 0.0).find_map(|side| self.misspelt(side))
    }

    /// A backslash before a delimiter cuts the key short, or moves it, if escapes are off.
    pub fn escaped_delimiters(&self) -> Option<Finding> {
        Side::BOTH.into_iter().filter(|_| self.matches_nothing()).find_map(|side| {
            let (table, sample) = (&self.spec.tables[side], &self.samples[side]);
            let ([key], false) =
                (&table.key[..], Spelling::Escapes.is_ruled_out(table, sample.schema.format))
            else {
                return None;
            };
            let escaped = sample.column_as(
                Format { escapes: true, quotes: false, ..sample.schema.format },
                sample.schema.resolve(side, key).ok()?,
            );
            let plain = sample.column_as(sample.schema.format, sample.schema.resolve(side, key).ok()?);
            let others = &self.keys[side.other()];
            (found_in(&escaped, others) > found_in(&plain, others)).then(|| {
                Finding::Misread(format!(
                    "no key matches, since the {side} table has backslashes before its delimiters; \
                     use --{side}-escapes --{side}-no-quotes, or --{side}-no-escapes if they are text"
                ))
            })
        })
    }

    fn misspelt(&self, side: Side) -> Option<Finding> {
        let (table, format) = (&self.spec.tables[side], self.samples[side].schema.format);
        let mut suspects: Vec<_> = keys_of(&self.keys[side]).filter(|key| Spelling::may_apply(key)).collect();
        suspects.first()?;
        let [ours, theirs] =
            [side, side.other()].map(|side| keys_of(&self.keys[side]).collect::<HashSet<_>>());
        suspects.retain(|key| !theirs.contains(key));
        let (parts, mut maker) =
            (Vec::from_iter(0..table.key.len()), KeyMaker::new(&self.spec.nulls, &self.spec.ignore));
        let mut pairs = HashMap::<usize, Vec<_>>::new();
        let spellings: Vec<_> =
            Spelling::all().filter(|spelling| !spelling.is_ruled_out(table, format)).collect();
        for (index, spelling) in spellings.iter().enumerate() {
            for &key in &suspects {
                let values =
                    key.splitn(if parts.len() == 1 { 1 } else { parts.len() + 1 }, |&byte| byte == 0);
                let values: Vec<_> =
                    values.map(|value| spelling.read(value).unwrap_or_else(|| value.to_vec())).collect();
                let meant = maker.key(&parts, |part| &values[part]);
                // A table that has both spellings tells them apart on purpose.
                if theirs.contains(meant) && !ours.contains(meant) {
                    pairs.entry(index).or_default().push([key, meant].map(|key| readable(key, parts.len())));
                }
            }
        }
        let (index, pairs) = pairs.into_iter().max_by_key(|(index, pairs)| (pairs.len(), *index))?;
        let [key, meant] = &pairs[0];
        Some(Finding::Misread(format!(
            "the {side} key {key} misses the {} key {meant} only by how the {side} table is written: {}",
            side.other(),
            spellings[index].advice(side, format)
        )))
    }
}
