//! What became of every row.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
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
    /// A few distinct keys that found no partner.
    pub unmatched_keys: Vec<Text>,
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

    #[inline]
    pub fn wants_unmatched_keys(&self) -> bool {
        self.unmatched_keys.len() < 3
    }

    pub fn note_unmatched_key(&mut self, key: Text) {
        if self.wants_unmatched_keys() && !self.unmatched_keys.contains(&key) {
            self.unmatched_keys.push(key);
        }
    }

    pub fn add(&mut self, mut other: Tally) {
        for ((_, sum), (_, figure)) in self.figures().into_iter().zip(other.figures()) {
            *sum += *figure;
        }
        other.unmatched_keys.into_iter().for_each(|key| self.note_unmatched_key(key));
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
        match &self.tables[side].unmatched_keys[..] {
            [] => figures,
            keys => format!("{figures} (such as {})", list(keys)),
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
        Side::BOTH.into_iter().try_for_each(|side| writeln!(f, "{side}: {}", self.describe(side)))?;
        write!(f, "output: {} written", self.written)
    }
}
