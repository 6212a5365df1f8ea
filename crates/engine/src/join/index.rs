//! Finds the held rows that have a key.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use mrjoin_values::BATCH_ROWS;
use mrjoin_values::column::values;

use crate::key_filter::integers;
use crate::key_table::{KeyTable, NONE};

/// The keys of some rows.
pub struct Keys {
    /// They are canonical.
    pub columns: Vec<ArrayRef>,
    /// The rows that a NULL keeps from matching any.
    pub nulls: Option<NullBuffer>,
    pub rows: usize,
}

impl Keys {
    fn null_rows(&self) -> Vec<usize> {
        self.nulls.as_ref().map_or(Vec::new(), |nulls| (!nulls.inner()).set_indices().collect())
    }
}

pub struct Index {
    numbering: Numbering,
    /// For each key's number, its first row. The last is for a key that is missing.
    firsts: Vec<u32>,
    /// For each row, the next that has its key. It is empty if no key repeats.
    pub next: Vec<u32>,
}

enum Numbering {
    /// One integer of a narrow range, whose number is its distance from this one.
    From(i64),
    Table(Box<KeyTable>),
}

impl Index {
    pub fn new(keys: &Keys, nulls_match: bool) -> Index {
        let (numbering, count, mut numbers) = match narrow_range(keys).filter(|_| !nulls_match) {
            Some((least, count)) => {
                (Numbering::From(least), count, distances(&keys.columns[0], least, count))
            }
            None => {
                let types: Vec<_> = keys.columns.iter().map(|column| column.data_type().clone()).collect();
                let (mut table, mut numbers) =
                    (KeyTable::new(&types, nulls_match, keys.rows), Vec::with_capacity(keys.rows));
                for start in (0..keys.rows).step_by(BATCH_ROWS) {
                    let rows = BATCH_ROWS.min(keys.rows - start);
                    numbers.extend(
                        table
                            .insert(
                                &Vec::from_iter(keys.columns.iter().map(|column| column.slice(start, rows))),
                                rows,
                            )
                            .0,
                    );
                }
                let count = table.count();
                (Numbering::Table(Box::new(table)), count, numbers)
            }
        };
        keys.null_rows().into_iter().for_each(|row| numbers[row] = NONE);
        let mut firsts = vec![NONE; count + 1];
        for (row, own) in numbers.iter_mut().enumerate().rev().filter(|(_, own)| **own != NONE) {
            *own = std::mem::replace(&mut firsts[*own as usize], row as u32);
        }
        let next = if numbers.iter().all(|&next| next == NONE) { Vec::new() } else { numbers };
        Index { numbering, firsts, next }
    }

    /// For each of the other side's rows, the first held row with its key, or else `NONE`.
    pub fn first_rows(&self, keys: &Keys) -> Vec<u32> {
        let count = self.firsts.len() - 1;
        let mut rows = match &self.numbering {
            Numbering::From(least) => distances(&keys.columns[0], *least, count),
            Numbering::Table(table) => table.look_up(&keys.columns, keys.rows),
        };
        rows.iter_mut().for_each(|own| *own = self.firsts[(*own as usize).min(count)]);
        keys.null_rows().into_iter().for_each(|row| rows[row] = NONE);
        rows
    }

    /// A key's rows, in order.
    pub fn rows_from(&self, first: u32) -> impl Iterator<Item = u32> {
        let known = |row: u32| (row != NONE).then_some(row);
        std::iter::successors(known(first), move |&row| known(*self.next.get(row as usize)?))
    }

    pub fn first_of_each_key(&self) -> impl Iterator<Item = u32> {
        self.firsts.iter().copied().filter(|&first| first != NONE)
    }
}

/// The least value and the size of the range, if an array of that size is about as small as a hash table.
fn narrow_range(keys: &Keys) -> Option<(i64, usize)> {
    let [only] = &keys.columns[..] else { return None };
    let all = integers(only)?;
    let (least, most) = (*all.iter().min()?, *all.iter().max()?);
    let count = most.abs_diff(least).checked_add(1)?;
    (count <= (8 * all.len() as u64).clamp(1 << 19, 1 << 31)).then_some((least, count as usize))
}

/// One outside the range is `count`.
fn distances(column: &ArrayRef, least: i64, count: usize) -> Vec<u32> {
    let distance = |value: i64| (value.wrapping_sub(least) as u64).min(count as u64) as u32;
    match column.data_type() {
        DataType::Int32 => values::<i32>(column).iter().map(|&value| distance(value.into())).collect(),
        _ => values::<i64>(column).iter().map(|&value| distance(value)).collect(),
    }
}
