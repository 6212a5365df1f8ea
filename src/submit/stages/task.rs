//! `mrjoin stage`: a mapper of a query's job.
//!
//! It writes only in the attempt's own folder, so Hadoop's commit protocol covers retries and speculation.

use std::process::ExitCode;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Error, Result, error};
use mrjoin_core::files::local;
use mrjoin_core::machine;
use mrjoin_core::task::{self, Environment, report};
use mrjoin_sql::on_a_deep_stack;
use mrjoin_stages::{Input, Role, Task};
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
pub struct StageFlags {}

#[derive(Serialize, Deserialize)]
pub struct StagePlan {
    pub config: Config,
    pub held: Vec<Slice<Role>>,
    pub mappers: usize,
    pub threads: usize,
    pub budget: u64,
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
        let (share, slices) = task_list::take(job, mounts)?;
        let input = |slice: &Slice<Role>| {
            Ok(Input { file: slice.file(mounts)?, range: slice.range.clone(), role: slice.of.clone() })
        };
        let inputs = slices.iter().chain(&plan.held).map(input).collect::<Result<_>>()?;
        let (folder, number) = (attempt_folder(job, mounts)?, job.partition());
        let task = Task::new(program, inputs, (number, plan.mappers), plan.threads, plan.budget)?;
        let pace = Pace::new(slices.iter().chain(&plan.held).map(Slice::bytes).sum());
        // Streaming itself writes part-00000, and would replace a file of that name.
        let report =
            pace.follow(task.progress(), || task.run(share, &folder, &format!("part-m-{number:05}")))?;
        pace.finish();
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
