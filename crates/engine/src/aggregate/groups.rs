//! The groups that one worker has seen.

use arrow::array::UInt32Array;
use mrjoin_core::error::Result;
use mrjoin_expr::{Aggregate, Column};
use mrjoin_values::{Batch, column};

use super::accumulator::{Accumulator, accumulator};
use super::numbering::Numbering;
use crate::execution::canonical_keys;
use crate::memory::Reservation;

pub struct Groups {
    table: Numbering,
    /// The keys, in the order of their numbers.
    keys: Vec<Batch>,
    key_bytes: usize,
    /// Each with the place of its argument in a batch, whose first columns are the keys.
    accumulators: Vec<(Box<dyn Accumulator>, Option<usize>)>,
    memory: Reservation,
}

impl Groups {
    pub fn new(
        keys: &[Column],
        aggregates: &[Aggregate],
        args: Vec<Option<usize>>,
        expected: usize,
        memory: Reservation,
    ) -> Groups {
        // Its empty places must never be what makes it spill.
        let expected = expected.min(memory.most / 512);
        Groups {
            table: Numbering::new(keys.iter().map(|key| key.ty.held_as()).collect(), expected),
            keys: vec![Batch::new(keys.iter().map(|key| column::all_null(&key.ty, 0)).collect(), 0)],
            key_bytes: 0,
            accumulators: aggregates.iter().map(|own| accumulator(own, keys.is_empty())).zip(args).collect(),
            memory,
        }
    }

    fn width(&self) -> usize {
        self.keys[0].columns.len()
    }

    /// Without keys there is one, even of no rows.
    pub fn count(&self) -> usize {
        if self.width() == 0 { 1 } else { self.table.count() }
    }

    /// It is 0 if their keys are places in an array.
    pub fn hashed_count(&self) -> usize {
        if self.table.is_dense() { 0 } else { self.table.count() }
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        let keys = Batch::new(canonical_keys(batch, &Vec::from_iter(0..self.width())), batch.rows);
        let (numbers, new_rows) = if self.width() == 0 {
            (vec![0; batch.rows], Vec::new())
        } else {
            self.table.insert(&keys, &self.keys)
        };
        if !new_rows.is_empty() {
            let new_keys = keys.take(&UInt32Array::from(new_rows)).compact();
            self.key_bytes += new_keys.bytes();
            self.keys.push(new_keys);
        }
        let count = self.count();
        self.accumulators
            .iter_mut()
            .try_for_each(|(own, arg)| own.add(&numbers, count, arg.map(|arg| &batch.columns[arg])))
    }

    /// One group fits whatever it takes, since nothing could part it.
    pub fn fits(&mut self) -> bool {
        let bytes = self.table.bytes()
            + 2 * self.key_bytes
            + self.accumulators.iter().map(|(own, _)| own.bytes()).sum::<usize>();
        self.memory.try_resize(bytes) || self.count() == 1
    }

    /// The keys, and then the aggregates.
    pub fn finish(self) -> Result<Batch> {
        let count = self.count();
        drop(self.table);
        let mut columns = Batch::concat(&self.keys).columns;
        drop(self.keys);
        for (accumulator, _) in self.accumulators {
            columns.push(accumulator.finish(count)?);
        }
        Ok(Batch::new(columns, count))
    }
}
