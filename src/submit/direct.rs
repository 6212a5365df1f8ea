//! Direct I/O: `mrjoin task` runs one of the three tasks, reading its input or writing its part file itself.
//!
//! It writes only in the attempt's own folder, so Hadoop's commit protocol covers retries and speculation.

use std::ops::Range;
use std::process::ExitCode;
use std::sync::Arc;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Result, error};
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::input::Part;
use mrjoin_core::join::{Outlet, Sink};
use mrjoin_core::rows::{Codec, LineBreaks};
use mrjoin_core::shuffle::control::Split;
use mrjoin_core::side::Side;
use mrjoin_core::spec::names::Membership;
use mrjoin_core::task::inputs::Inputs;
use mrjoin_core::task::{self, Environment, TaskPlan, from_word, map_join, mapper, reducer, report};
use mrjoin_storage::{Config, Mounts};
use serde::{Deserialize, Serialize};

use super::deal::Slice;
use super::pace::Pace;
use super::task_list;
use crate::progress::Watched;

#[derive(Debug, clap::Args)]
pub struct DirectFlags {
    task: Task,

    #[arg(long)]
    plan: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Task {
    MapJoinMapper,
    ReduceJoinMapper,
    ReduceJoinReducer,
}

impl Task {
    /// The name of the executable that does this over standard input and output.
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).expect("no task is hidden").get_name().into()
    }
}

#[derive(Serialize, Deserialize)]
pub struct DirectPlan {
    pub task_plan: TaskPlan,
    /// If set, a mapper's standard input is a line of [`Slice`]s.
    pub reads: bool,
    pub codec: Option<Codec>,
    pub config: Config,
}

impl DirectFlags {
    pub fn main(&self) -> ExitCode {
        task::main("mrjoin", |job, stdout| self.run(job, stdout))
    }

    fn run(&self, job: &Environment, stdout: &dyn Sink) -> Result<Account> {
        let plan: DirectPlan = from_word(&self.plan)?;
        let mut mounts = mounts_of(job, &plan.config);
        if self.task == Task::ReduceJoinMapper {
            return self.join(&plan, &mut mounts, job, stdout);
        }
        let folder = attempt_folder(job, &mut mounts)?;
        // Streaming itself writes part-00000, and would replace a file of that name.
        let name = format!(
            "part-{}-{:05}",
            if self.task == Task::MapJoinMapper { 'm' } else { 'r' },
            job.partition()
        );
        let outlet = Outlet::new(folder.join(&name), folder.create_part(&name, plan.codec, 1)?);
        let account = self.join(&plan, &mut mounts, job, &outlet)?;
        outlet.finish()?;
        report::counter(report::PART_FILES, 1);
        report::counter(report::PART_BYTES, folder.list()?.iter().map(|(_, status)| status.size).sum());
        Ok(account)
    }

    fn join(
        &self,
        plan: &DirectPlan,
        mounts: &mut Mounts,
        job: &Environment,
        sink: &dyn Sink,
    ) -> Result<Account> {
        let task_plan = &plan.task_plan;
        match self.task {
            Task::ReduceJoinReducer => return reducer::Flags::default().run(job, sink),
            Task::MapJoinMapper if !plan.reads => {
                return map_join::run_on(Inputs::find(job, &[])?, task_plan.clone(), job, sink);
            }
            _ => {}
        }
        let (offset, slices) = task_list::take::<Vec<Side>>(job, mounts)?;
        let files = slices.iter().map(|slice| slice.file(mounts)).collect::<Result<Vec<_>>>()?;
        let bytes = slices.iter().map(Slice::bytes).sum();
        let pace = Arc::new(Pace::new(bytes));
        let parts =
            files.iter().zip(&slices).map(|(file, slice)| part(file, slice.range.clone(), pace.clone()));
        let account = if self.task == Task::MapJoinMapper {
            map_join::join_as_planned(parts.collect(), task_plan, job, sink)?
        } else {
            let memberships = slices.iter().map(|slice| Membership {
                sides: slice.of.clone(),
                depth: 0,
                names: Vec::new(),
            });
            let split = Split { file: Some("the task list".into()), start: offset, length: Some(1) };
            mapper::send(parts.zip(memberships).collect(), vec![split], task_plan, job, sink)?
        };
        files.iter().try_for_each(DataFile::check_unchanged)?;
        pace.finish();
        report::counter(report::INPUT_BYTES, bytes);
        Ok(account)
    }
}

pub fn mounts_of(job: &Environment, config: &Config) -> Mounts {
    Mounts::new(config.clone(), job.get("mapreduce.job.user.name").map(String::from))
}

/// What is written here is committed if this attempt is the one that counts.
pub fn attempt_folder(job: &Environment, mounts: &mut Mounts) -> Result<Location> {
    let folder = job.get("mapreduce.task.output.dir").filter(|folder| folder.contains("/_temporary/"));
    let folder = mounts.locate(folder.ok_or_else(|| {
        error!(Setup, "the job's committer gives attempts no folder of their own; use --io hadoop")
    })?)?;
    folder.make_folders().map(|()| folder)
}

fn part(file: &DataFile, range: Range<u64>, pace: Arc<Pace>) -> Part<'_> {
    let paced = |reader| Watched::wrap(reader, move |bytes| pace.advance(bytes));
    if range == (0..file.status.size) {
        return file.part_from(LineBreaks::Forbidden, || file.open().map(paced));
    }
    let Part { origin, open } = file.part_of_range(range);
    Part { origin, open: Box::new(|| open().map(paced)) }
}
