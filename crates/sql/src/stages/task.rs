//! One task's work on a stage.

use std::io::BufRead;
use std::sync::{Arc, Mutex};

use datafusion::logical_expr::LogicalPlan;
use mrjoin_core::error::{Result, error};
use mrjoin_core::files::Location;
use mrjoin_core::parallel::lock;
use mrjoin_core::rows::{Codec, Finish};
use xxhash_rust::xxh3::xxh3_128;

use super::exchange::{BranchSink, Sender, receive};
use super::program::{End, Input, Program, supplies};
use super::report::{Content, Report, TaskAccount, Written};
use super::store::Store;
use crate::engine::Engine;
use crate::exec::Supplies;
use crate::exec::account::{Ledger, QueryAccount};
use crate::exec::blocks::Blocks;
use crate::failure::Ours;
use crate::output::{Encoding, Heading, Opener, Partitions, Sink};

pub struct Task {
    program: Program,
    engine: Engine,
    ledger: Ledger,
    inputs: Vec<Input>,
}

/// Where a task writes, and how it names its files.
#[derive(Clone)]
pub struct Parts {
    pub folder: Location,
    pub name: String,
    /// These are for the result's files, and not for blocks.
    pub suffix: String,
    pub codec: Option<Codec>,
}

impl Task {
    pub fn new(program: &[u8], inputs: Vec<Input>, threads: usize, memory: u64) -> Result<Task> {
        let program: Program = serde_json::from_slice(program).map_err(|cause| {
            error!(Usage, "the plan is damaged, or from another version of mrjoin: {cause}")
        })?;
        Ok(Task {
            engine: Engine::new(threads, memory, program.zone)?,
            ledger: Ledger::new(program.account.clone()),
            program,
            inputs,
        })
    }

    /// Tells about how many of its inputs' bytes it has read.
    pub fn progress(&self) -> impl Fn() -> u64 + Send + use<> {
        let ledger = self.ledger.clone();
        move || ledger.with(|account| account.progress)
    }

    /// As the mapper with this number, in a job with reducers. `share` tells its inputs from any other's.
    pub fn send(&self, number: usize, share: u64, reducers: usize, out: Box<dyn Finish>) -> Result<()> {
        let sender = Arc::new(Mutex::new(Sender::new(out, reducers, self.program.branches.len())));
        for (index, branch) in self.program.branches.iter().enumerate() {
            if self.inputs.iter().any(|input| branch.leaves.contains(&input.role.leaf)) {
                let plan = branch.plan.restore().ours()?;
                let sink = BranchSink {
                    sender: sender.clone(),
                    branch: index,
                    route: branch.route.clone(),
                    schema: plan.schema().inner().clone(),
                };
                self.engine.execute(&plan, self.supplies(&plan)?, &self.ledger, Arc::new(sink))?;
            }
        }
        self.check_inputs()?;
        lock(&sender).finish(number, share, self.ledger.account())
    }

    /// As a mapper in a job without reducers.
    pub fn map(&self, share: u64, parts: Parts) -> Result<Report> {
        let plan = self.program.last.restore().ours()?;
        self.write(
            &plan,
            self.supplies(&plan)?,
            parts,
            TaskAccount { share: Some(share), ..TaskAccount::default() },
        )
    }

    pub fn reduce(&self, shuffle: impl BufRead, mappers: usize, parts: Parts) -> Result<Report> {
        let (files, of_mappers) = receive(shuffle, mappers, self.program.branches.len())?;
        let (plan, received) =
            (self.program.last.restore().ours()?, files.iter().map(|file| file.rows).sum());
        let mut supplies = self.supplies(&plan)?;
        for (branch, file) in self.program.branches.iter().zip(files) {
            let schema = branch.plan.restore().ours()?.schema().inner().clone();
            supplies.blocks.insert(
                branch.received_as,
                Arc::new(Blocks::new(schema, vec![file], false, self.ledger.clone())),
            );
        }
        let mut report =
            self.write(&plan, supplies, parts, TaskAccount { received, ..TaskAccount::default() })?;
        report.accounts.extend(of_mappers);
        Ok(report)
    }

    fn supplies(&self, plan: &LogicalPlan) -> Result<Supplies> {
        supplies(plan, &self.inputs, &self.program.layouts, false, &self.ledger)
    }

    fn check_inputs(&self) -> Result<()> {
        self.inputs
            .iter()
            .filter(|input| !input.is_staged())
            .try_for_each(|input| input.file.check_unchanged())
    }

    fn write(
        &self,
        plan: &LogicalPlan,
        supplies: Supplies,
        parts: Parts,
        own: TaskAccount,
    ) -> Result<Report> {
        let run = |sink: Arc<dyn Sink>| self.engine.execute(plan, supplies, &self.ledger, sink);
        let (written, mut report) = match self.program.end.clone() {
            End::Blocks { keys } => {
                let store =
                    Arc::new(Store::new(parts.folder, parts.name, plan.schema().inner().clone(), keys));
                (run(store.clone())?, store.report())
            }
            End::Parts { encoding, heading, dynamic } => {
                let (folder, files) = (parts.folder.clone(), Arc::default());
                let open = opener(
                    parts,
                    encoding.within(self.engine.memory, self.engine.threads),
                    heading,
                    Arc::clone(&files),
                );
                let written = run(if dynamic.is_empty() {
                    open("")?
                } else {
                    Arc::new(Partitions::new(dynamic, open))
                })?;
                let mut files = std::mem::take(&mut *lock(&files));
                for file in &mut files {
                    file.bytes = folder.join(&file.path).status()?.map_or(0, |status| status.size);
                }
                (written, Report { files, ..Report::default() })
            }
        };
        report
            .accounts
            .push(TaskAccount { account: QueryAccount { written, ..self.ledger.account() }, ..own });
        self.check_inputs().map(|()| report)
    }
}

/// A partition's folder is named by a hash until the client moves it, so Hadoop never sees the user's values.
fn opener(
    Parts { folder, name, suffix, codec }: Parts,
    encoding: Encoding,
    heading: Heading,
    files: Arc<Mutex<Vec<Written>>>,
) -> Opener {
    Box::new(move |partition| {
        let (below, name) = (format!("{:032x}", xxh3_128(partition.as_bytes())), format!("{name}{suffix}"));
        let writer = folder.join(&below).create_part(&name, codec, 1)?;
        let path = format!("{below}/{name}{}", codec.map_or("", Codec::suffix));
        lock(&files).push(Written { path, bytes: 0, partition: partition.into(), content: Content::Part });
        encoding.sink(&heading, &folder.to_string(), writer)
    })
}
