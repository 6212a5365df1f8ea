//! Merges sorted runs, on one thread and from one file.

use arrow::array::UInt32Array;
use arrow::row::Rows;
use mrjoin_core::error::Result;
use mrjoin_values::{BATCH_ROWS, Batch};

use super::order::Order;
use crate::spool::{Chunk, SpillFile};

/// More are merged in several passes.
pub const MOST_RUNS: usize = 32;

/// Sorted rows, in batches.
pub struct Run(Box<dyn Iterator<Item = Result<Batch>> + Send>);

impl Run {
    pub fn held(all: Batch, order: Vec<u32>, block_bytes: usize) -> Run {
        let (rows, order) = (
            (block_bytes / (all.bytes() / all.rows.max(1)).max(1)).clamp(1, BATCH_ROWS),
            UInt32Array::from(order),
        );
        let starts = (0..order.len()).step_by(rows);
        Run(Box::new(
            starts.map(move |start| Ok(all.take(&order.slice(start, rows.min(order.len() - start))))),
        ))
    }

    pub fn spilled(run: Run, file: &SpillFile) -> Result<Run> {
        run.0.map(|batch| file.write(&batch?)).collect::<Result<_>>().map(Run::of_chunks)
    }

    fn of_chunks(chunks: Vec<Chunk>) -> Run {
        Run(Box::new(chunks.into_iter().map(|chunk| chunk.read())))
    }
}

pub fn merge(
    mut runs: Vec<Run>,
    order: &Order,
    file: &SpillFile,
    emit: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<()> {
    while runs.len() > MOST_RUNS {
        let mut longer = Vec::new();
        while !runs.is_empty() {
            let (some, mut chunks) = (runs.drain(..MOST_RUNS.min(runs.len())).collect(), Vec::new());
            merge_at_once(some, order, &mut |batch| file.write(&batch).map(|chunk| chunks.push(chunk)))?;
            longer.push(Run::of_chunks(chunks));
        }
        runs = longer;
    }
    merge_at_once(runs, order, emit)
}

fn merge_at_once(runs: Vec<Run>, order: &Order, emit: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
    if runs.len() == 1 {
        return runs.into_iter().flat_map(|run| run.0).try_for_each(|batch| emit(batch?));
    }
    let (mut sources, mut batches) = (Vec::new(), Vec::new());
    for mut run in runs {
        if let Some(batch) = run.0.next().transpose()? {
            sources.push(run);
            batches.push(batch);
        }
    }
    let mut ranks: Vec<Rows> = batches.iter().map(|batch| order.ranks(batch)).collect();
    let most_rows = batches.iter().map(|batch| batch.rows).max().unwrap_or(0);
    // Each run with its next row, the least last.
    let mut heads: Vec<(usize, usize)> = (0..batches.len()).map(|run| (run, 0)).collect();
    heads.sort_by(|a, b| (ranks[b.0].row(0), b.0).cmp(&(ranks[a.0].row(0), a.0)));
    let mut picks = Vec::new();
    while let Some((run, mut row)) = heads.pop() {
        picks.push((run, row));
        row += 1;
        if row == batches[run].rows || picks.len() == most_rows {
            emit(Batch::interleave(&batches, &picks))?;
            picks.clear();
        }
        if row == batches[run].rows {
            let Some(next) = sources[run].0.next().transpose()? else { continue };
            (ranks[run], batches[run], row) = (order.ranks(&next), next, 0);
        }
        let place = heads.partition_point(|&(other, its_row)| {
            (ranks[other].row(its_row), other) > (ranks[run].row(row), run)
        });
        heads.insert(place, (run, row));
    }
    Ok(())
}
