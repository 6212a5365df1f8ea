//! Finds the keys that would swamp a reducer.

use mrjoin_core::shuffle::HotKey;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;

use crate::submit::survey::Survey;

/// No key may bring a reducer more than about one part in this many of the mean load.
const SHARES: u64 = 8;

/// The plan travels in the tasks' command line.
const MOST_KEYS: usize = 2000;

pub fn hot_keys(spec: &Spec, surveys: &Sides<Survey>, reducers: usize) -> Vec<HotKey> {
    let share = ((surveys.left.rows + surveys.right.rows) / (reducers as u64 * SHARES)).max(1);
    // A preserved row would come out once for each copy, and a repeated key must meet its twin to be noticed.
    let may_spread =
        |side: Side| reducers > 1 && !spec.how.preserves(side.other()) && spec.unique != Some(side);
    let frequent =
        |side: Side| surveys[side].frequent_keys.iter().map(move |(&hash, &rows)| (rows, hash, side));
    let mut hot: Vec<_> =
        Side::BOTH.into_iter().filter(|&side| may_spread(side)).flat_map(frequent).collect();
    // Copying the larger side of a key would cost more than it saves.
    hot.retain(|&(rows, hash, side)| {
        rows > share && surveys[side.other()].frequent_keys.get(&hash).is_none_or(|&copied| copied <= rows)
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
