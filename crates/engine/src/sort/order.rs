//! The order of a batch's rows.

use arrow::compute::SortOptions;
use arrow::row::Rows;
use mrjoin_expr::Column;
use mrjoin_planner::plan::SortKey;
use mrjoin_values::{Batch, keys};

use crate::execution::{canonical_keys, positions};

pub struct Order {
    positions: Vec<usize>,
    options: Vec<SortOptions>,
}

impl Order {
    pub fn new(keys: &[SortKey], columns: &[Column]) -> Order {
        let options = keys
            .iter()
            .map(|key| SortOptions { descending: key.is_descending, nulls_first: key.nulls_first });
        Order {
            positions: positions(keys.iter().map(|key| &key.column), columns),
            options: options.collect(),
        }
    }

    /// Bytes that compare as the rows do. Without keys all rows are equal.
    pub fn ranks(&self, batch: &Batch) -> Rows {
        if self.positions.is_empty() {
            return keys::comparable_values(&mrjoin_values::column::all_null(
                &mrjoin_values::Type::Boolean,
                batch.rows,
            ));
        }
        keys::comparable_rows(&canonical_keys(batch, &self.positions), self.options.iter().copied())
    }

    /// The first `limit` rows. Equal rows keep their order.
    pub fn sort(&self, batch: &Batch, limit: usize) -> Vec<u32> {
        let ranks = self.ranks(batch);
        // Most comparisons are decided by a rank's first bytes, which need no second look at memory.
        let entry = |row: u32| {
            let (rank, mut start) = (ranks.row(row as usize).data(), [0; 16]);
            start[..rank.len().min(16)].copy_from_slice(&rank[..rank.len().min(16)]);
            let start = u128::from_be_bytes(start);
            ([(start >> 64) as u64, start as u64], row)
        };
        let mut entries: Vec<_> = (0..batch.rows as u32).map(entry).collect();
        let compare = |(a, first): &([u64; 2], u32), (b, second): &([u64; 2], u32)| {
            a.cmp(b).then_with(|| {
                ranks.row(*first as usize).cmp(&ranks.row(*second as usize)).then(first.cmp(second))
            })
        };
        if limit < entries.len() {
            entries.select_nth_unstable_by(limit, compare);
            entries.truncate(limit);
        }
        entries.sort_unstable_by(compare);
        entries.into_iter().map(|(_, row)| row).collect()
    }
}
