//! Numbers the distinct values of a key, for groups and for joins.
//!
//! A key is packed into a few words, so that comparing and hashing it needs no knowledge of its types. A value that is
//! too long for that is replaced by a number of its own.

use std::hint::black_box;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::datatypes::DataType;
use hashbrown::HashTable;
use mrjoin_values::column::{self, nulls_of, values};
use mrjoin_values::keys;
use xxhash_rust::xxh3::xxh3_64;

/// The number of a key that the table lacks.
pub const NONE: u32 = u32::MAX;

/// A table with more slots than this is outside the nearest caches.
const CACHED_SLOTS: usize = 1 << 14;

pub struct KeyTable {
    packing: Packing,
    long_values: LongValues,
    /// The keys, in the order of their numbers.
    words: Vec<u64>,
    /// Each is 0, or the upper half of a hash above its key's number plus one. A key's first slot is chosen by the
    /// top of its hash, so the table grows without a look at the keys.
    slots: Vec<u64>,
    count: usize,
}

struct Packing {
    width: usize,
    /// For each column, the first bit of its value, and the bit that says that it is NULL.
    places: Vec<(usize, Option<usize>)>,
}

#[derive(Default)]
struct LongValues {
    /// Each has a hash, and where its value starts. That is also the value's number.
    table: HashTable<(u64, usize)>,
    /// Each value, after its length.
    bytes: Vec<u8>,
}

/// Those whose values are not in their views.
fn long_rows(strings: &BinaryViewArray) -> Vec<u32> {
    column::positions(&column::test(strings.views(), |view| view as u32 > 12))
}

impl LongValues {
    fn find(&self, hash: u64, value: &[u8]) -> Option<u64> {
        let is_it = |&(own, start): &(u64, usize)| {
            own == hash
                && self.bytes[start..]
                    .strip_prefix(&value.len().to_le_bytes())
                    .is_some_and(|rest| rest.starts_with(value))
        };
        self.table.find(hash, is_it).map(|&(_, start)| start as u64)
    }

    /// The hash of each of a batch's long strings, column after column. Their places are read here, in short loops,
    /// so that the cache's misses overlap.
    fn hashes(&self, columns: &[ArrayRef]) -> std::vec::IntoIter<u64> {
        let mut hashes = Vec::new();
        let with_values = columns.iter().filter(|column| column.null_count() < column.len());
        for strings in with_values.filter_map(|column| column.as_binary_view_opt()) {
            let (first, long) = (hashes.len(), long_rows(strings));
            // A sum of their first bytes fetches many values at a time, where hashing would wait for each.
            black_box(long.iter().fold(0, |all, &row| all ^ strings.value(row as usize)[0]));
            hashes.extend(long.iter().map(|&row| xxh3_64(strings.value(row as usize))));
            if self.table.len() > CACHED_SLOTS {
                let start_of =
                    |&hash: &u64| self.table.find(hash, |&(own, _)| own == hash).map(|&(_, start)| start);
                let starts = Vec::from_iter(hashes[first..].iter().filter_map(start_of));
                let further_on = |start: usize| self.bytes[(start + 48).min(self.bytes.len() - 1)];
                black_box(
                    starts.into_iter().fold(0, |all, start| all ^ self.bytes[start] ^ further_on(start)),
                );
            }
        }
        hashes.into_iter()
    }

    fn number(&mut self, hash: u64, value: &[u8]) -> u64 {
        self.find(hash, value).unwrap_or_else(|| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(&value.len().to_le_bytes());
            self.bytes.extend_from_slice(value);
            self.table.insert_unique(hash, (hash, start), |&(hash, _)| hash);
            start as u64
        })
    }
}

impl Packing {
    /// Wider values come first, so that none straddles two words.
    fn new(types: &[DataType], has_nulls: bool) -> Packing {
        let bits_of = |held: &DataType| match held {
            DataType::Boolean => 1,
            DataType::Int32 => 32,
            DataType::Decimal128(..) | DataType::BinaryView => 128,
            _ => 64,
        };
        let mut order: Vec<_> = (0..types.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(bits_of(&types[index])));
        let (mut places, mut end) = (vec![(0, None); types.len()], 0usize);
        for index in order {
            places[index].0 = end;
            end += bits_of(&types[index]);
        }
        for (_, null_bit) in places.iter_mut().filter(|_| has_nulls) {
            *null_bit = Some(end);
            end += 1;
        }
        Packing { width: end.div_ceil(64).max(1), places }
    }

