//! The keys that occur most often, in bounded memory.
//!
//! Keys are counted exactly while they fit. After that the rarer half is forgotten, and new keys are taken in
//! ever more seldom, which still lets a frequent one in early ("sticky sampling"). No count is ever too high.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::text::Text;

const MOST_BYTES: usize = 256 << 10;
/// What a key takes beside its bytes.
const OVERHEAD: usize = 64;
const LONGEST_WAIT: u32 = 255;
/// How many a task passes on.
const REPORTED: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(Text, u64)>", into = "Vec<(Text, u64)>")]
pub struct Frequent {
    counts: HashMap<Vec<u8>, u64>,
    bytes: usize,
    /// The sum of the counts that `abridged` left out.
    unlisted: u64,
    /// How many new keys are passed over on average after one is taken in, and how many are yet to be.
    wait: u32,
    waiting: u32,
}

impl Frequent {
    #[inline]
    pub fn note(&mut self, key: &[u8]) {
        if let Some(count) = self.counts.get_mut(key) {
            *count += 1;
        } else if self.waiting > 0 {
            self.waiting -= 1;
        } else {
            self.add(key, 1);
            // A fixed wait could keep in step with the rows, and miss a key for ever.
            self.waiting = xxh3_64(key) as u32 % (2 * self.wait + 1);
        }
    }

    pub fn add(&mut self, key: &[u8], count: u64) {
        if let Some(sum) = self.counts.get_mut(key) {
            return *sum += count;
        }
        if self.bytes > MOST_BYTES && self.counts.len() > 3 {
            self.forget_the_rarer_half();
        }
        self.bytes += key.len() + OVERHEAD;
        self.counts.insert(key.into(), count);
    }

    pub fn merge(&mut self, other: &Frequent) {
        other.counts.iter().for_each(|(key, &count)| self.add(key, count));
    }

    /// Most frequent first, and otherwise in the keys' order.
    pub fn top(&self, most: usize) -> Vec<(Text, u64)> {
        let mut all: Vec<_> = self.counts.iter().map(|(key, &count)| (Reverse(count), key)).collect();
        if all.len() > most {
            all.select_nth_unstable(most);
            all.truncate(most);
        }
        all.sort_unstable();
        all.into_iter().map(|(Reverse(count), key)| (Text(key.clone()), count)).collect()
    }

    /// The counts are exact if this is the number of keys that there were.
    pub fn total(&self) -> u64 {
        self.counts.values().sum::<u64>() + self.unlisted
    }

    pub fn respell(&mut self, spelling: impl Fn(&[u8]) -> Text) {
        std::mem::take(self).counts.into_iter().for_each(|(key, count)| self.add(&spelling(&key), count));
    }

    /// The first few keys, for a spelling that is too slow for all.
    pub fn abridged(&self, spelling: impl Fn(&[u8]) -> Text) -> Frequent {
        let mut first = Frequent::from(self.top(REPORTED));
        first.respell(spelling);
        Frequent { unlisted: self.total() - first.total(), ..first }
    }

    #[cold]
    fn forget_the_rarer_half(&mut self) {
        let wait = (4 * self.wait + 3).min(LONGEST_WAIT);
        *self = Frequent { wait, ..self.top(self.counts.len() / 2).into() };
    }
}

impl From<Vec<(Text, u64)>> for Frequent {
    fn from(counts: Vec<(Text, u64)>) -> Frequent {
        let bytes = counts.iter().map(|(key, _)| key.len() + OVERHEAD).sum();
        let counts = counts.into_iter().map(|(key, count)| (key.0, count)).collect();
        Frequent { counts, bytes, ..Frequent::default() }
    }
}

impl From<Frequent> for Vec<(Text, u64)> {
    fn from(frequent: Frequent) -> Vec<(Text, u64)> {
        frequent.top(REPORTED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_key_that_comes_late_is_found_among_rare_ones() {
        let mut frequent = Frequent::default();
        for n in 0..400_000 {
            frequent
                .note(&if n > 200_000 && n % 32 == 7 { "late".into() } else { n.to_string() }.into_bytes());
        }
        let (key, count) = frequent.top(1).remove(0);
        assert!(*key == *b"late" && (4000..=6250).contains(&count), "{key} {count}");
        assert!(frequent.bytes <= MOST_BYTES + 2 * OVERHEAD);
    }
}
