//! Puts the results of a CASE's branches together.

use arrow::array::{Array, ArrayRef};
use mrjoin_values::column::{self, Native, nulls_of, values};
use mrjoin_values::with_native;

use super::Operand;

/// The values of some rows, which are in order.
pub struct Branch {
    pub rows: Vec<u32>,
    pub values: Operand,
}

/// Each row is in just one branch.
pub fn merge(branches: &[Branch], rows: usize) -> ArrayRef {
    with_native!(branches[0].values.column.data_type(), T => scatter::<T>(branches, rows), _ => {
        let mut picks = vec![(0, 0); rows];
        for (index, branch) in branches.iter().enumerate() {
            for (own, &row) in branch.rows.iter().enumerate() {
                picks[row as usize] = (index, branch.values.slot(own));
            }
        }
        let columns: Vec<&dyn Array> = branches.iter().map(|branch| &*branch.values.column).collect();
        column::interleave(&columns, &picks)
    })
}

fn scatter<T: Native>(branches: &[Branch], rows: usize) -> ArrayRef {
    let mut merged = vec![T::default(); rows];
    let has_nulls = branches.iter().any(|branch| nulls_of(&branch.values.column).is_some());
    let mut are_there = vec![false; if has_nulls { rows } else { 0 }];
    for Branch { rows, values: operand } in branches {
        let (own, nulls) = (values::<T>(&operand.column), nulls_of(&operand.column));
        if nulls.is_some_and(|nulls| nulls.null_count() == nulls.len()) {
            continue;
        }
        for (index, &row) in rows.iter().enumerate() {
            merged[row as usize] = own[operand.slot(index)];
        }
        for (index, &row) in rows.iter().enumerate().filter(|_| has_nulls) {
            are_there[row as usize] = nulls.is_none_or(|nulls| nulls.is_valid(operand.slot(index)));
        }
    }
    column::of(merged, has_nulls.then(|| column::test(&are_there, |is_there| is_there).into()))
}
