//! Shuffle keys, here called addresses to tell them from join keys: digits that name a bucket, then a tag.
//!
//! No bucket's digits begin another's, so every locale sorts addresses alike. The two tags have the same Java
//! hash, so Hadoop's default partitioner sends both halves of a bucket to one reducer, held side first.

use crate::side::Side;

pub const HELD: &[u8; 2] = b"0k";
pub const STREAMED: &[u8; 2] = b"1L";

/// What a bucket holds, which its first digits tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Control,
    /// Rows with null keys, which any reducer can write out.
    Null,
    /// A share of this side's rows with hot keys, and copies of all their partners.
    Hot(Side),
    /// The keys that hash to the bucket.
    Hashed,
    /// One block of sorted rows. The digits go on to spell its first key.
    Sorted,
    /// One key, which the digits spell.
    Key,
}

impl Class {
    const NUMBERED: [Class; 6] = [
        Class::Control,
        Class::Null,
        Class::Hot(Side::Left),
        Class::Hot(Side::Right),
        Class::Hashed,
        Class::Sorted,
    ];

    pub fn of(bucket: &[u8]) -> Option<Class> {
        match bucket {
            [b'0', number, ..] => Class::NUMBERED.get(usize::from(number.wrapping_sub(b'0'))).copied(),
            [b'1'..=b'3', ..] => Some(Class::Key),
            _ => None,
        }
    }

    fn number(self) -> usize {
        Class::NUMBERED.iter().position(|&class| class == self).expect("keys name their own buckets")
    }

    /// `each` buckets of this class for every reducer. Bucket `n` goes to reducer `n % reducers`.
    pub fn buckets(self, reducers: usize, each: usize) -> Vec<Vec<u8>> {
        let number = self.number();
        let mut buckets = vec![Vec::new(); reducers * each];
        let mut found = vec![0; reducers];
        let mut missing = buckets.len();
        for nonce in nonces() {
            let bucket = format!("0{number}{nonce:010}").into_bytes();
            let reducer = reducer_of(&bucket, reducers);
            if found[reducer] < each {
                buckets[found[reducer] * reducers + reducer] = bucket;
                found[reducer] += 1;
                missing -= 1;
            }
            if missing == 0 {
                break;
            }
        }
        buckets
    }
}

/// The multiplier stirs all ten digits, since Java's hash mixes the last ones poorly.
fn nonces() -> impl Iterator<Item = u32> {
    (0..=u32::MAX).map(|n| n.wrapping_mul(2_654_435_761))
}

/// The bucket of a sorted block that starts with `key`. It sorts by that, then by side, and reaches `reducer`.
pub fn sorted_bucket(key: &[u8], is_streamed: bool, reducer: usize, reducers: usize) -> Vec<u8> {
    let mut bucket = format!("0{}", Class::Sorted.number()).into_bytes();
    spell(key, &mut bucket);
    bucket.push(b'0' + u8::from(is_streamed));
    let start = java_hash(1, &bucket);
    let digits = |nonce: u32| -> [u8; 10] {
        std::array::from_fn(|place| b'0' + (nonce / 10u32.pow(place as u32) % 10) as u8)
    };
    let aim = nonces().map(digits).find(|aim| partition(java_hash(start, aim), reducers) == reducer);
    bucket.extend(aim.expect("some digits reach each reducer"));
    bucket
}

/// Where Hadoop's `HashPartitioner` sends a bucket, under either tag.
pub fn reducer_of(bucket: &[u8], reducers: usize) -> usize {
    partition(java_hash(1, bucket), reducers)
}

fn partition(hash_of_bucket: i32, reducers: usize) -> usize {
    (java_hash(hash_of_bucket, HELD) & i32::MAX) as usize % reducers
}

fn java_hash(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, &byte| hash.wrapping_mul(31).wrapping_add(i32::from(byte)))
}

/// Appends a key's bucket: each byte plus 100 as three digits, then `0`. This keeps the keys' order.
pub fn spell(key: &[u8], out: &mut Vec<u8>) {
    for &byte in key {
        out.extend([b'1' + byte / 100, b'0' + byte / 10 % 10, b'0' + byte % 10]);
    }
    out.push(b'0');
}

/// Appends the key that a bucket spells.
pub fn unspell(bucket: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (digits, b"0") = bucket.as_chunks::<3>() else {
        return None;
    };
    for digits in digits {
        let number: u16 = str::from_utf8(digits).ok()?.parse().ok()?;
        out.push(u8::try_from(number.checked_sub(100)?).ok()?);
    }
    Some(())
}
