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
        let mut entries = Vec::from_iter((0..batch.rows as u32).map(|row| (piece_of(&ranks, row, 0), row)));
        if limit < entries.len() {
            entries.select_nth_unstable_by(limit, |(a, first), (b, second)| {
                let whole = |row: u32| (ranks.row(row as usize), row);
                a.cmp(b).then_with(|| whole(*first).cmp(&whole(*second)))
            });
            entries.truncate(limit);
        }
        // Rows are sorted by a piece of their ranks, which needs no second look at memory, and ties by the next piece.
        let mut unsorted = vec![(0..entries.len(), 0)];
        while let Some((range, depth)) = unsorted.pop() {
            let (mut start, own) = (range.start, &mut entries[range]);
            if depth > 0 {
                own.iter_mut().for_each(|(piece, row)| *piece = piece_of(&ranks, *row, depth));
            }
            own.sort_unstable();
            for ties in own.chunk_by(|(a, _), (b, _)| a == b) {
                // No rank is the start of another, so tied ones all go on or all end.
                if ties.len() > 1 && ranks.row(ties[0].1 as usize).data().len() > depth + PIECE {
                    unsorted.push((start..start + ties.len(), depth + PIECE));
                }
                start += ties.len();
            }
        }
        entries.into_iter().map(|(_, row)| row).collect()
    }
}

const PIECE: usize = 16;

#[inline(always)]
fn piece_of(ranks: &Rows, row: u32, start: usize) -> [u64; 2] {
    let (rest, mut piece) = (&ranks.row(row as usize).data()[start..], [0; PIECE]);
    match rest.first_chunk() {
        Some(whole) => piece = *whole,
        None => piece[..rest.len()].copy_from_slice(rest),
    }
    let piece = u128::from_be_bytes(piece);
    [(piece >> 64) as u64, piece as u64]
}
