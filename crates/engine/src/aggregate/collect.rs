//! The aggregates that gather a group's values in an array.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use mrjoin_core::error::{Result, bail};
use mrjoin_expr::{Aggregate, Fold};
use mrjoin_values::nested::{self, Lists};
use mrjoin_values::{Batch, column, keys};

use super::accumulator::{Accumulator, for_each_value};
use crate::key_table::KeyTable;

pub struct Collect {
    /// Whether each value is an array, whose elements are gathered.
    is_of_arrays: bool,
    /// Each group with each of its values, if only the first of equal ones is kept.
    seen: Option<KeyTable>,
    values: Vec<ArrayRef>,
    /// The group of each.
    groups: Vec<u32>,
    bytes: usize,
}

impl Collect {
    pub fn new(aggregate: &Aggregate) -> Collect {
        let element = aggregate.ty.element().expect("it gives an array");
        let is_a_set = matches!(aggregate.fold, Fold::CollectSet | Fold::Unite);
        Collect {
            is_of_arrays: matches!(aggregate.fold, Fold::Concatenate | Fold::Unite),
            seen: is_a_set.then(|| KeyTable::new(&[DataType::Int32, element.held_as()], true, 0)),
            values: vec![column::all_null(&element, 0)],
            groups: Vec::new(),
            bytes: 0,
        }
    }
}

impl Accumulator for Collect {
    fn add(&mut self, groups: &[u32], _: usize, column: Option<&ArrayRef>) -> Result<()> {
        let column = column.expect("it has an argument");
        let (lists, mut owners, mut rows) =
            (self.is_of_arrays.then(|| Lists::of(column)), Vec::new(), Vec::new());
        for_each_value(groups, column, |row, group| {
            rows.extend(lists.map_or(row..row + 1, |lists| lists.range(row)).map(|own| own as u32));
            owners.resize(rows.len(), group as i32);
        });
        let count = rows.len();
        let values = column::take(lists.map_or(column, Lists::elements), &UInt32Array::from(rows));
        let mut pairs = Batch::new(vec![column::of(owners, None), values], count);
        if let Some(seen) = &mut self.seen {
            let (_, new_rows) =
                seen.insert(&Vec::from_iter(pairs.columns.iter().map(keys::canonical)), count);
            pairs = pairs.take(&UInt32Array::from(new_rows));
        }
        let mut pairs = pairs.compact();
        self.bytes += 2 * pairs.bytes();
        self.groups.extend(column::values::<i32>(&pairs.columns[0]).iter().map(|&group| group as u32));
        self.values.extend(pairs.columns.pop());
        if self.groups.len() > i32::MAX as usize / 2 {
            bail!(Memory, "an aggregate has gathered more than the limit of 2^30 values");
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes + self.seen.as_ref().map_or(0, KeyTable::bytes)
    }

    fn finish(self: Box<Self>, count: usize) -> Result<ArrayRef> {
        let mut lengths = vec![0; count];
        self.groups.iter().for_each(|&group| lengths[group as usize] += 1);
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let (mut next, mut order) = (offsets.to_vec(), vec![0; self.groups.len()]);
        for (&group, value) in self.groups.iter().zip(0..) {
            order[next[group as usize] as usize] = value;
            next[group as usize] += 1;
        }
        let values = column::concat(&Vec::from_iter(self.values.iter().map(|column| &**column)));
        Ok(nested::lists(offsets, column::take(&values, &UInt32Array::from(order)), None))
    }
}
