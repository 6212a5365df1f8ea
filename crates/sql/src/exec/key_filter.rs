//! The keys of a join's build side, by which a scan on its probe side drops rows before it parses the rest.

use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::{Array, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::*;
use xxhash_rust::xxh3::xxh3_64;

/// Empty until the build side is complete, and for good if that is too large.
#[derive(Default)]
pub struct KeyFilter {
    keys: OnceLock<Keys>,
    tested: AtomicU64,
    dropped: AtomicU64,
    is_required: AtomicBool,
}

struct Keys {
    range: RangeInclusive<i64>,
    /// A bit for each number in the range if it is narrow, and otherwise a Bloom filter with a key's bits in one word.
    words: Vec<u64>,
    is_exact: bool,
}

/// Calls `visit` with a number for each value: itself if it is an integer of any width or a date, or else a hash.
macro_rules! with_numbers {
    ($array:expr, |$number:ident| $visit:expr) => {
        with_numbers!($array, $number, $visit, Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type, Date32 Date32Type)
    };
    ($array:expr, $number:ident, $visit:expr, $($variant:ident $type:ty),+) => {
        match $array.data_type() {
            $(DataType::$variant => {
                let values = $array.as_primitive::<$type>().values();
                let $number = |row: usize| i64::from(values[row]);
                $visit
            })+
            _ => {
                let strings = $array.as_string_view();
                let $number = |row: usize| xxh3_64(strings.value(row).as_bytes()) as i64;
                $visit
            }
        }
    };
}

impl KeyFilter {
    pub fn suits(data_type: &DataType) -> bool {
        data_type.is_signed_integer() || matches!(data_type, DataType::Date32 | DataType::Utf8View)
    }

    /// Adds what `fill` needs of some keys.
    pub fn collect(keys: &dyn Array, numbers: &mut Vec<i64>) {
        let nulls = keys.nulls();
        with_numbers!(keys, |number| numbers
            .extend((0..keys.len()).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row))).map(number)))
    }

    pub fn fill(&self, numbers: &[i64]) {
        let (least, most) = numbers
            .iter()
            .fold((i64::MAX, i64::MIN), |(least, most), &number| (least.min(number), most.max(number)));
        let is_exact = numbers.is_empty() || most.abs_diff(least) < (16 * numbers.len() as u64).max(8 << 20);
        let words = if is_exact && !numbers.is_empty() {
            most.abs_diff(least) as usize / 64 + 1
        } else {
            numbers.len() / 4 + 1
        };
        let mut keys = Keys { range: least..=most, words: vec![0; words], is_exact };
        for &number in numbers {
            let (word, bits) = keys.place(number);
            keys.words[word] |= bits;
        }
        let _ = self.keys.set(keys);
    }

    /// Which values may be among the keys. `None` if that is not known, or has proved not worth asking.
    pub fn test(&self, values: &dyn Array) -> Option<BooleanArray> {
        let keys = self.keys.get()?;
        let passes = with_numbers!(values, |number| BooleanBuffer::collect_bool(values.len(), |row| keys
            .may_have(number(row))));
        // A null is the join's to count.
        Some(BooleanArray::new(
            values.nulls().map_or(passes.clone(), |nulls| &passes | &!nulls.inner()),
            None,
        ))
    }

    /// Which of these ranges of integers or dates may hold a key.
    pub fn overlaps(&self, least: &dyn Array, most: &dyn Array) -> Option<Vec<bool>> {
        let range = &self.keys.get().filter(|_| least.data_type().is_primitive())?.range;
        let is_above: Vec<_> = with_numbers!(least, |number| (0..least.len())
            .map(|row| least.is_valid(row) && number(row) > *range.end())
            .collect());
        Some(with_numbers!(most, |number| (0..most.len())
            .map(|row| !is_above[row] && (most.is_null(row) || number(row) >= *range.start()))
            .collect()))
    }

    /// Below an aggregate it must drop all of a group or none, or a partial sum could cause an error.
    pub fn insist(&self) {
        self.is_required.store(true, Relaxed);
    }

    pub fn is_worth_testing(&self) -> bool {
        let tested = self.tested.load(Relaxed);
        self.keys.get().is_some()
            && (self.is_required.load(Relaxed) || tested < 50_000 || self.dropped.load(Relaxed) > tested / 4)
    }

    pub fn note(&self, tested: usize, dropped: usize) {
        self.tested.fetch_add(tested as u64, Relaxed);
        self.dropped.fetch_add(dropped as u64, Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

impl Keys {
    #[inline(always)]
    fn place(&self, number: i64) -> (usize, u64) {
        if self.is_exact {
            let offset = number.wrapping_sub(*self.range.start()) as u64;
            return ((offset / 64) as usize, 1 << (offset % 64));
        }
        let product = u128::from(number as u64 ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
        let hash = product as u64 ^ (product >> 64) as u64;
        (
            ((u128::from(hash) * self.words.len() as u128) >> 64) as usize,
            1 << (hash % 64) | 1 << (hash / 64 % 64) | 1 << (hash / 4096 % 64),
        )
    }

    #[inline(always)]
    fn may_have(&self, number: i64) -> bool {
        let (word, bits) = self.place(number);
        self.words.get(word).is_some_and(|word| word & bits == bits)
    }
}
