//! What became of every row.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::frequent::Frequent;
use crate::side::{Side, Sides};
use crate::text::{Text, list};

/// One table's rows: `read` is the sum of `blank`, `bad`, `null_keyed`, `matched` and `unmatched`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub read: u64,
    pub blank: u64,
    pub bad: u64,
    pub padded: u64,
    pub null_keyed: u64,
    pub matched: u64,
    pub unmatched: u64,
    pub unmatched_keys: Frequent,
}

impl Tally {
    /// Each figure under the name that counters and reports give it.
    pub fn figures(&mut self) -> [(&'static str, &mut u64); 7] {
        [
            ("read", &mut self.read),
            ("skipped_blank", &mut self.blank),
            ("skipped_bad", &mut self.bad),
            ("padded", &mut self.padded),
            ("null_keyed", &mut self.null_keyed),
            ("matched", &mut self.matched),
            ("unmatched", &mut self.unmatched),
        ]
    }

    /// The unmatched keys that are shown, with the least number of rows that each has.
    pub fn top_unmatched_keys(&self) -> Vec<(Text, u64)> {
        self.unmatched_keys.top(3)
    }

    pub fn add(&mut self, mut other: Tally) {
        for ((_, sum), (_, figure)) in self.figures().into_iter().zip(other.figures()) {
            *sum += *figure;
        }
        self.unmatched_keys.merge(&other.unmatched_keys);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub tables: Sides<Tally>,
    pub written: u64,
    /// Whether nobody can count a side's matches, as when every task of a map-side job holds all of it.
    pub uncounted: Sides<bool>,
}

impl Account {
    pub fn add(&mut self, other: Account) {
        self.tables.left.add(other.tables.left);
        self.tables.right.add(other.tables.right);
        self.written += other.written;
    }

    /// With `--bad-rows skip`, a wrong width would leave an empty table.
    pub fn refuse_all_skipped(&self) -> Result<()> {
        for side in Side::BOTH {
            let Tally { read, blank, bad, .. } = self.tables[side];
            if bad > 0 && bad == read - blank {
                bail!(
                    Data,
                    "--bad-rows skip skipped every row of the {side} table; if its header lacks a name, as R's \
                     does, use --{side}-skip 1 and give all names with --{side}-columns"
                );
            }
        }
        Ok(())
    }

    pub fn describe(&self, side: Side) -> String {
        let notable = self
            .figures(side)
            .into_iter()
            .filter(|&(name, n)| n > 0 || name == "read" || name.ends_with("matched"));
        let figures = list(notable.map(|(name, n)| format!("{n} {}", name.replace('_', "-"))));
        let (tally, keys) = (&self.tables[side], self.tables[side].top_unmatched_keys());
        let or_more = if tally.unmatched_keys.total() == tally.unmatched { "" } else { "+" };
        match keys.first() {
            None => figures,
            Some(&(_, most)) => {
                let shown = |(key, rows): &(Text, u64)| match most {
                    1 => key.to_string(),
                    _ => format!("{key} ×{rows}{or_more}"),
                };
                format!("{figures} (such as {})", list(keys.iter().map(shown)))
            }
        }
    }

    /// The figures that are known for one side.
    pub fn figures(&self, side: Side) -> Vec<(&'static str, u64)> {
        let known = |name: &str| !self.uncounted[side] || !name.ends_with("matched");
        let mut tally = self.tables[side].clone();
        tally.figures().into_iter().filter(|(name, _)| known(name)).map(|(name, n)| (name, *n)).collect()
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "left: {}\nright: {}", self.describe(Side::Left), self.describe(Side::Right))
    }
}