    /// `hashes` are those of the long strings. `number_of` takes a hash and its value.
    fn pack(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        mut hashes: impl Iterator<Item = u64>,
        mut number_of: impl FnMut(u64, &[u8]) -> u64,
    ) -> Vec<u64> {
        let mut words = vec![0; rows * self.width];
        for (column, &(bit, null_bit)) in columns.iter().zip(&self.places) {
            let mut field = Field { words: &mut words, width: self.width, column, bit };
            match column.data_type() {
                _ if column.null_count() == rows => {}
                DataType::Boolean => {
                    field.put(column.as_boolean().values().iter().map(|value| [value.into()]))
                }
                DataType::Int32 => {
                    field.put(values::<i32>(column).iter().map(|&value| [u64::from(value as u32)]))
                }
                DataType::Int64 => field.put(values::<i64>(column).iter().map(|&value| [value as u64])),
                DataType::Float64 => field.put(values::<f64>(column).iter().map(|value| [value.to_bits()])),
                DataType::Decimal128(..) => field
                    .put(values::<i128>(column).iter().map(|&value| [value as u64, (value >> 64) as u64])),
                DataType::BinaryView => {
                    let strings = column.as_binary_view();
                    // A short value's view is its length and its bytes.
                    field.put(strings.views().iter().enumerate().map(|(row, &view)| match view as u32 {
                        ..=12 => [view as u64, (view >> 64) as u64],
                        _ => [u64::MAX, number_of(hashes.next().expect("each has one"), strings.value(row))],
                    }));
                }
                _ => field.put(
                    keys::comparable_values(column)
                        .iter()
                        .map(|row| [number_of(xxh3_64(row.data()), row.data())]),
                ),
            }
            if let Some((nulls, bit)) = nulls_of(column).zip(null_bit) {
                (!nulls.inner())
                    .set_indices()
                    .for_each(|row| words[row * self.width + bit / 64] |= 1 << (bit % 64));
            }
        }
        words
    }
}

/// One column's place in a batch's packed keys.
struct Field<'a> {
    words: &'a mut [u64],
    width: usize,
    column: &'a dyn Array,
    bit: usize,
}

impl Field<'_> {
    #[inline(always)]
    fn put<const N: usize>(&mut self, values: impl Iterator<Item = [u64; N]>) {
        let (word, shift) = (self.bit / 64, self.bit % 64);
        let put = |key: &mut [u64], value: [u64; N]| {
            key[word..word + N].iter_mut().zip(value).for_each(|(own, part)| *own |= part << shift)
        };
        let pairs = self.words.chunks_exact_mut(self.width).zip(values);
        match nulls_of(self.column) {
            None => pairs.for_each(|(key, value)| put(key, value)),
            Some(nulls) => pairs
                .zip(nulls)
                .filter(|(_, is_valid)| *is_valid)
                .for_each(|((key, value), _)| put(key, value)),
        }
    }
}

/// Evaluates `$body` with `$width` as a constant, where it is one of the usual ones.
macro_rules! with_width {
    ($known:expr, $width:ident => $body:expr) => {
        with_width!($known, $width => $body, 1 2 3 4 5)
    };
    ($known:expr, $width:ident => $body:expr, $($usual:literal)+) => {
        match $known {
            $($usual => { let $width = $usual; $body })+
            $width => $body,
        }
    };
}

