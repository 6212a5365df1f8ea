//! Finds the keys that would swamp a reducer.

use std::collections::HashMap;

use super::HotKey;
use crate::side::{Side, Sides};

/// No key may bring a reducer more than about one part in this many of the mean load.
const SHARES: u64 = 8;

/// The plan travels in the tasks' command line.
const MOST_KEYS: usize = 2000;

/// The estimated rows of each key that a sample has several times, by its stable hash.
#[derive(Clone, Debug, Default)]
pub struct FrequentKeys(pub HashMap<u64, u64>);

impl FrequentKeys {
    /// The sample is the share `coverage` of all rows.
    pub fn among(hashes: impl IntoIterator<Item = u64>, coverage: f64) -> FrequentKeys {
        let mut sightings = HashMap::new();
        hashes.into_iter().for_each(|hash| *sightings.entry(hash).or_insert(0u64) += 1);
        let scaled =
            |(hash, seen): (u64, u64)| (hash, (seen as f64 / coverage.max(f64::MIN_POSITIVE)) as u64);
        FrequentKeys(sightings.into_iter().filter(|&(_, seen)| seen >= 8).map(scaled).collect())
    }
}

/// The most rows that one key may bring a reducer.
pub fn fair_share(rows: u64, reducers: usize) -> u64 {
    (rows / (reducers as u64 * SHARES)).max(1)
}

/// `rows` are those of both sides. The keys are sorted by their hash.
pub fn hot_keys(
    frequent: Sides<&FrequentKeys>,
    may_spread: Sides<bool>,
    rows: u64,
    reducers: usize,
) -> Vec<HotKey> {
    let share = fair_share(rows, reducers);
    let of_side = |side: Side| frequent[side].0.iter().map(move |(&hash, &rows)| (rows, hash, side));
    let mut hot: Vec<_> =
        Side::BOTH.into_iter().filter(|&side| reducers > 1 && may_spread[side]).flat_map(of_side).collect();
    // Copying the larger side of a key would cost more than it saves.
    hot.retain(|&(rows, hash, side)| {
        rows > share && frequent[side.other()].0.get(&hash).is_none_or(|&copied| copied <= rows)
    });
    hot.sort_by(|a, b| b.cmp(a));
    hot.truncate(MOST_KEYS);
    let spread = |(rows, hash, side): (u64, u64, Side)| HotKey {
        hash,
        side,
        reducers: reducers.min(rows.div_ceil(share) as usize),
    };
    let mut keys: Vec<_> = hot.into_iter().map(spread).collect();
    keys.sort_by_key(|key| key.hash);
    keys.dedup_by_key(|key| key.hash);
    keys
}
