//! A query that is planned, and ready to run.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use mrjoin_core::error::Result;
use mrjoin_core::join::Budget;

use crate::engine::Engine;
use crate::exec::account::{Ledger, QueryAccount};
use crate::exec::direct::Direct;
use crate::failure::Ours;
use crate::output::{Encoding, Heading, Sink};
use crate::planner::{Checks, Optimised};
use crate::stages::{Cluster, Finished, Last, Stage, Stager};
use crate::target::Target;

pub struct Query {
    /// Whether the statement asks for the plan, and not the rows.
    pub explains: bool,
    /// `None` for rows that go where `-o` says, in one file or part.
    pub target: Option<Target>,
    pub encoding: Encoding,
    pub heading: Heading,
    /// A line for each step, above its inputs.
    pub steps: Vec<String>,
    pub(crate) optimised: Optimised,
    pub(crate) checks: Checks,
    /// The account of the subqueries that ran while it was planned.
    pub(crate) settled: QueryAccount,
    pub(crate) direct: Option<Direct>,
    pub(crate) physical: Arc<dyn ExecutionPlan>,
    pub(crate) ledger: Ledger,
    pub(crate) engine: Engine,
}

impl Query {
    /// So far. Before the query runs, it has the tables and their files.
    pub fn account(&self) -> QueryAccount {
        self.ledger.account()
    }

    pub fn run(&self, sink: &Arc<dyn Sink>) -> Result<QueryAccount> {
        let budget = Budget { bytes: self.engine.memory, may_spill: true };
        let account = match self.direct.as_ref().zip(sink.as_text()) {
            Some((direct, text)) => direct.run(self.account(), budget, self.engine.threads, text)?,
            None => self
                .engine
                .run(&self.physical, sink)
                .map(|written| QueryAccount { written, ..self.account() })
                .ours()?,
        };
        sink.finish().map(|()| account)
    }

    /// Runs all stages but the last, or with `is_dry` describes them all. The last is returned if it is a job, which it
    /// can be only if tasks may write parts. Otherwise it is what `run` now runs.
    pub fn run_stages(
        &mut self,
        cluster: &dyn Cluster,
        has_parts: bool,
        is_dry: bool,
    ) -> Result<Option<Stage>> {
        (self.ledger, self.direct) = (Ledger::new(self.settled.clone()), None);
        let (plan, dynamic) = (
            self.optimised.plan.clone(),
            self.target.as_ref().map_or(Vec::new(), |target| target.dynamic.clone()),
        );
        let mut stager =
            Stager::new(&self.engine, &self.ledger, self.checks, cluster, &self.optimised.estimator, is_dry)?;
        let last = match has_parts {
            true => stager.run_for_parts(plan, self.encoding.clone(), self.heading.clone(), dynamic)?,
            false => stager.run_for_client(plan, false)?,
        };
        match last {
            Last::Job(stage) => return Ok(Some(*stage)),
            Last::Here(plan, supplies) => {
                self.physical = self.engine.physical(&plan, supplies, &self.ledger).ours()?
            }
            Last::Unknown => {}
        }
        Ok(None)
    }

    /// The whole account, once the last stage has run as a job.
    pub fn account_after(&self, stage: &Stage, finished: &Finished) -> Result<QueryAccount> {
        stage.add_up(finished, &self.ledger).map(|written| QueryAccount { written, ..self.account() })
    }
}
