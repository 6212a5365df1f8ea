//! Joins: one side is held in an index, and the other's rows look for their partners in it.
//!
//! If the held side does not fit, both sides are partitioned by their keys, and each pair of partitions is joined on
//! its own. Rows that no key parts are held a portion at a time.

mod index;
mod ranges;

mod joiner;
mod probe;

use std::sync::Mutex;

use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_core::side::{Side, Sides};
use mrjoin_planner::plan::{Join, Plan};

use self::joiner::Joiner;
use self::probe::Held;
use crate::execution::Execution;
use crate::key_filter::KeyFilter;
use crate::spool::{Chunk, Spool};
use crate::workers::Emit;

const PARTITIONS: usize = 32;
/// What the index takes for each row.
const ROW_OVERHEAD: usize = 40;

fn bytes_to_hold(chunks: &[Chunk]) -> usize {
    chunks.iter().map(|chunk| chunk.bytes + ROW_OVERHEAD * chunk.rows).sum()
}

pub fn run(execution: &Execution, plan: &Plan, join: &Join, emit: &Emit) -> Result<()> {
    let (joiner, build, probe) = (Joiner::new(execution, plan, join, emit)?, join.build, join.build.other());
    let collected = Spool::new(1, execution.pool.reserve(2));
    execution.run(&plan.inputs[build as usize], &|_, batch| collected.push(0, &batch))?;
    let (chunks, mut memory) = (collected.take(0)?, execution.pool.reserve(2));
    if memory.try_resize(bytes_to_hold(&chunks)) {
        let held = Held::new(&joiner, chunks)?;
        for (key, column) in join.keys.iter().zip(&held.keys.columns) {
            key.filter.into_iter().for_each(|number| execution.set_filter(number, KeyFilter::of(column)));
        }
        execution.run(&plan.inputs[probe as usize], &|worker, batch| {
            let keys = joiner.keys(probe, &batch)?;
            joiner.conclude(worker, probe, &batch, &keys, &held.probe(worker, &batch, &keys)?)
        })?;
        return held.finish();
    }
    let spools = Sides::new(|_| {
        Spool::new(if join.keys.is_empty() { 1 } else { PARTITIONS }, execution.pool.reserve(8))
    });
    execution
        .workers
        .for_each(chunks, |_, chunk| joiner.scatter(build, &chunk.read()?, &spools[build], 1))?;
    execution
        .run(&plan.inputs[probe as usize], &|_, batch| joiner.scatter(probe, &batch, &spools[probe], 1))?;
    join_partitions(&joiner, &spools, 1)
}

fn join_partitions(joiner: &Joiner, spools: &Sides<Spool>, level: u64) -> Result<()> {
    let (execution, build) = (joiner.execution, joiner.join.build);
    let room = execution.pool.reserve(4).most;
    let sizes =
        (0..spools[build].partitions()).map(|partition| Ok(bytes_to_hold(&spools[build].chunks(partition)?)));
    let sizes = sizes.collect::<Result<Vec<_>>>()?;
    for (partition, &size) in sizes.iter().enumerate() {
        let chunks = Sides::try_new(|side| spools[side].take(partition))?;
        // One that has most of the rows has one key, which no further level would part.
        if size <= room || 2 * size > sizes.iter().sum() {
            join_in_portions(joiner, chunks, room)?;
            continue;
        }
        let parts = Sides::new(|_| Spool::new(PARTITIONS, execution.pool.reserve(16)));
        for (side, chunks) in [(Side::Left, chunks.left), (Side::Right, chunks.right)] {
            execution
                .workers
                .for_each(chunks, |_, chunk| joiner.scatter(side, &chunk.read()?, &parts[side], level + 1))?;
        }
        join_partitions(joiner, &parts, level + 1)?;
    }
    Ok(())
}

/// Whether a row of the other side has a partner is known only after the last portion.
fn join_in_portions(joiner: &Joiner, chunks: Sides<Vec<Chunk>>, room: usize) -> Result<()> {
    let ((mut built, probed), probe) = (chunks.split(joiner.join.build), joiner.join.build.other());
    let matched: Vec<_> =
        probed.iter().map(|chunk| Mutex::new(arrow::buffer::BooleanBuffer::new_unset(chunk.rows))).collect();
    loop {
        let mut bytes = 0;
        let fits = |chunk: &&Chunk| {
            bytes += bytes_to_hold(std::slice::from_ref(chunk));
            bytes <= room
        };
        let portion = built.iter().take_while(fits).count().max(1).min(built.len());
        let held = Held::new(joiner, built.drain(..portion).collect())?;
        joiner.execution.workers.for_each(
            probed.iter().zip(&matched).collect(),
            |worker, (chunk, matched)| {
                let (batch, mut matched) = (chunk.read()?, lock(matched));
                let keys = joiner.keys(probe, &batch)?;
                *matched = &*matched | &held.probe(worker, &batch, &keys)?;
                if built.is_empty() {
                    joiner.conclude(worker, probe, &batch, &keys, &matched)
                } else {
                    Ok(())
                }
            },
        )?;
        held.finish()?;
        if built.is_empty() {
            return Ok(());
        }
    }
}
