//! GROUP BY. Each worker aggregates its own rows, and the results are partitioned by their keys and merged.
//!
//! A worker whose groups outgrow their memory hands them over early. So spilling is the same merge, of more results.

mod accumulator;
mod collect;
mod groups;
mod numbering;
mod numbers;
mod overlap;
mod pick;

use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_expr::{Aggregate, Column, Expr};
use mrjoin_planner::plan::{Grouping, Plan};
use mrjoin_values::{BATCH_ROWS, Batch, keys};

pub use self::accumulator::accumulator;
use self::groups::Groups;
use self::overlap::Overlap;
use crate::execution::{Execution, canonical_keys, positions};
use crate::spool::{Chunk, Spool};
use crate::workers::{Emit, states};

const PARTITIONS: usize = 64;
/// So few groups are merged by one worker.
const FEW_GROUPS: usize = 20_000;
/// A hash table of more is outside the caches.
const CACHED_GROUPS: usize = 1 << 16;
/// Partitions that still do not fit at this level hold a few huge groups.
const LAST_LEVEL: u64 = 4;

struct Aggregation<'a> {
    execution: &'a Execution,
    keys: &'a [Column],
    /// Those that take the results of the plan's own.
    merging: Vec<Aggregate>,
    overlap: Overlap,
    emit: &'a Emit<'a>,
}

pub fn run(execution: &Execution, plan: &Plan, grouping: &Grouping, emit: &Emit) -> Result<()> {
    let (input, keys) = (&plan.inputs[0], &grouping.keys[..]);
    let (columns, aggregates): (Vec<_>, Vec<_>) = grouping.aggregates.iter().cloned().unzip();
    let given = positions(&plan.output, &[keys, &columns].concat());
    let aggregation = Aggregation {
        execution,
        keys,
        merging: aggregates.iter().zip(&columns).map(|(own, column)| own.merging(column.expr())).collect(),
        overlap: Overlap::default(),
        emit: &|worker, batch| emit(worker, batch.select(&given)),
    };
    // An argument that several aggregates have is evaluated once.
    let mut exprs: Vec<Expr> = keys.iter().map(Column::expr).collect();
    let mut place = |arg: &Expr| {
        exprs.iter().position(|own| own == arg && !arg.is_volatile()).unwrap_or_else(|| {
            exprs.push(arg.clone());
            exprs.len() - 1
        })
    };
    let args: Vec<_> = aggregates.iter().map(|own| own.arg.as_ref().map(&mut place)).collect();
    let evaluator = execution.evaluator(&exprs, &input.output)?;

    let results = execution.spool(PARTITIONS);
    let fresh = || Groups::new(keys, &aggregates, args.clone(), 0, aggregation.reserve());
    let hand_over = |worker: usize, groups: Groups| match grouping.is_partial {
        true => aggregation.give(worker, &groups.finish()?),
        false => aggregation.scatter(&groups.finish()?, &results, 1),
    };
    let workers = execution.workers.each(|| (fresh(), false));
    execution.run(input, &|worker, batch| {
        let (groups, has_handed_over) = &mut *lock(&workers[worker]);
        evaluator.project(&batch, &mut |part| {
            groups.add(&part)?;
            let is_better_fresh = !grouping.is_partial
                && groups.hashed_count() > CACHED_GROUPS
                && aggregation.overlap.is_slight();
            if groups.fits() && !is_better_fresh {
                return Ok(());
            }
            *has_handed_over = true;
            hand_over(worker, std::mem::replace(groups, fresh()))
        })
    })?;

    let (mut all, handed_over): (Vec<_>, Vec<bool>) = states(workers).into_iter().unzip();
    let is_all_here = !handed_over.contains(&true);
    all.retain(|groups| groups.count() > 0);
    if is_all_here && all.len() == 1 {
        let batch = all.remove(0).finish()?;
        return execution.workers.for_each(batch.chunks(BATCH_ROWS).collect(), aggregation.emit);
    } else if is_all_here && all.iter().map(Groups::count).sum::<usize>() <= FEW_GROUPS {
        let mut merged = aggregation.merger(0);
        all.into_iter().try_for_each(|groups| merged.add(&groups.finish()?))?;
        return aggregation.give(0, &merged.finish()?);
    }
    execution.workers.for_each(all, hand_over)?;
    execution.workers.for_each((0..PARTITIONS).collect(), |worker, partition| {
        aggregation.merge(worker, results.take(partition)?, 2)
    })
}

impl Aggregation<'_> {
    fn reserve(&self) -> crate::memory::Reservation {
        self.execution.pool.reserve(2 * self.execution.workers.0)
    }

    fn merger(&self, expected: usize) -> Groups {
        let args = (0..self.merging.len()).map(|index| Some(self.keys.len() + index)).collect();
        Groups::new(self.keys, &self.merging, args, expected, self.reserve())
    }

    fn give(&self, worker: usize, results: &Batch) -> Result<()> {
        results.chunks(results.rows_for_a_batch()).try_for_each(|part| (self.emit)(worker, part))
    }

    fn scatter(&self, results: &Batch, spool: &Spool, level: u64) -> Result<()> {
        let keys = Vec::from_iter(0..self.keys.len());
        let mut parts = results.chunks(8 * results.rows_for_a_batch());
        parts.try_for_each(|part| {
            let hashes = keys::hashes(&canonical_keys(&part, &keys), part.rows);
            if level == 1 {
                self.overlap.note(&hashes);
            }
            spool.scatter(&part, &spool.places_by(hashes, level))
        })
    }

    fn merge(&self, worker: usize, chunks: Vec<Chunk>, level: u64) -> Result<()> {
        let (mut groups, mut parts) = (self.merger(chunks.iter().map(|chunk| chunk.rows).sum()), None);
        for chunk in chunks {
            groups.add(&chunk.read()?)?;
            if !groups.fits() && level < LAST_LEVEL {
                let parts =
                    parts.get_or_insert_with(|| Spool::new(PARTITIONS, self.execution.pool.reserve(16)));
                self.scatter(&std::mem::replace(&mut groups, self.merger(0)).finish()?, parts, level)?;
            }
        }
        let Some(parts) = parts else { return self.give(worker, &groups.finish()?) };
        self.scatter(&groups.finish()?, &parts, level)?;
        (0..PARTITIONS).try_for_each(|partition| self.merge(worker, parts.take(partition)?, level + 1))
    }
}
