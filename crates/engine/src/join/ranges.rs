//! Finds, among the held rows of a key, those whose range may hold a value. The join's conditions then decide.
//!
//! A key's rows are in the order of their starts, and a tree above them has the greatest end of each stretch.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use mrjoin_values::{column, keys};

use super::index::Index;

/// For some rows, a number for the start and one for the end, of those that the join has.
pub struct Limits {
    pub starts: Option<Vec<i128>>,
    pub ends: Option<Vec<i128>>,
    /// Where either is NULL.
    pub nulls: Option<arrow::buffer::NullBuffer>,
}

/// Numbers that never put two values in the wrong order, though they may make them equal.
pub fn ranks(column: &ArrayRef) -> Vec<i128> {
    match column.data_type() {
        DataType::Int32 | DataType::Int64 | DataType::Decimal128(..) => column::widened(column),
        DataType::BinaryView => {
            column.as_binary_view().iter().map(|value| start_of(value.unwrap_or_default())).collect()
        }
        _ => {
            keys::comparable_values(&keys::canonical(column)).iter().map(|row| start_of(row.data())).collect()
        }
    }
}

fn start_of(bytes: &[u8]) -> i128 {
    let mut first = [0; 16];
    first[1..].iter_mut().zip(bytes).for_each(|(own, byte)| *own = *byte);
    i128::from_be_bytes(first)
}

pub struct RangeIndex {
    rows: Vec<u32>,
    starts: Vec<i128>,
    /// Its leaves, in its second half, are the rows' ends.
    greatest_ends: Vec<i128>,
    /// By a key's first row, where its rows are.
    stretches: Vec<(u32, u32)>,
}

impl Limits {
    /// A limit that the join lacks is the same for every row.
    fn of(&self, row: usize) -> Option<(i128, i128)> {
        let own = |all: &Option<Vec<i128>>| all.as_ref().map_or(0, |all| all[row]);
        self.nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(row))
            .then(|| (own(&self.starts), own(&self.ends)))
    }
}

impl RangeIndex {
    pub fn new(index: &Index, limits: &Limits, count: usize) -> RangeIndex {
        let (mut entries, mut stretches) = (Vec::with_capacity(count), vec![(0, 0); count]);
        for first in index.first_of_each_key() {
            let from = entries.len();
            entries.extend(index.rows_from(first).filter_map(|row| Some((limits.of(row as usize)?, row))));
            entries[from..].sort_unstable();
            stretches[first as usize] = (from as u32, entries.len() as u32);
        }
        let mut greatest_ends = vec![0; entries.len()];
        greatest_ends.extend(entries.iter().map(|((_, end), _)| end));
        for node in (1..entries.len()).rev() {
            greatest_ends[node] = greatest_ends[2 * node].max(greatest_ends[2 * node + 1]);
        }
        let (starts, rows) = entries.into_iter().map(|((start, _), row)| (start, row)).unzip();
        RangeIndex { rows, starts, greatest_ends, stretches }
    }

    /// Adds the candidates for one of the other side's rows, whose key has the first row `first`.
    pub fn find(&self, first: u32, limits: &Limits, row: usize, found: &mut Vec<u32>) {
        let (Some((latest_start, earliest_end)), Some(&(from, to))) =
            (limits.of(row), self.stretches.get(first as usize))
        else {
            return;
        };
        let (from, to) = (from as usize, to as usize);
        let started = self.starts[from..to].partition_point(|&start| start <= latest_start);
        let (mut left, mut right) = (self.rows.len() + from, self.rows.len() + from + started);
        while left < right {
            if left % 2 == 1 {
                self.descend(left, earliest_end, found);
            }
            if right % 2 == 1 {
                self.descend(right - 1, earliest_end, found);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
    }

    fn descend(&self, node: usize, earliest_end: i128, found: &mut Vec<u32>) {
        match node.checked_sub(self.rows.len()) {
            _ if self.greatest_ends[node] < earliest_end => {}
            Some(leaf) => found.push(self.rows[leaf]),
            None => [2 * node, 2 * node + 1]
                .into_iter()
                .for_each(|child| self.descend(child, earliest_end, found)),
        }
    }
}
