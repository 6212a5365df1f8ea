//! Whether the groups that workers hand over are mostly new ones.
//!
//! While they are, a table that outgrows the caches would merge few rows, and small ones are quicker.

use std::sync::Mutex;

use mrjoin_core::parallel::lock;

/// One key in so many is remembered, by its hash.
const SAMPLED: u64 = 1024;

/// With how many of the sampled keys had come before.
#[derive(Default)]
pub struct Overlap(Mutex<(foldhash::HashSet<u64>, usize)>);

impl Overlap {
    pub fn note(&self, hashes: &[u64]) {
        let (seen, repeated) = &mut *lock(&self.0);
        *repeated += hashes.iter().filter(|&&hash| hash % SAMPLED == 0 && !seen.insert(hash)).count();
    }

    pub fn is_slight(&self) -> bool {
        let (seen, repeated) = &*lock(&self.0);
        4 * repeated <= seen.len()
    }
}
