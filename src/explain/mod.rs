//! Why did so few rows match, or so many come out? Tries the likely causes on a sample of each table.
//!
//! It runs after the join, and only if the account gives a reason, so a join that matched well pays nothing.
//! A cause that makes the result wrong stops the join. Any other is a hint.

mod causes;
pub mod ends;
mod spelling;

use std::collections::HashSet;

use mrjoin_core::account::Account;
use mrjoin_core::join::Block;
use mrjoin_core::join::key::NULL;
use mrjoin_core::plan::Schema;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;

use super::sample::Sample;
use super::tables::Table;

/// A cause is named if it explains this share of a side's unmatched rows.
const NOTABLE: f64 = 0.2;

pub enum Finding {
    /// Keys miss because of how a file is written.
    Misread(String),
    /// No key matches, and most would if they were compared more loosely.
    NoMatch(String),
    Hint(String),
}

#[cfg(feature = "sql")]
impl Finding {
    pub fn reworded(self, reword: impl Fn(String) -> String, is_only_a_hint: bool) -> Finding {
        match self {
            Finding::Misread(text) | Finding::NoMatch(text) if is_only_a_hint => Finding::Hint(reword(text)),
            Finding::Misread(text) => Finding::Misread(reword(text)),
            Finding::NoMatch(text) => Finding::NoMatch(reword(text)),
            Finding::Hint(text) => Finding::Hint(reword(text)),
        }
    }
}

pub fn findings(
    spec: &Spec,
    tables: &Sides<Table>,
    schemas: Sides<Option<&Schema>>,
    account: &Account,
) -> Vec<Finding> {
    let has_unmatched = Side::BOTH.iter().any(|&side| account.tables[side].unmatched > 0);
    let multiplies = multiplies(spec, account);
    let sample = |side: Side| {
        let table = &tables[side];
        let budget = (table.size().unwrap_or(0) / 400).clamp(2 << 20, 32 << 20);
        let schema = schemas[side].filter(|_| has_unmatched || multiplies).ok_or(())?;
        Sample::take(table, spec, side, schema, budget)
            .map_err(|error| log::debug!("no sample to explain the join by: {error}"))
    };
    let Ok(samples) = Sides::try_new(sample) else { return Vec::new() };
    let keys = Sides::new(|side| samples[side].keys(spec));
    let found = Sides::new(|side| found_in(&keys[side], &keys[side.other()]));
    let case = Case { spec, account, samples, keys, found };
    let mut findings = Vec::new();
    if has_unmatched {
        let causes = [
            Case::another_spelling,
            Case::escaped_delimiters,
            Case::looser_keys,
            Case::another_delimiter,
            Case::another_column,
        ];
        findings.extend(causes.iter().find_map(|cause| cause(&case)));
        findings.extend(Side::BOTH.into_iter().filter_map(|side| case.marker(side)).map(Finding::Hint));
    }
    findings.extend(multiplies.then(|| case.multipliers()).flatten().map(Finding::Hint));
    findings
}

/// Whether there are more pairs than either side has matched rows, as there are if both repeat a key.
fn multiplies(spec: &Spec, account: &Account) -> bool {
    let tallies = Side::BOTH.map(|side| (spec.how.preserves(side), &account.tables[side]));
    let alone: u64 = tallies
        .iter()
        .filter(|(preserved, _)| *preserved)
        .map(|(_, tally)| tally.unmatched + tally.null_keyed)
        .sum();
    spec.how.pairs() && tallies.iter().all(|(_, tally)| account.written.saturating_sub(alone) > tally.matched)
}

fn keys_of(block: &Block) -> impl Iterator<Item = &[u8]> {
    block.records().map(|record| record.key).filter(|&key| key != NULL)
}

/// How many of our rows have a key that is among theirs.
fn found_in(ours: &Block, theirs: &Block) -> usize {
    let theirs: HashSet<_, foldhash::fast::RandomState> = keys_of(theirs).collect();
    keys_of(ours).filter(|key| theirs.contains(key)).count()
}

/// The evidence: the join's account, and a sample of each table with its keys.
struct Case<'a> {
    spec: &'a Spec,
    account: &'a Account,
    samples: Sides<Sample>,
    keys: Sides<Block>,
    /// The sampled rows that have a partner in the other sample.
    found: Sides<usize>,
}

impl Case<'_> {
    fn rows(&self, side: Side) -> f64 {
        keys_of(&self.keys[side]).count() as f64
    }

    /// The share of a side's keyed rows that are unmatched. Where no task could count it, it is the sample's.
    fn unmatched(&self, side: Side) -> f64 {
        let tally = &self.account.tables[side];
        match self.account.uncounted[side] {
            true => {
                1.0 - (self.found[side] as f64 / self.samples[side.other()].coverage / self.rows(side))
                    .min(1.0)
            }
            false => tally.unmatched as f64 / (tally.matched + tally.unmatched).max(1) as f64,
        }
    }

    /// The share of a side's unmatched rows that would match if the samples' keys were `keys`.
    fn mended(&self, side: Side, keys: &Sides<Block>) -> f64 {
        let gained = found_in(&keys[side], &keys[side.other()]).saturating_sub(self.found[side]) as f64;
        let (other, unmatched) = (&self.samples[side.other()], self.unmatched(side));
        // The chance that a row's partner is in the other sample. Rows that did match tell it best.
        let reach = match self.found[side] {
            _ if other.is_whole() => 1.0,
            _ if gained < 5.0 => return 0.0,
            0..20 => other.coverage,
            found => found as f64 / (self.rows(side) * (1.0 - unmatched)),
        };
        if unmatched > 0.0 && gained > 0.0 {
            (gained / reach / (self.rows(side) * unmatched)).min(1.0)
        } else {
            0.0
        }
    }

    /// The first side that `keys` would help notably, and by how much.
    fn helped_by(&self, keys: &Sides<Block>) -> Option<(Side, f64)> {
        Side::BOTH
            .into_iter()
            .map(|side| (side, self.mended(side, keys)))
            .find(|&(_, share)| share >= NOTABLE)
    }

    fn matches_nothing(&self) -> bool {
        Side::BOTH.iter().all(|&side| self.account.tables[side].matched == 0)
    }

    fn keys_under(&self, spec: &Spec) -> Sides<Block> {
        Sides::new(|side| self.samples[side].keys(spec))
    }
}
