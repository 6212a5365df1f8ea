//! `mrjoin stage`: a mapper of a query's job.
//!
//! In a stage's own job it writes only in the attempt's own folder, so Hadoop's commit protocol covers retries and
//! speculation. In the shared job it does all tasks of each stage that it is given, in turn.

use std::process::ExitCode;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Error, Result, error};
use mrjoin_core::files::{Location, local};
use mrjoin_core::machine;
use mrjoin_core::task::{self, Environment, from_word, report};
use mrjoin_sql::on_a_deep_stack;
use mrjoin_stages::{Input, Report, Role, Task};
use mrjoin_storage::{Config, Mounts};
use serde::{Deserialize, Serialize};

use super::mailbox::Mailbox;
use crate::query::advice;
use crate::submit::deal::Slice;
use crate::submit::direct::{attempt_folder, mounts_of};
use crate::submit::pace::Pace;
use crate::submit::task_list;

/// The file that is shipped with a stage's own job.
pub const PLAN: &str = "mrjoin-plan";
pub const REPORTS: &str = "_reports";

#[derive(Debug, clap::Args)]
pub struct StageFlags {
    /// Where the shared job finds its stages.
    #[arg(long)]
    orders: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Address {
    pub config: Config,
    pub mailbox: String,
}

#[derive(Serialize, Deserialize)]
pub struct StagePlan {
    pub config: Config,
    pub held: Vec<Slice<Role>>,
    pub mappers: usize,
    pub threads: usize,
    pub budget: u64,
    /// A folder where a task says why it failed, since YARN's logs come late or never.
    pub errors: String,
    /// For the shared job, which Hadoop tells neither: each task's share, and the folder to write in.
    pub shares: Vec<Vec<Slice<Role>>>,
    pub folder: String,
}

impl StagePlan {
    /// It is one line, and the stage's program follows.
    pub fn encode(&self, program: &[u8]) -> Vec<u8> {
        [&serde_json::to_vec(self).expect("plans serialise")[..], b"\n", program].concat()
    }

    fn decode(file: &[u8]) -> Result<(StagePlan, &[u8])> {
        let (head, program) = file.split_at(memchr::memchr(b'\n', file).unwrap_or(0));
        let plan = serde_json::from_slice(head);
        Ok((
            plan.map_err(|_| error!(Usage, "the plan is damaged, or from another version of mrjoin"))?,
            program,
        ))
    }

    fn task(
        &self,
        program: &[u8],
        number: usize,
        share: &[Slice<Role>],
        mounts: &mut Mounts,
    ) -> Result<Task> {
        let input = |slice: &Slice<Role>| {
            Ok(Input { file: slice.file(mounts)?, range: slice.range.clone(), role: slice.of.clone() })
        };
        let inputs = share.iter().chain(&self.held).map(input).collect::<Result<_>>()?;
        Task::new(program, inputs, (number, self.mappers), self.threads, self.budget)
    }

    /// Runs `work`, and leaves its error where the client looks. If that fails too, the log still has the cause.
    fn guard(
        &self,
        job: &Environment,
        mounts: &mut Mounts,
        work: impl FnOnce(&mut Mounts) -> Result<()> + Send,
    ) -> Result<()> {
        let result = on_a_deep_stack(|| work(mounts)).map_err(|error| error.advised(advice));
        if let (Err(Error { kind, message, .. }), Ok(folder)) = (&result, mounts.locate(&self.errors)) {
            let line = format!("mrjoin: error: {message}{}{})", report::EXIT_CODE, *kind as u8);
            let _ =
                folder.join(job.get("mapreduce.task.attempt.id").unwrap_or("task")).write(line.as_bytes());
        }
        result
    }
}

impl StageFlags {
    pub fn main(&self) -> ExitCode {
        machine::keep_freed_buffers();
        task::main("mrjoin", |job, _| {
            match &self.orders {
                Some(address) => serve(&from_word(address)?, job),
                None => run_one_task(job),
            }
            .map(|()| Account::default())
        })
    }
}

fn run_one_task(job: &Environment) -> Result<()> {
    let file = local(PLAN).read_all()?;
    let (plan, program) = StagePlan::decode(&file)?;
    plan.guard(job, &mut mounts_of(job, &plan.config), |mounts| {
        let ((share, slices), number) = (task_list::take(job, mounts)?, job.partition());
        let (task, folder) = (plan.task(program, number, &slices, mounts)?, attempt_folder(job, mounts)?);
        let pace = Pace::new(slices.iter().chain(&plan.held).map(Slice::bytes).sum());
        let report = pace.follow(task.progress(), || task.run(share, &folder))?;
        pace.finish();
        write_report(&report, &folder, number)
    })
}

fn serve(address: &Address, job: &Environment) -> Result<()> {
    let mut mounts = mounts_of(job, &address.config);
    let mailbox = Mailbox(mounts.locate(&address.mailbox)?);
    Pace::new(0).finish();
    if !mailbox.claim()? {
        return Ok(());
    }
    while let Some(order) = mailbox.next_order()? {
        let (plan, program) = StagePlan::decode(&order)?;
        let done = plan.guard(job, &mut mounts, |mounts| {
            let folder = mounts.locate(&plan.folder)?;
            for (number, share) in plan.shares.iter().enumerate() {
                let task = plan.task(program, number, share, mounts)?;
                write_report(&task.run(number as u64, &folder)?, &folder, number)?;
            }
            Ok(())
        });
        done.unwrap_or_else(|error| log::warn!("{error}"));
        mailbox.remove_the_order()?;
    }
    Ok(())
}

fn write_report(report: &Report, folder: &Location, number: usize) -> Result<()> {
    folder.join(REPORTS).make_folder()?;
    folder
        .join(&format!("{REPORTS}/{number}"))
        .write(&serde_json::to_vec(report).expect("reports serialise")[..])
}
