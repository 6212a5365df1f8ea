//! Window functions. The rows are parted among the workers by their partitions, sorted, and then taken some whole
//! partitions at a time.

mod frames;
mod functions;

use mrjoin_core::error::Result;
use mrjoin_planner::plan::{Plan, SortKey, Window};
use mrjoin_values::Batch;

use self::frames::Rows;
use crate::execution::{Execution, canonical_keys, output_positions, positions};
use crate::sort::{Order, Sorter};
use crate::spool::SpillFile;
use crate::workers::Emit;

pub fn run(execution: &Execution, plan: &Plan, window: &Window, emit: &Emit) -> Result<()> {
    let (input, given, file) = (&plan.inputs[0], output_positions(plan), SpillFile::default());
    let partition_keys: Vec<_> = window.partition_by.iter().cloned().map(SortKey::ascending).collect();
    let [partitions, order] = [&partition_keys, &[&partition_keys[..], &window.order_by].concat()]
        .map(|keys| Order::new(keys, &input.output));
    let args =
        execution.evaluator(window.columns.iter().filter_map(|own| own.function.arg()), &input.output)?;
    let evaluate = |worker: usize, batches: &[Batch]| {
        let mut batch = Batch::concat(batches);
        let rows = Rows::new(&batch, &input.output, window, &partitions, &order);
        let mut args = args.columns(&batch)?.columns.into_iter();
        let columns = window
            .columns
            .iter()
            .map(|own| functions::evaluate(own, own.function.arg().and_then(|_| args.next()), &rows));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        batch.columns.extend(columns);
        batch.select(&given).chunks(mrjoin_values::BATCH_ROWS).try_for_each(|part| emit(worker, part))
    };

    let (keys, threads) = (positions(&window.partition_by, &input.output), execution.workers.0);
    let spool = execution.spool(if keys.is_empty() || threads == 1 { 1 } else { 4 * threads });
    execution.run(input, &|_, batch| {
        spool.scatter(&batch, &spool.places(&canonical_keys(&batch, &keys), batch.rows, 1))
    })?;
    execution.workers.for_each((0..spool.partitions()).collect(), |worker, share| {
        let mut sorter = Sorter::new(execution, &order, None, &file);
        spool.take(share)?.into_iter().try_for_each(|chunk| sorter.add(&chunk.read()?))?;
        // The rows of partitions that may go on in the next batch.
        let mut open: Vec<Batch> = Vec::new();
        sorter.finish(&mut |batch| {
            let ranks = partitions.ranks(&batch);
            let last_start = (1..batch.rows).rfind(|&row| ranks.row(row) != ranks.row(row - 1));
            let goes_on = |before: &Batch| {
                partitions.ranks(&before.slice(before.rows - 1..before.rows)).row(0).data()
                    == ranks.row(0).data()
            };
            let Some(start) = last_start.or(open.last().filter(|before| !goes_on(before)).map(|_| 0)) else {
                open.push(batch);
                return Ok(());
            };
            open.push(batch.slice(0..start));
            evaluate(worker, &std::mem::replace(&mut open, vec![batch.slice(start..batch.rows)]))
        })?;
        if open.is_empty() { Ok(()) } else { evaluate(worker, &open) }
    })
}