impl KeyTable {
    /// Without `has_nulls` a NULL is taken for a zero, and the caller must set such rows aside.
    pub fn new(types: &[DataType], has_nulls: bool, expected_keys: usize) -> KeyTable {
        let slots = vec![0; (2 * expected_keys).next_power_of_two().max(256)];
        KeyTable {
            packing: Packing::new(types, has_nulls),
            long_values: LongValues::default(),
            words: Vec::new(),
            slots,
            count: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        let LongValues { table, bytes } = &self.long_values;
        8 * (self.words.len() + self.slots.len()) + bytes.len() + 17 * table.capacity()
    }

    /// The number of each row's key, and the rows whose keys were new. The columns must be canonical.
    pub fn insert(&mut self, columns: &[ArrayRef], rows: usize) -> (Vec<u32>, Vec<u32>) {
        let hashes = self.long_values.hashes(columns);
        let words =
            self.packing.pack(columns, rows, hashes, |hash, value| self.long_values.number(hash, value));
        with_width!(self.packing.width, width => self.insert_packed(&words, width))
    }

    pub fn look_up(&self, columns: &[ArrayRef], rows: usize) -> Vec<u32> {
        let hashes = self.long_values.hashes(columns);
        let words = self.packing.pack(columns, rows, hashes, |hash, value| {
            self.long_values.find(hash, value).unwrap_or(u64::MAX)
        });
        with_width!(self.packing.width, width => self.look_up_packed(&words, width))
    }

    #[inline(always)]
    fn look_up_packed(&self, words: &[u64], width: usize) -> Vec<u32> {
        let mut numbers = self.tags(words, width);
        for (key, own) in words.chunks_exact(width).zip(&mut numbers) {
            *own = self.find(key, *own, width).unwrap_or(NONE);
        }
        numbers
    }

    #[inline(always)]
    fn insert_packed(&mut self, words: &[u64], width: usize) -> (Vec<u32>, Vec<u32>) {
        let (mut numbers, mut new_rows) = (self.tags(words, width), Vec::new());
        for ((key, own), row) in words.chunks_exact(width).zip(&mut numbers).zip(0..) {
            *own = match self.find(key, *own, width) {
                Ok(number) => number,
                Err(slot) => {
                    self.words.extend_from_slice(key);
                    self.count += 1;
                    self.slots[slot] = u64::from(*own) << 32 | self.count as u64;
                    new_rows.push(row);
                    if 2 * self.count > self.slots.len() {
                        self.grow();
                    }
                    self.count as u32 - 1
                }
            };
        }
        (numbers, new_rows)
    }

    /// The upper half of each key's hash. Their slots are read at once, so that the cache's misses overlap.
    #[inline(always)]
    fn tags(&self, words: &[u64], width: usize) -> Vec<u32> {
        let tag = |key: &[u64]| {
            (key.iter().fold(1, |hash, &word| keys::mix(hash, word)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
                >> 32) as u32
        };
        let tags: Vec<_> = words.chunks_exact(width).map(tag).collect();
        if self.slots.len() > CACHED_SLOTS {
            black_box(tags.iter().fold(0, |all, &tag| all ^ self.slots[self.first_slot(tag)]));
        }
        tags
    }

    #[inline(always)]
    fn first_slot(&self, tag: u32) -> usize {
        ((u64::from(tag) * self.slots.len() as u64) >> 32) as usize
    }

    /// The key's number, or else the free slot where it belongs.
    #[inline(always)]
    fn find(&self, key: &[u64], tag: u32, width: usize) -> Result<u32, usize> {
        let mut slot = self.first_slot(tag);
        loop {
            let entry = self.slots[slot];
            let Some(number) = (entry as u32).checked_sub(1) else { return Err(slot) };
            let is_equal = || {
                self.words[number as usize * width..][..width].iter().zip(key).all(|(own, word)| own == word)
            };
            if (entry >> 32) as u32 == tag && is_equal() {
                return Ok(number);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![0; 2 * self.slots.len()];
        for entry in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&entry| entry != 0) {
            let mut slot = self.first_slot((entry >> 32) as u32);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use mrjoin_values::Strings;

    use super::*;

    #[test]
    fn a_null_is_no_zero_and_a_long_string_is_found_again() {
        let long = Some("longer than twelve bytes");
        let columns = [
            column::of_options([Some(0), None, Some(0), Some(0)]),
            Strings::column([long, long, long, Some("")]),
        ];
        let mut table = KeyTable::new(&[DataType::Int32, DataType::BinaryView], true, 0);
        assert_eq!(table.insert(&columns, 4), (vec![0, 1, 0, 2], vec![0, 1, 3]));
        let others =
            [column::of(vec![0, 0], None), Strings::column([Some("longer than twelve bytez"), long])];
        assert_eq!(table.look_up(&others, 2), [NONE, 0]);
    }
}
