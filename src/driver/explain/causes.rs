//! The causes that a hint can name. Each gives its hint if the samples bear it out.

use std::collections::HashMap;

use super::{Case, NOTABLE, keys_of};
use crate::join::Block;
use crate::join::key::readable;
use crate::rows::{Delimiter, Format};
use crate::side::{Side, Sides};
use crate::spec::{Column, Ignore, Spec};
use crate::text::{Shown, list};

const MARKERS: [&str; 11] = ["NA", "N/A", "#N/A", "NULL", "None", "NaN", "nil", "(null)", "<NA>", "-", "?"];

impl Case<'_> {
    pub fn looser_keys(&self) -> Option<String> {
        let ignoring =
            |ignore: &[Ignore]| self.keys_under(&Spec { ignore: ignore.to_vec(), ..self.spec.clone() });
        let mut needed = vec![Ignore::Case, Ignore::Spaces, Ignore::Zeros];
        let (side, mut share) = self.helped_by(&ignoring(&needed))?;
        for dropped in needed.clone().into_iter().filter(|ignore| !self.spec.ignore.contains(ignore)) {
            let fewer: Vec<_> = needed.iter().copied().filter(|&ignore| ignore != dropped).collect();
            let with_fewer = self.mended(side, &ignoring(&fewer));
            if with_fewer >= 0.95 * share {
                (needed, share) = (fewer, with_fewer);
            }
        }
        let flag =
            needed.iter().map(|ignore| format!("{ignore:?}").to_lowercase()).collect::<Vec<_>>().join(",");
        Some(format!("{} of the unmatched {side} keys would match with --ignore {flag}", about(share)))
    }

    pub fn two_encodings(&self) -> Option<String> {
        use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
        let legacy = Side::BOTH
            .into_iter()
            .find(|&side| keys_of(&self.keys[side]).any(|key| str::from_utf8(key).is_err()))?;
        let trials =
            [WINDOWS_1251, WINDOWS_1252, BIG5, SHIFT_JIS, EUC_KR, GBK].into_iter().filter_map(|encoding| {
                let mut converted = Block::default();
                keys_of(&self.keys[legacy]).for_each(|key| {
                    converted.push(encoding.decode_without_bom_handling(key).0.as_bytes(), b"")
                });
                Some((
                    self.helped_by(&Sides::with(legacy, converted, self.keys[legacy.other()].clone()))?,
                    encoding.name(),
                ))
            });
        let ((side, share), encoding) = trials.max_by(|a, b| a.0.1.total_cmp(&b.0.1))?;
        Some(format!(
            "the tables have two encodings: {} of the unmatched {side} keys would match if the \
             {legacy} table were \
             converted with iconv -f {encoding} -t UTF-8",
            about(share)
        ))
    }

    /// Columns of small numbers match by chance, so other keys are tried only if next to nothing matched.
    fn is_far_off(&self) -> bool {
        self.spec.tables.left.key.len() == 1 && Side::BOTH.iter().all(|&side| self.unmatched(side) >= 0.9)
    }

    pub fn another_format(&self) -> Option<String> {
        let trials = Sides::new(|side| {
            let shape = &self.samples[side].shape;
            let quoted = (!shape.format.quotes)
                .then(|| (Format { quotes: true, ..shape.format }, format!(" --{side}-quotes")));
            let split = Delimiter::NAMED.iter().filter(|_| shape.width == 1);
            let split = split.map(|&(name, delimiter)| {
                (Format::new(delimiter, None), format!(" --{side}-delimiter {name}"))
            });
            let column = shape.resolve(side, &self.spec.tables[side].key[0]).unwrap_or(0);
            let others = quoted.into_iter().chain(split).filter(|_| self.is_far_off());
            let others = others.map(|(format, flag)| (self.samples[side].column_as(format, column), flag));
            let others = others.filter(|(keys, _)| !keys_of(keys).eq(keys_of(&self.keys[side])));
            [(self.keys[side].clone(), String::new())].into_iter().chain(others).collect::<Vec<_>>()
        });
        let mut pairs =
            trials.left.iter().flat_map(|left| trials.right.iter().map(move |right| (left, right))).skip(1);
        pairs.find_map(|((left, left_flag), (right, right_flag))| {
            let (side, share) = self.helped_by(&Sides { left: left.clone(), right: right.clone() })?;
            Some(format!(
                "{} of the unmatched {side} keys would match with{left_flag}{right_flag}",
                about(share)
            ))
        })
    }

    pub fn another_column(&self) -> Option<String> {
        const MOST_COLUMNS: usize = 64;
        if !self.is_far_off() {
            return None;
        }
        let columns = |side: Side| {
            (1..=self.samples[side].shape.total_width().min(MOST_COLUMNS)).map(move |number| (side, number))
        };
        let trials = Side::BOTH.into_iter().flat_map(columns).filter_map(|(changed, number)| {
            let mut spec = self.spec.clone();
            spec.tables[changed].key = vec![Column::Number(number)];
            let keys =
                Sides::with(changed, self.samples[changed].keys(&spec), self.keys[changed.other()].clone());
            let fit: f64 = Side::BOTH.iter().map(|&side| self.mended(side, &keys)).sum();
            Some((fit, self.helped_by(&keys).filter(|&(_, share)| share >= 0.5)?, spec))
        });
        let (_, (side, share), spec) = trials.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let column = |side: Side| {
            let shape = &self.samples[side].shape;
            let index = shape.resolve(side, &spec.tables[side].key[0]).ok()?;
            let is_word = |name: &&str| {
                name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            };
            Some(
                shape
                    .name(index)
                    .and_then(|name| str::from_utf8(name).ok())
                    .filter(is_word)
                    .map_or((index + 1).to_string(), String::from),
            )
        };
        let (left, right) = (column(Side::Left)?, column(Side::Right)?);
        Some(format!(
            "another column may be the key: {} of the unmatched {side} rows would match with --on \
             {left}={right}",
            about(share)
        ))
    }

    pub fn marker(&self, side: Side) -> Option<String> {
        let markers = counts(keys_of(&self.keys[side]).filter(|key| is_marker(key)));
        let (marker, rows) = markers.into_iter().max_by_key(|&(marker, rows)| (rows, marker))?;
        let share = (rows as f64 / (self.rows(side) * self.unmatched(side))).min(1.0);
        let is_unmatched =
            self.unmatched(side) > 0.0 && keys_of(&self.keys[side.other()]).all(|key| key != marker);
        (is_unmatched && share >= NOTABLE).then(|| {
            format!(
                "{} of the unmatched {side} keys are {}; if that means no value, say so with --null {}",
                about(share),
                Shown(marker),
                flag_value(marker)
            )
        })
    }

    pub fn header(&self, side: Side) -> Option<String> {
        let mut keys = keys_of(&self.keys[side]);
        let first = keys.next().filter(|&first| !self.samples[side].shape.header && !is_marker(first))?;
        let has_digit = |key: &[u8]| key.iter().any(u8::is_ascii_digit);
        let mut next = keys.filter(|key| !is_marker(key) && *key != first).take(100).peekable();
        let stands_out = !has_digit(first) && next.peek().is_some() && next.all(has_digit);
        let is_their_name =
            self.samples[side.other()].shape.names.iter().flatten().any(|name| name.resembles(first));
        (stands_out || is_their_name).then(|| {
            let key = readable(first, self.spec.tables[side].key.len());
            format!(
                "the {side} table's first row, with the key {key}, looks like a header that was \
                 read as data; if it is, use --{side}-header"
            )
        })
    }

    pub fn repeated_header(&self, side: Side) -> Option<String> {
        let (shape, [key]) = (&self.samples[side].shape, &self.spec.tables[side].key[..]) else {
            return None;
        };
        let name = shape.name(shape.resolve(side, key).ok()?).filter(|_| shape.header)?;
        keys_of(&self.keys[side]).any(|key| **name == *key).then(|| {
            format!("a {side} row repeats the header {name}; if files were concatenated, give them apart")
        })
    }

    pub fn multipliers(&self) -> Option<String> {
        let counts = Sides::new(|side| counts(keys_of(&self.keys[side])));
        let pairs = counts.left.iter().filter_map(|(&key, &left)| Some((key, left, *counts.right.get(key)?)));
        let mut repeated: Vec<_> = pairs.filter(|&(_, left, right)| left > 1 && right > 1).collect();
        repeated.sort_by_key(|&(key, left, right)| (std::cmp::Reverse(left * right), key));
        let rows = |side: Side, rows: u64| {
            format!("{}{rows} {side}", if self.samples[side].is_whole() { "" } else { "at least " })
        };
        let shown = repeated.iter().take(3).map(|&(key, left, right)| {
            format!(
                "{} ({} x {} rows)",
                readable(key, self.spec.tables.left.key.len()),
                rows(Side::Left, left),
                rows(Side::Right, right)
            )
        });
        let advice = match repeated.first()? {
            (key, ..) if is_marker(key) => {
                format!("if the first means no value, use --null {}", flag_value(key))
            }
            _ => "--unique refuses a table that should not repeat keys".into(),
        };
        Some(format!("keys that both tables repeat multiply rows, most of all {}; {advice}", list(shown)))
    }
}

fn counts<'a>(keys: impl Iterator<Item = &'a [u8]>) -> HashMap<&'a [u8], u64> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

fn flag_value(marker: &[u8]) -> String {
    shlex::try_quote(&String::from_utf8_lossy(marker)).unwrap_or_default().into_owned()
}

fn about(share: f64) -> String {
    format!("about {:.0}%", 100.0 * share)
}

fn is_marker(key: &[u8]) -> bool {
    MARKERS.iter().any(|marker| key.eq_ignore_ascii_case(marker.as_bytes()))
}
