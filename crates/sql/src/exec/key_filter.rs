//! The keys of a join's build side, by which a scan on its probe side drops rows before it parses the rest.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::{Array, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::*;
use mrjoin_core::parallel::lock;
use xxhash_rust::xxh3::xxh3_64;

/// Empty until the build side is complete, and for good if that is too large.
#[derive(Default)]
pub struct KeyFilter {
    keys: OnceLock<Keys>,
    tested: AtomicU64,
    dropped: AtomicU64,
}

/// A process's filters, by the numbers that joins and scans know them by.
#[derive(Clone, Default)]
pub struct KeyFilters(Arc<Mutex<HashMap<usize, Arc<KeyFilter>>>>);

impl KeyFilters {
    pub fn get(&self, number: usize) -> Arc<KeyFilter> {
        lock(&self.0).entry(number).or_default().clone()
    }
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

    pub fn is_worth_testing(&self) -> bool {
        let tested = self.tested.load(Relaxed);
        tested < 50_000 || self.dropped.load(Relaxed) > tested / 4
    }

    pub fn is_filled(&self) -> bool {
        self.keys.get().is_some()
    }

    pub fn note(&self, tested: usize, dropped: usize) {
        self.tested.fetch_add(tested as u64, Relaxed);
        self.dropped.fetch_add(dropped as u64, Relaxed);
    }

    /// What `fill` made, as `load` takes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Some(Keys { range, words, is_exact }) = self.keys.get() else { return Vec::new() };
        let head = [*range.start() as u64, *range.end() as u64, u64::from(*is_exact)];
        head.iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn load(&self, bytes: &[u8]) {
        let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        if let (Some(least), Some(most), Some(is_exact)) = (words.next(), words.next(), words.next()) {
            let _ = self.keys.set(Keys {
                range: least as i64..=most as i64,
                is_exact: is_exact == 1,
                words: words.collect(),
            });
        }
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
