//! `mrjoin stage`: a mapper or a reducer of a query's job.
//!
//! It writes only in the attempt's own folder, so Hadoop's commit protocol covers retries and speculation.

use std::io::BufReader;
use std::process::ExitCode;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Error, Result, error};
use mrjoin_core::files::{local, stdin, stdout};
use mrjoin_core::machine;
use mrjoin_core::rows::Codec;
use mrjoin_core::task::{self, Environment, report};
use mrjoin_sql::on_a_deep_stack;
use mrjoin_sql::stages::{Input, Parts, Role, Task};
use mrjoin_storage::{Config, Mounts};
use serde::{Deserialize, Serialize};

use crate::query::advice;
use crate::submit::deal::Slice;
use crate::submit::direct::{attempt_folder, mounts_of};
use crate::submit::pace::Pace;
use crate::submit::task_list;

/// The shipped file: a line with the [`StagePlan`], and then the stage's program.
pub const PLAN: &str = "mrjoin-plan";
pub const REPORTS: &str = "_reports";

#[derive(Debug, clap::Args)]
pub struct StageFlags {
    phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Phase {
    Map,
    Reduce,
}

#[derive(Serialize, Deserialize)]
pub struct StagePlan {
    pub config: Config,
    pub held: Vec<Slice<Role>>,
    pub mappers: usize,
    pub reducers: usize,
    /// Of a mapper.
    pub threads: usize,
    pub budgets: [u64; 2],
    pub suffix: String,
    pub codec: Option<Codec>,
    /// A folder where a task says why it failed, since YARN's logs come late or never.
    pub errors: String,
}

impl StageFlags {
    pub fn main(&self) -> ExitCode {
        machine::keep_freed_buffers();
        task::main("mrjoin", |job, _| {
            let file = local(PLAN).read_all()?;
            let (head, program) = file.split_at(memchr::memchr(b'\n', &file).unwrap_or(0));
            let plan: StagePlan = serde_json::from_slice(head)
                .map_err(|_| error!(Usage, "the plan is damaged, or from another version of mrjoin"))?;
            let mut mounts = mounts_of(job, &plan.config);
            let result = on_a_deep_stack(|| self.run(&plan, program, job, &mut mounts))
                .map_err(|error| error.advised(advice));
            // If this fails too, the log still has the cause.
            result
                .inspect_err(|error| drop(leave(error, &plan, job, &mut mounts)))
                .map(|()| Account::default())
        })
    }

    fn run(&self, plan: &StagePlan, program: &[u8], job: &Environment, mounts: &mut Mounts) -> Result<()> {
        let (share, slices) =
            if self.phase == Phase::Map { task_list::take(job, mounts)? } else { (0, Vec::new()) };
        let input = |slice: &Slice<Role>| {
            Ok(Input { file: slice.file(mounts)?, range: slice.range.clone(), role: slice.of.clone() })
        };
        let inputs = slices.iter().chain(&plan.held).map(input).collect::<Result<_>>()?;
        let threads = if self.phase == Phase::Map { plan.threads } else { 1 };
        let task = Task::new(program, inputs, threads, plan.budgets[self.phase as usize])?;
        let (folder, number) = (attempt_folder(job, mounts)?, job.partition());
        // Streaming itself writes part-00000, and would replace a file of that name.
        let name = format!("part-{}-{number:05}", if self.phase == Phase::Map { 'm' } else { 'r' });
        let parts = Parts { folder: folder.clone(), name, suffix: plan.suffix.clone(), codec: plan.codec };
        let report = if self.phase == Phase::Reduce {
            Some(task.reduce(BufReader::with_capacity(256 << 10, stdin()?), plan.mappers, parts)?)
        } else {
            let pace = Pace::new(slices.iter().chain(&plan.held).map(Slice::bytes).sum());
            let work = || match plan.reducers {
                0 => task.map(share, parts).map(Some),
                reducers => task.send(number, share, reducers, stdout()?).map(|()| None),
            };
            pace.follow(task.progress(), work).inspect(|_| pace.finish())?
        };
        let Some(report) = report else { return Ok(()) };
        folder.join(REPORTS).make_folders()?;
        folder
            .join(&format!("{REPORTS}/{number}"))
            .write(&serde_json::to_vec(&report).expect("reports serialise")[..])
    }
}

fn leave(
    Error { kind, message, .. }: &Error,
    plan: &StagePlan,
    job: &Environment,
    mounts: &mut Mounts,
) -> Result<()> {
    let folder = mounts.locate(&plan.errors)?;
    let line = format!("mrjoin: error: {message}{}{})", report::EXIT_CODE, *kind as u8);
    folder.join(job.get("mapreduce.task.attempt.id").unwrap_or("task")).write(line.as_bytes())
}
