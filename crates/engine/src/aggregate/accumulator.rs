//! One aggregate's values, for all groups.

use arrow::array::{Array, ArrayRef};
use mrjoin_core::error::Result;
use mrjoin_expr::{Aggregate, Fold};
use mrjoin_values::column::nulls_of;

use super::{collect, numbers, pick};

pub trait Accumulator: Send {
    /// `groups` has each row's group, of which there are `count` by now. Only `count(*)` has no column.
    fn add(&mut self, groups: &[u32], count: usize, column: Option<&ArrayRef>) -> Result<()>;

    fn bytes(&self) -> usize;

    fn finish(self: Box<Self>, count: usize) -> Result<ArrayRef>;
}

/// `has_empty_groups` says whether a group may get no rows at all.
pub fn accumulator(aggregate: &Aggregate, has_empty_groups: bool) -> Box<dyn Accumulator> {
    match aggregate.fold {
        Fold::Count => Box::new(numbers::Count::default()),
        Fold::Moments => Box::new(numbers::Moments::default()),
        _ if aggregate.collects() => Box::new(collect::Collect::new(aggregate)),
        _ => numbers::folded(aggregate, has_empty_groups)
            .unwrap_or_else(|| Box::new(pick::Pick::new(aggregate))),
    }
}

/// Visits each row that is not NULL, with its group.
#[inline(always)]
pub fn for_each_value(groups: &[u32], column: &dyn Array, mut visit: impl FnMut(usize, usize)) {
    match nulls_of(column) {
        None => groups.iter().enumerate().for_each(|(row, &group)| visit(row, group as usize)),
        Some(nulls) => nulls.valid_indices().for_each(|row| visit(row, groups[row] as usize)),
    }
}
