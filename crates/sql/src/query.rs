//! A query that is planned, and ready to run.

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use mrjoin_core::error::Result;
use mrjoin_core::join::Budget;

use crate::engine::Engine;
use crate::exec::account::{Ledger, QueryAccount};
use crate::exec::direct::Direct;
use crate::failure::Ours;
use crate::output::{Encoding, Heading, Sink};
use crate::target::Target;

pub struct Query {
    /// Whether the statement asks for the plan, and not the rows.
    pub explains: bool,
    /// `None` for rows that go where `-o` says, in one file or part.
    pub target: Option<Target>,
    pub encoding: Encoding,
    pub heading: Heading,
    pub(crate) logical: LogicalPlan,
    pub(crate) direct: Option<Direct>,
    pub(crate) physical: Arc<dyn ExecutionPlan>,
    pub(crate) ledger: Ledger,
    pub(crate) engine: Engine,
}

impl Query {
    /// So far. Before the query runs, it has the tables and their files.
    pub fn account(&self) -> QueryAccount {
        self.ledger.with(|account| account.clone())
    }

    /// A line for each step, above its inputs.
    pub fn steps(&self) -> Vec<String> {
        let mut lines = Vec::new();
        describe(&self.logical, 0, &mut lines);
        lines
    }

    pub fn run(&self, sink: &Arc<dyn Sink>) -> Result<QueryAccount> {
        let account = match self.direct.as_ref().zip(sink.as_text()) {
            Some((direct, text)) => direct.run(
                self.account(),
                Budget { bytes: self.engine.memory, may_spill: true },
                self.engine.threads,
                text,
            )?,
            None => self
                .engine
                .run(&self.physical, sink)
                .map(|written| QueryAccount { written, ..self.account() })
                .ours()?,
        };
        sink.finish().map(|()| account)
    }
}

fn describe(plan: &LogicalPlan, depth: usize, lines: &mut Vec<String>) {
    let only_names = match plan {
        LogicalPlan::Projection(projection) => projection.expr.iter().all(|expr| expr.try_as_col().is_some()),
        other => matches!(other, LogicalPlan::SubqueryAlias(_)),
    };
    lines.extend((!only_names).then(|| format!("{}{}", "  ".repeat(depth), plan.display())));
    plan.inputs().into_iter().for_each(|input| describe(input, depth + usize::from(!only_names), lines));
}
