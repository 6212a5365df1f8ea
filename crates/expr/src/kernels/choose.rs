//! Puts the results of a CASE's branches together.

use arrow::array::{Array, ArrayRef};
use mrjoin_values::column::{self, Native, nulls_at, nulls_of, values};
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
    let mut missing = Vec::new();
    for Branch { rows, values: operand } in branches {
        let own = values::<T>(&operand.column);
        for (index, &row) in rows.iter().enumerate() {
            merged[row as usize] = own[operand.slot(index)];
        }
        if let Some(nulls) = nulls_of(&operand.column) {
            let is_null = |(index, _): &(usize, &u32)| nulls.is_null(operand.slot(*index));
            missing.extend(rows.iter().enumerate().filter(is_null).map(|(_, &row)| row as usize));
        }
    }
    column::of(merged, nulls_at(&missing, rows))
}
