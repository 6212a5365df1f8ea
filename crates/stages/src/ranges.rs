//! A large ORDER BY. Each task sorts its own rows and samples them. The samples then part all rows into ranges, and
//! each task of the next stage sorts one of those.
//!
//! A row is known here by the start of its *rank*, the bytes that compare as the rows do. Rows that agree so far fall
//! in one range.

use mrjoin_core::text::Text;
use mrjoin_engine::Order;
use mrjoin_values::{Batch, column};

const LONGEST_RANK: usize = 128;
/// So many samples for each range keep the ranges within about a third of their mean.
const SAMPLES_OF_A_RANGE: usize = 64;

fn start_of(rank: &[u8]) -> &[u8] {
    &rank[..rank.len().min(LONGEST_RANK)]
}

pub fn rank_of(order: &Order, batch: &Batch, row: usize) -> Text {
    Text(start_of(order.ranks(&batch.slice(row..row + 1)).row(0).data()).into())
}

/// The ranks of evenly spaced rows, of any number of them.
pub struct Sample {
    pub ranks: Vec<Text>,
    most: usize,
    stride: usize,
    rows: usize,
}

impl Sample {
    /// That of one of so many tasks.
    pub fn new(tasks: usize, ranges: usize) -> Sample {
        let most = 2 * (SAMPLES_OF_A_RANGE * ranges).div_ceil(tasks).max(SAMPLES_OF_A_RANGE);
        Sample { ranks: Vec::new(), most, stride: 1, rows: 0 }
    }

    pub fn add(&mut self, order: &Order, batch: &Batch) {
        while self.ranks.len() * self.stride < self.rows + batch.rows {
            self.ranks.push(rank_of(order, batch, self.ranks.len() * self.stride - self.rows));
            if self.ranks.len() == self.most {
                self.ranks = std::mem::take(&mut self.ranks).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
        }
        self.rows += batch.rows;
    }
}

/// The rank at which each range but the first starts. Each sample comes with the number of rows that it stands for.
pub fn bounds(mut samples: Vec<(Text, f64)>, ranges: usize) -> Vec<Text> {
    samples.sort_by(|(a, _), (b, _)| a.cmp(b));
    let share = samples.iter().map(|(_, rows)| rows).sum::<f64>() / ranges as f64;
    let (mut bounds, mut before) = (Vec::new(), 0.0);
    for (rank, rows) in samples {
        if bounds.len() + 1 < ranges && before >= (bounds.len() + 1) as f64 * share {
            bounds.push(rank);
        }
        before += rows;
    }
    bounds
}

pub struct KeyRange {
    order: Order,
    from: Text,
    until: Option<Text>,
}

impl KeyRange {
    pub fn new(order: Order, bounds: &[Text], number: usize) -> KeyRange {
        let from = number.checked_sub(1).map_or(Text::default(), |before| bounds[before].clone());
        KeyRange { order, from, until: bounds.get(number).cloned() }
    }

    /// Whether it may have rows whose ranks are from `first` to `last`, or to any.
    pub fn meets(&self, first: &[u8], last: Option<&[u8]>) -> bool {
        self.until.as_ref().is_none_or(|until| first < &until[..])
            && last.is_none_or(|last| last >= &self.from[..])
    }

    pub fn rows_of(&self, batch: &Batch) -> Batch {
        let ranks = self.order.ranks(batch);
        let starts = Vec::from_iter(ranks.iter().map(|rank| start_of(rank.data())));
        batch.filter(&column::test(&starts, |rank| self.meets(rank, Some(rank))))
    }
}
