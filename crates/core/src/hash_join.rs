//! Executes a plan within one process: `mrjoin run`, and each task of a map-side job.

use std::sync::Mutex;

use crate::account::Account;
use crate::error::Result;
use crate::input::TableReader;
use crate::join::{Budget, Joiner, Sink, Worker};
use crate::parallel::lock_soon;
use crate::plan::{Counting, Plan};
use crate::rows::{LineBreaks, Writing};
use crate::side::{Side, Sides};
use crate::spec::Spec;

/// Binds the flags to the columns that the tables' first files show.
pub fn bind(
    spec: &Spec,
    tables: &Sides<TableReader>,
    held: Side,
    counting: Counting,
    line_breaks: LineBreaks,
) -> Result<Plan> {
    let writing = Writing { format: spec.output_format(tables.left.format()), line_breaks };
    Plan::new(spec, Sides::try_new(|side| tables[side].bind(spec, side))?, held, counting, writing)
}

pub fn execute(
    plan: &Plan,
    tables: Sides<TableReader>,
    budget: Budget,
    threads: usize,
    sink: &dyn Sink,
) -> Result<Account> {
    let (build, probe) = tables.split(plan.held);
    let scan = |side: Side| Vec::from_iter(plan.scans[side].as_ref().map(|scan| (side, scan)));
    let mut workers: Vec<_> = (0..threads).map(|_| Worker::new(plan, sink)).collect();
    let mut joiner = Joiner::new(plan, budget);
    let writing = plan.layout.writing;

    let shared = Mutex::new(&mut joiner);
    let mut account =
        build.read(&scan(plan.held), writing, &mut workers, |_, _, block| lock_soon(&shared).build(block))?;
    joiner.seal(threads)?;
    sink.write(&plan.layout.header)?;
    account.add(probe.read(&scan(plan.streamed()), writing, &mut workers, |worker, _, block| {
        joiner.probe(block, worker)
    })?);
    // Held rows without a partner then come last, whichever thread had the others.
    workers.iter_mut().try_for_each(Worker::flush)?;
    joiner.finish(&mut workers)?;

    for worker in workers {
        account.add(worker.close()?);
    }
    Ok(account)
}
