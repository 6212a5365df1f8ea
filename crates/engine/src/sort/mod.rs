//! ORDER BY. Each worker sorts its rows into runs, which are spilled if they do not fit, and the runs are merged.

mod merge;
mod order;

use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_planner::plan::{Plan, SortKey};
use mrjoin_values::{BATCH_ROWS, Batch};

use self::merge::{Run, merge};
pub use self::order::Order;
use crate::execution::{Execution, output_positions};
use crate::memory::Reservation;
use crate::spool::SpillFile;
use crate::workers::{Emit, states};

/// What sorting takes for each row, beside a copy of it.
const ROW_OVERHEAD: usize = 48;

pub fn run(
    execution: &Execution,
    plan: &Plan,
    keys: &[SortKey],
    limit: Option<usize>,
    emit: &Emit,
) -> Result<()> {
    let (input, given, file) = (&plan.inputs[0], output_positions(plan), SpillFile::default());
    let order = Order::new(keys, &input.output);
    let sorters = execution.workers.each(|| Sorter::new(execution, &order, limit, &file));
    execution.run(input, &|worker, batch| lock(&sorters[worker]).add(&batch))?;
    let is_used = |sorter: &&std::sync::Mutex<Sorter>| lock(sorter).rows > 0;
    execution.workers.for_each(sorters.iter().filter(is_used).collect(), |_, sorter| {
        lock(sorter).end_run();
        Ok(())
    })?;
    let mut sorters = states(sorters);
    let runs: Vec<_> = sorters.iter_mut().flat_map(|sorter| std::mem::take(&mut sorter.runs)).collect();
    sorters[0].runs = runs;
    sorters[0].finish(&mut |batch| emit(0, batch.select(&given)))
}

pub struct Sorter<'a> {
    order: &'a Order,
    /// How many of the first rows are wanted.
    limit: usize,
    file: &'a SpillFile,
    memory: Reservation,
    waiting: Vec<Batch>,
    rows: usize,
    runs: Vec<Run>,
}

impl<'a> Sorter<'a> {
    pub fn new(
        execution: &Execution,
        order: &'a Order,
        limit: Option<usize>,
        file: &'a SpillFile,
    ) -> Sorter<'a> {
        let memory = execution.pool.reserve(2 * execution.workers.0);
        Sorter {
            order,
            limit: limit.unwrap_or(usize::MAX),
            file,
            memory,
            waiting: Vec::new(),
            rows: 0,
            runs: Vec::new(),
        }
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        self.push(batch.compact())?;
        if self.rows >= self.limit.saturating_mul(2).max(BATCH_ROWS) {
            let (all, first) = self.sorted();
            self.memory.try_resize(0);
            self.push(all.take(&first.into()).compact())?;
        }
        Ok(())
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        let fits = self.memory.try_grow(2 * batch.bytes() + ROW_OVERHEAD * batch.rows);
        self.rows += batch.rows;
        self.waiting.push(batch);
        if !fits {
            let (all, order) = self.sorted();
            let run = Run::held(all, order, self.block_bytes());
            self.runs.push(Run::spilled(run, self.file)?);
            self.memory.try_resize(0);
        }
        Ok(())
    }

    /// A merge holds a block of each of its runs.
    fn block_bytes(&self) -> usize {
        (self.memory.most / (2 * merge::MOST_RUNS)).clamp(32 << 10, mrjoin_values::BATCH_BYTES)
    }

    /// The rows that wait, and the order of those that are wanted.
    fn sorted(&mut self) -> (Batch, Vec<u32>) {
        let all = Batch::concat(&std::mem::take(&mut self.waiting));
        self.rows = 0;
        let order = self.order.sort(&all, self.limit);
        (all, order)
    }

    fn end_run(&mut self) {
        if self.rows > 0 {
            let (all, order) = self.sorted();
            self.runs.push(Run::held(all, order, self.block_bytes()));
        }
    }

    pub fn finish(&mut self, emit: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        self.end_run();
        let (runs, mut wanted) = (std::mem::take(&mut self.runs), self.limit);
        merge(runs, self.order, self.file, &mut |batch| {
            let rows = batch.rows.min(wanted);
            wanted -= rows;
            emit(batch.slice(0..rows))
        })
    }
}
