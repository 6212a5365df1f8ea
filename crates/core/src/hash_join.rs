//! Joins two tables within one process: `mrjoin run`, and each task of a map-side job.

use std::sync::Mutex;

use crate::account::Account;
use crate::error::Result;
use crate::input::TableReader;
use crate::join::{Budget, Joiner, Sink, Worker};
use crate::parallel::lock;
use crate::plan::{Counting, Plan};
use crate::rows::{LineBreaks, Writing};
use crate::side::{Side, Sides};
use crate::spec::Spec;

pub struct HashJoin<'a> {
    tables: Sides<TableReader<'a>>,
    pub plan: Plan,
}

impl<'a> HashJoin<'a> {
    pub fn new(
        spec: &Spec,
        tables: Sides<TableReader<'a>>,
        held: Side,
        counting: Counting,
        line_breaks: LineBreaks,
    ) -> Result<HashJoin<'a>> {
        let writing = Writing { format: spec.output_format(tables.left.format()), line_breaks };
        let plan = Plan::new(spec, Sides::new(|side| tables[side].shape()), held, counting, writing)?;
        Ok(HashJoin { tables, plan })
    }

    pub fn run(self, budget: Budget, threads: usize, sink: &dyn Sink) -> Result<Account> {
        let HashJoin { tables, plan } = self;
        let (held, streamed) = tables.split(plan.held);
        let mut workers: Vec<_> = (0..threads).map(|_| Worker::new(&plan, sink)).collect();
        let mut joiner = Joiner::new(&plan, budget);
        let writing = plan.layout.writing;

        let shared = Mutex::new(&mut joiner);
        let mut account =
            held.read(&[plan.held], writing, &mut workers, |_, _, block| lock(&shared).hold(block))?;
        joiner.seal()?;
        sink.write(&plan.layout.header)?;
        account.add(streamed.read(&[plan.streamed()], writing, &mut workers, |worker, _, block| {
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
}
