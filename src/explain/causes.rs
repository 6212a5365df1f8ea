//! The causes of a poor match. Each gives its finding if the samples bear it out.

use std::collections::HashMap;

use mrjoin_core::input::looks::is_marker;
use mrjoin_core::join::key::readable;
use mrjoin_core::rows::Delimiter;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{Column, Ignore, Spec};
use mrjoin_core::text::{Shown, list};

use super::{Case, Finding, NOTABLE, keys_of};

impl Case<'_> {
    pub fn looser_keys(&self) -> Option<Finding> {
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
        let text = format!("{} of the unmatched {side} keys would match with --ignore {flag}", about(share));
        let most = Side::BOTH.iter().any(|&side| self.mended(side, &ignoring(&needed)) >= 0.5);
        Some(if self.matches_nothing() && most { Finding::NoMatch(text) } else { Finding::Hint(text) })
    }

    /// Columns of small numbers match by chance, so other keys are tried only if next to nothing matched.
    fn is_far_off(&self) -> bool {
        self.spec.tables.left.key.len() == 1 && Side::BOTH.iter().all(|&side| self.unmatched(side) >= 0.9)
    }

    /// Tries what else might split a table of one column, and the default where another was taken unasked.
    pub fn another_delimiter(&self) -> Option<Finding> {
        let trials = Sides::new(|side| {
            let (sample, table) = (&self.samples[side], &self.spec.tables[side]);
            let column = sample.schema.resolve(side, &table.key[0]).unwrap_or(0);
            let others = sample
                .other_delimiters()
                .into_iter()
                .filter(|_| table.delimiter_is_inferred && self.is_far_off());
            let others = others
                .map(|delimiter| (sample.column_as(table.format_with(delimiter), column), Some(delimiter)));
            let others = others.filter(|(keys, _)| !keys_of(keys).eq(keys_of(&self.keys[side])));
            [(self.keys[side].clone(), None)].into_iter().chain(others).collect::<Vec<_>>()
        });
        let mut pairs =
            trials.left.iter().flat_map(|left| trials.right.iter().map(move |right| (left, right))).skip(1);
        pairs.find_map(|((left, left_delimiter), (right, right_delimiter))| {
            let (keys, delimiters) = (
                Sides { left: left.clone(), right: right.clone() },
                Sides { left: left_delimiter, right: right_delimiter },
            );
            let (side, share) = self.helped_by(&keys)?;
            let flag = |side: Side| {
                Some(format!(" --{side}-delimiter {}", delimiters[side].as_ref()?.as_argument()))
            };
            let flags: String = Side::BOTH.into_iter().filter_map(flag).collect();
            let text = format!("{} of the unmatched {side} keys would match with{flags}", about(share));
            // Names and addresses share their first words by chance.
            let is_prose = |side: Side| {
                *delimiters[side] == Some(Delimiter::Spaces)
                    && !keys_of(&keys[side]).all(|key| key.iter().any(u8::is_ascii_digit))
            };
            let is_sure = self.matches_nothing() && share >= 0.5 && !Side::BOTH.into_iter().any(is_prose);
            Some(if is_sure {
                Finding::Misread(text + "; give the delimiter, whichever it is")
            } else {
                Finding::Hint(text)
            })
        })
    }

    pub fn another_column(&self) -> Option<Finding> {
        const MOST_COLUMNS: usize = 64;
        if !self.is_far_off() {
            return None;
        }
        let columns = |side: Side| {
            (1..=self.samples[side].schema.total_width().min(MOST_COLUMNS)).map(move |number| (side, number))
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
            let schema = &self.samples[side].schema;
            let index = schema.resolve(side, &spec.tables[side].key[0]).ok()?;
            let is_word = |name: &&str| {
                name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            };
            Some(
                schema
                    .name(index)
                    .and_then(|name| str::from_utf8(name).ok())
                    .filter(is_word)
                    .map_or((index + 1).to_string(), String::from),
            )
        };
        let (left, right) = (column(Side::Left)?, column(Side::Right)?);
        Some(Finding::Hint(format!(
            "another column may be the key: {} of the unmatched {side} rows would match with --on \
             {left}={right}",
            about(share)
        )))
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
