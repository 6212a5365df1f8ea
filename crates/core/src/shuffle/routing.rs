//! How a packed shuffle spreads keys over reducers. Every mapper of a job has the same routing.

use serde::{Deserialize, Serialize};

use crate::side::Side;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    pub buckets_per_reducer: usize,
    /// Sorted by hash.
    pub hot_keys: Vec<HotKey>,
    /// If set, parts are sorted by key, and rows travel in sorted blocks of this size and not in buckets.
    pub sorted_blocks: Option<usize>,
}

/// A key with too many rows for one reducer. Those of `side` are dealt out to several reducers, and the other
/// side's are copied to each of them. That is exact only if the join does not preserve the copied side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotKey {
    /// Another key with the same hash would be spread too, which does no harm.
    pub hash: u64,
    pub side: Side,
    pub reducers: usize,
}

impl Default for Routing {
    fn default() -> Routing {
        Routing { buckets_per_reducer: 16, hot_keys: Vec::new(), sorted_blocks: None }
    }
}

impl Routing {
    #[inline]
    pub(super) fn hot_key(&self, hash: u64) -> Option<usize> {
        self.hot_keys.binary_search_by_key(&hash, |hot| hot.hash).ok()
    }
}

/// The same in every process. Its seed differs from the hash table's and the
/// spill's, which split buckets further.
#[inline]
pub fn stable_hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(key, u64::from_be_bytes(*b"mrjoin 1"))
}
