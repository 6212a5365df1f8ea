//! The aggregates that pick one of a group's values, of any type: the first, the last, the least or the greatest.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::DataType;
use mrjoin_core::error::Result;
use mrjoin_expr::{Aggregate, Fold};
use mrjoin_values::{BATCH_ROWS, Batch, column, keys};

use super::accumulator::{Accumulator, for_each_value};

/// The pick of a group that has had no value.
const NOTHING: (usize, usize) = (0, 0);

pub struct Pick {
    fold: Fold,
    /// The values that were picked, from each batch that had one. The first is a NULL.
    kept: Vec<ArrayRef>,
    kept_rows: usize,
    /// For each group, a column and a row of those.
    picks: Vec<(usize, usize)>,
    /// For each group, bytes that compare as its value does.
    ranks: Vec<Vec<u8>>,
    bytes: usize,
}

impl Pick {
    pub fn new(aggregate: &Aggregate) -> Pick {
        let kept = vec![column::all_null(&aggregate.ty, 1)];
        Pick { fold: aggregate.fold, kept, kept_rows: 0, picks: Vec::new(), ranks: Vec::new(), bytes: 0 }
    }

    fn picked(&self) -> ArrayRef {
        column::interleave(&Vec::from_iter(self.kept.iter().map(|column| &**column)), &self.picks)
    }

    fn keep(&mut self, values: ArrayRef) {
        let values = Batch::new(vec![values.clone()], values.len()).compact();
        (self.kept_rows, self.bytes) = (self.kept_rows + values.rows + 16, self.bytes + 2 * values.bytes());
        self.kept.extend(values.columns);
    }

    /// Lets go of the values that later ones have replaced.
    fn compact(&mut self) {
        let picked = self.picked();
        self.kept.truncate(1);
        (self.kept_rows, self.bytes) = (0, 0);
        self.keep(picked);
        self.picks
            .iter_mut()
            .enumerate()
            .filter(|(_, pick)| **pick != NOTHING)
            .for_each(|(group, pick)| *pick = (1, group));
    }
}

impl Accumulator for Pick {
    fn add(&mut self, groups: &[u32], count: usize, column: Option<&ArrayRef>) -> Result<()> {
        let (column, has_ranks) =
            (column.expect("it has an argument"), matches!(self.fold, Fold::Min | Fold::Max));
        let rows = (has_ranks && *column.data_type() != DataType::BinaryView)
            .then(|| keys::comparable_values(&keys::canonical(column)));
        let rank_of = |row: usize| {
            rows.as_ref().map_or_else(|| column.as_binary_view().value(row), |rows| rows.row(row).data())
        };
        self.picks.resize(count, NOTHING);
        self.ranks.resize(if has_ranks { count } else { 0 }, Vec::new());
        let (own, mut winners) = (self.kept.len(), Vec::new());
        for_each_value(groups, column, |row, group| {
            let wins = match self.fold {
                _ if self.picks[group] == NOTHING => true,
                Fold::Min => *rank_of(row) < *self.ranks[group],
                Fold::Max => *rank_of(row) > *self.ranks[group],
                other => other == Fold::Last,
            };
            if wins && has_ranks {
                rank_of(row).clone_into(&mut self.ranks[group]);
            }
            match self.picks[group] {
                _ if !wins => {}
                (batch, earlier) if batch == own => winners[earlier] = row as u32,
                _ => {
                    self.picks[group] = (own, winners.len());
                    winners.push(row as u32);
                }
            }
        });
        if !winners.is_empty() {
            self.keep(column::take(column, &UInt32Array::from(winners)));
        }
        if self.kept_rows > 2 * count + BATCH_ROWS {
            self.compact();
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes + 16 * self.picks.len() + 40 * self.ranks.len()
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<ArrayRef> {
        self.picks.resize(count, NOTHING);
        Ok(self.picked())
    }
}
