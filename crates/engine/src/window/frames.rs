//! Which rows belong with each row: its partition, its peers and its frame.

use std::ops::Range;

use arrow::row::Rows as Ranks;
use mrjoin_expr::Column;
use mrjoin_planner::plan::{Frame, FrameBound, SortKey, Window};
use mrjoin_values::Batch;

use crate::sort::Order;

/// Some whole partitions, in order.
pub struct Rows<'a> {
    batch: &'a Batch,
    columns: &'a [Column],
    window: &'a Window,
    /// For each row.
    pub partitions: Vec<Range<usize>>,
    pub peers: Vec<Range<usize>>,
}

/// For each row, the run of equal ones that it is in.
fn runs(ranks: &Ranks) -> Vec<Range<usize>> {
    let mut all = Vec::with_capacity(ranks.num_rows());
    for end in
        (1..=ranks.num_rows()).filter(|&end| end == ranks.num_rows() || ranks.row(end) != ranks.row(end - 1))
    {
        all.resize(end, all.len()..end);
    }
    all
}

impl<'a> Rows<'a> {
    pub fn new(
        batch: &'a Batch,
        columns: &'a [Column],
        window: &'a Window,
        partitions: &Order,
        order: &Order,
    ) -> Rows<'a> {
        Rows {
            batch,
            columns,
            window,
            partitions: runs(&partitions.ranks(batch)),
            peers: runs(&order.ranks(batch)),
        }
    }

    pub fn frames(&self, frame: &Frame) -> Vec<Range<usize>> {
        let (starts, ends) = (self.bounds(&frame.start, false), self.bounds(&frame.end, true));
        starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect()
    }

    /// For each row, its frame's first row, or the one after its last.
    fn bounds(&self, bound: &FrameBound, is_end: bool) -> Vec<usize> {
        let side = |range: &Range<usize>| if is_end { range.end } else { range.start };
        let rows = self.partitions.iter().enumerate();
        match bound {
            FrameBound::Unbounded => self.partitions.iter().map(side).collect(),
            FrameBound::Peers => self.peers.iter().map(side).collect(),
            FrameBound::Rows(offset) => {
                let within = |(row, own): (usize, &Range<usize>)| {
                    (row + usize::from(is_end))
                        .saturating_add_signed(*offset as isize)
                        .clamp(own.start, own.end)
                };
                rows.map(within).collect()
            }
            FrameBound::Value { key, limit } => {
                let ranks = |column: &Column| {
                    Order::new(
                        &[SortKey { column: column.clone(), ..self.window.order_by[0].clone() }],
                        self.columns,
                    )
                    .ranks(self.batch)
                };
                let (keys, limits) = (ranks(key), ranks(limit));
                let keys: Vec<_> = keys.iter().map(|key| key.data()).collect();
                let first_beyond = |(row, own): (usize, &Range<usize>)| {
                    let limit = limits.row(row).data();
                    own.start
                        + keys[own.clone()].partition_point(|&key| key < limit || (is_end && key == limit))
                };
                rows.map(first_beyond).collect()
            }
        }
    }
}
