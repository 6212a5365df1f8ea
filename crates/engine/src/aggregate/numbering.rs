//! Gives each group a number. Integer keys that lie close together are places in an array, and others are hashed.

use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use mrjoin_values::Batch;
use mrjoin_values::column::{nulls_of, values};

use crate::key_table::KeyTable;

/// An array with so many places for each key takes about as much memory as a hash table.
const PLACES_OF_A_KEY: u64 = 8;
const FREE_PLACES: u64 = 1 << 16;

pub struct Numbering {
    types: Vec<DataType>,
    table: Table,
    /// The least and the greatest key, while they may still get an array.
    bounds: Option<(i64, i64)>,
}

enum Table {
    Hashed(KeyTable),
    Dense(DenseKeys),
}

struct DenseKeys {
    /// The key of the first place.
    start: i64,
    /// Each is 0, or its key's number plus one.
    places: Vec<u32>,
    of_null: u32,
    count: u32,
}

impl Numbering {
    pub fn new(types: Vec<DataType>, expected_keys: usize) -> Numbering {
        let is_one_integer = matches!(types[..], [DataType::Int32 | DataType::Int64]);
        let table =
            Table::Hashed(KeyTable::new(&types, true, if is_one_integer { 0 } else { expected_keys }));
        Numbering { types, table, bounds: is_one_integer.then_some((i64::MAX, i64::MIN)) }
    }

    pub fn count(&self) -> usize {
        match &self.table {
            Table::Hashed(table) => table.count(),
            Table::Dense(table) => table.count as usize,
        }
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.table, Table::Dense(_))
    }

    pub fn bytes(&self) -> usize {
        match &self.table {
            Table::Hashed(table) => table.bytes(),
            Table::Dense(table) => 4 * table.places.len(),
        }
    }

    /// The number of each row's key, and the rows whose keys were new. `known` has the keys so far, in their order.
    pub fn insert(&mut self, keys: &Batch, known: &[Batch]) -> (Vec<u32>, Vec<u32>) {
        if let Some(mut table) = self.better_table(keys) {
            known.iter().for_each(|batch| drop(table.insert(batch)));
            self.table = table;
        }
        self.table.insert(keys)
    }

    /// An empty one, if the one in use no longer suits with these keys.
    fn better_table(&mut self, keys: &Batch) -> Option<Table> {
        let (least, most) = widened(self.bounds?, &keys.columns[0]);
        self.bounds = Some((least, most));
        let span = if least <= most { most.abs_diff(least) } else { return None };
        let affordable = FREE_PLACES + PLACES_OF_A_KEY * self.count() as u64;
        match &mut self.table {
            Table::Hashed(_) if span < affordable => Some(Table::Dense(DenseKeys::new(least..=most))),
            Table::Dense(table) if span < 4 * affordable => {
                table.cover(least..=most);
                None
            }
            Table::Dense(_) => {
                self.bounds = None;
                Some(Table::Hashed(KeyTable::new(&self.types, true, self.count())))
            }
            Table::Hashed(_) => None,
        }
    }
}

impl Table {
    fn insert(&mut self, keys: &Batch) -> (Vec<u32>, Vec<u32>) {
        match self {
            Table::Hashed(table) => table.insert(&keys.columns, keys.rows),
            Table::Dense(table) if keys.columns[0].data_type() == &DataType::Int32 => {
                table.insert(values::<i32>(&keys.columns[0]), &keys.columns[0])
            }
            Table::Dense(table) => table.insert(values::<i64>(&keys.columns[0]), &keys.columns[0]),
        }
    }
}

fn widened(bounds: (i64, i64), column: &ArrayRef) -> (i64, i64) {
    fn of<T: Copy + Into<i64>>(bounds: (i64, i64), keys: &[T], column: &ArrayRef) -> (i64, i64) {
        let widen = |(least, most): (i64, i64), key: T| (least.min(key.into()), most.max(key.into()));
        match nulls_of(column) {
            None => keys.iter().copied().fold(bounds, widen),
            Some(nulls) => nulls.valid_indices().map(|row| keys[row]).fold(bounds, widen),
        }
    }
    match column.data_type() {
        DataType::Int32 => of(bounds, values::<i32>(column), column),
        _ => of(bounds, values::<i64>(column), column),
    }
}

impl DenseKeys {
    fn new(keys: RangeInclusive<i64>) -> DenseKeys {
        DenseKeys {
            start: *keys.start(),
            places: vec![0; keys.end().abs_diff(*keys.start()) as usize + 1],
            of_null: 0,
            count: 0,
        }
    }

    fn cover(&mut self, keys: RangeInclusive<i64>) {
        if *keys.start() < self.start {
            // Room for more spares keys that keep falling a copy for each batch.
            let start = keys.start().saturating_sub(self.places.len() as i64 / 2);
            self.places.splice(..0, std::iter::repeat_n(0, self.start.abs_diff(start) as usize));
            self.start = start;
        }
        self.places.resize(self.places.len().max(keys.end().abs_diff(self.start) as usize + 1), 0);
    }

    fn insert<T: Copy + Into<i64>>(&mut self, keys: &[T], column: &ArrayRef) -> (Vec<u32>, Vec<u32>) {
        let (nulls, mut new_rows) = (nulls_of(column), Vec::new());
        let number = |(row, &key): (usize, &T)| {
            let place = match nulls {
                Some(nulls) if nulls.is_null(row) => &mut self.of_null,
                _ => &mut self.places[key.into().wrapping_sub(self.start) as usize],
            };
            if *place == 0 {
                self.count += 1;
                *place = self.count;
                new_rows.push(row as u32);
            }
            *place - 1
        };
        (keys.iter().enumerate().map(number).collect(), new_rows)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::UInt32Array;
    use mrjoin_values::column;

    use super::*;

    #[test]
    fn keys_keep_their_numbers_when_the_table_changes() {
        let (mut numbering, mut known) = (Numbering::new(vec![DataType::Int64], 0), Vec::new());
        let mut insert = |keys: &[Option<i64>]| {
            let batch = Batch::new(vec![column::of_options(keys.to_vec())], keys.len());
            let (numbers, new_rows) = numbering.insert(&batch, &known);
            known.push(batch.take(&UInt32Array::from(new_rows)));
            (numbers, numbering.is_dense())
        };
        assert_eq!(insert(&[None]), (vec![0], false));
        assert_eq!(insert(&[Some(7), None, Some(7)]), (vec![1, 0, 1], true));
        assert_eq!(insert(&[Some(-90), Some(900), Some(7)]), (vec![2, 3, 1], true));
        assert_eq!(insert(&[Some(i64::MIN), Some(i64::MAX), Some(-90), None]), (vec![4, 5, 2, 0], false));
    }
}
