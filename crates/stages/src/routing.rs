//! Takes a task's rows to their places in its exchange file.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_core::text::Text;
use mrjoin_engine::{Emit, Execution, Figures, Order};
use mrjoin_expr::Column;
use mrjoin_values::{Batch, Lump, column, keys};

use crate::exchange::{ExchangeWriter, SEGMENT};
use crate::program::Routing;
use crate::ranges::{Sample, rank_of};

const ROWS_OF_A_PART: usize = 4096;

pub struct Router<'a> {
    pub routing: &'a Routing,
    pub columns: &'a [Column],
    pub execution: &'a Execution,
    pub writer: &'a ExchangeWriter,
    /// The task's own, and how many there are.
    pub number: usize,
    pub tasks: usize,
}

/// Gives all of the task's rows to the function that it is passed.
type Rows<'a> = dyn Fn(&Emit) -> Result<()> + 'a;

impl Router<'_> {
    /// Returns a sample of the rows, if they are sorted.
    pub fn route(&self, rows: &Rows) -> Result<Vec<Text>> {
        if !self.routing.order.is_empty() {
            return self.in_order(rows);
        } else if self.routing.partitions == 1 {
            rows(&|_, batch| self.writer.append(0, [Ok(batch)]))?;
        } else {
            self.by_keys(rows)?;
        }
        Ok(Vec::new())
    }

    fn in_order(&self, rows: &Rows) -> Result<Vec<Text>> {
        let order = Order::new(&self.routing.order, self.columns);
        let sample = Mutex::new(Sample::new(self.tasks, self.routing.partitions));
        rows(&|_, batch| {
            lock(&sample).add(&order, &batch);
            self.writer.append_sorted(&rank_of(&order, &batch, 0), &batch)
        })?;
        Ok(sample.into_inner().expect("no thread panicked").ranks)
    }

    /// A partition's rows wait until they fill a segment. So among few partitions they never reach the local disk, and
    /// among many each is still read in one piece.
    fn by_keys(&self, rows: &Rows) -> Result<()> {
        let Router { routing, execution, .. } = self;
        let (evaluator, partitions) = (execution.evaluator(&routing.keys, self.columns)?, routing.partitions);
        let (spool, copies) = (execution.spool(partitions), AtomicU64::new(0));
        let write_out =
            |partition| self.writer.append(partition, spool.take(partition)?.iter().map(|own| own.read()));
        let anywhere = |row: usize| ((row + self.number) % partitions) as u32;
        let scatter = |batch: Batch| {
            let keys: Vec<_> = evaluator.columns(&batch)?.columns.iter().map(keys::canonical).collect();
            let mut places = spool.places(&keys, batch.rows, 0);
            for nulls in keys.iter().filter_map(|key| column::nulls_of(key)).filter(|_| routing.spreads_nulls)
            {
                (!nulls.inner()).set_indices().for_each(|row| places[row] = anywhere(row));
            }
            if !routing.hot_keys.is_empty() {
                let are_hot =
                    column::test(&keys::hashes(&keys, batch.rows), |hash| routing.hot_keys.contains(&hash));
                for row in are_hot.set_indices() {
                    places[row] = if routing.copies_for.is_some() { 0 } else { anywhere(row) };
                }
                if routing.copies_for.is_some() {
                    let hot = batch.filter(&are_hot);
                    copies.fetch_add(((partitions - 1) * hot.rows) as u64, Relaxed);
                    (1..partitions).try_for_each(|partition| spool.push(partition, &hot))?;
                }
            }
            spool.scatter(&batch, &places)?;
            (0..partitions).filter(|&partition| spool.bytes_in(partition) >= SEGMENT).try_for_each(write_out)
        };
        let lump = Lump::new(ROWS_OF_A_PART * partitions, execution.memory as usize / 32);
        rows(&|_, batch| lump.add(&batch).map_or(Ok(()), scatter))?;
        lump.rest().map_or(Ok(()), scatter)?;
        let copies = Vec::from_iter(routing.copies_for.map(|(line, side)| (line, side, copies.into_inner())));
        execution.add_figures(Figures { copies, ..Figures::default() });
        execution.workers.for_each((0..partitions).collect(), |_, partition| write_out(partition))
    }
}
