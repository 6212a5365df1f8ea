//! A runtime filter: the values of one of a join's keys. It may pass a value that the join lacks, but never drops one
//! that it has.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use mrjoin_formats::Bounds;
use mrjoin_values::column::{self, nulls_of, values};
use mrjoin_values::keys;

pub struct KeyFilter {
    /// Of integers.
    range: Option<(i64, i64)>,
    /// Whether there is a bit for each integer in the range. Otherwise it is a Bloom filter.
    is_exact: bool,
    words: Vec<u64>,
}

/// Those of a column of 32 or 64 bits that are not NULL.
pub fn integers(column: &dyn Array) -> Option<Vec<i64>> {
    let mut all = match column.data_type() {
        DataType::Int32 => values::<i32>(column).iter().map(|&value| value.into()).collect(),
        DataType::Int64 => values::<i64>(column).to_vec(),
        _ => return None,
    };
    if let Some(nulls) = nulls_of(column) {
        all = nulls.valid_indices().map(|row| all[row]).collect();
    }
    Some(all)
}

impl KeyFilter {
    /// `keys` must be canonical.
    pub fn of(keys: &ArrayRef) -> KeyFilter {
        let integers = integers(keys);
        let range = integers.as_ref().map(|all| {
            all.iter().fold((i64::MAX, i64::MIN), |(least, most), &own| (least.min(own), most.max(own)))
        });
        let span = range.map(|(least, most)| (i128::from(most) - i128::from(least) + 1).max(0));
        if let (Some(integers), Some((least, _)), Some(span)) = (&integers, range, span)
            && span <= (64 * integers.len() as i128).max(1 << 26)
        {
            let mut words = vec![0; span as usize / 64 + 1];
            integers
                .iter()
                .map(|value| (value - least) as usize)
                .for_each(|bit| words[bit / 64] |= 1 << (bit % 64));
            return KeyFilter { range, is_exact: true, words };
        }
        let mut filter = KeyFilter {
            range,
            is_exact: false,
            words: vec![0; (keys.len() / 4).next_power_of_two().max(64)],
        };
        for hash in keys::hashes(std::slice::from_ref(keys), keys.len()) {
            let (word, bits) = filter.bits_of(hash);
            filter.words[word] |= bits;
        }
        filter
    }

    #[inline(always)]
    fn bits_of(&self, hash: u64) -> (usize, u64) {
        let hash = keys::mix(hash, 1);
        (
            (hash >> 24) as usize & (self.words.len() - 1),
            1 << (hash % 64) | 1 << ((hash >> 6) % 64) | 1 << ((hash >> 12) % 64),
        )
    }

    /// The rows that may have a partner.
    pub fn test(&self, column: &ArrayRef) -> BooleanBuffer {
        let least = self.range.map_or(0, |(least, _)| least);
        let has = |value: i64| {
            let bit = value.wrapping_sub(least) as u64;
            // The last word has room beyond the range, so every value outside it can be sent there.
            let bit = bit.min(64 * self.words.len() as u64 - 1);
            self.words[(bit / 64) as usize] >> (bit % 64) & 1 == 1
        };
        let passes = match column.data_type() {
            DataType::Int32 if self.is_exact => {
                column::test(values::<i32>(column), |value| has(value.into()))
            }
            DataType::Int64 if self.is_exact => column::test(values::<i64>(column), has),
            _ => column::test(&keys::hashes(&[keys::canonical(column)], column.len()), |hash| {
                let (word, bits) = self.bits_of(hash);
                self.words[word] & bits == bits
            }),
        };
        nulls_of(column).map_or(passes.clone(), |nulls| &passes & nulls.inner())
    }

    pub fn may_have_any_in(&self, bounds: &Bounds) -> bool {
        match (self.range, bounds.least.as_integer().zip(bounds.most.as_integer())) {
            (Some((least, most)), Some((from, to))) => from <= most.into() && to >= least.into(),
            _ => true,
        }
    }
}
