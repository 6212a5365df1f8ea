//! Direct I/O: `mrjoin task` runs one of the three tasks, reading its input or writing its part file itself.
//!
//! It writes only in the attempt's own folder, so Hadoop's commit protocol covers retries and speculation.

use std::ops::Range;
use std::process::ExitCode;
use std::sync::Arc;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Context, Kind, Result, error};
use mrjoin_core::files::{DataFile, Status, open_lines};
use mrjoin_core::input::{Extent, Part};
use mrjoin_core::join::{Outlet, Sink};
use mrjoin_core::rows::{Codec, LineBreaks};
use mrjoin_core::shuffle::control::Split;
use mrjoin_core::side::Side;
use mrjoin_core::spec::names::Membership;
use mrjoin_core::task::inputs::Inputs;
use mrjoin_core::task::{self, Environment, TaskPlan, from_word, map_join, mapper, reducer, report};
use mrjoin_storage::{Config, Mounts};
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use crate::destination::create_part;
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

/// The lines in a range of a file, or all of a compressed one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub uri: String,
    /// As planned. The time is 0 for a file that was uploaded since.
    pub status: Status,
    pub nesting: usize,
    pub sides: Vec<Side>,
    pub range: Range<u64>,
}

/// Deals whole files out as tasks of about `task_bytes`, cutting those that can be cut.
pub fn deal(files: impl IntoIterator<Item = Slice>, task_bytes: u64) -> Vec<Vec<Slice>> {
    const MOST_FILES: usize = 2000;
    let mut tasks: Vec<Vec<Slice>> = Vec::new();
    let mut room = 0;
    for mut rest in files {
        loop {
            if room == 0 || tasks.last().is_some_and(|task| task.len() == MOST_FILES) {
                tasks.push(Vec::new());
                room = task_bytes;
            }
            let Range { start, end } = rest.range;
            // A file's first slice must be long enough for its titles and header.
            let least = if start == 0 { task_bytes.min(1 << 20) } else { 0 };
            let cut =
                if Codec::of_file(&rest.uri).is_some() { end } else { end.min(start + room.max(least)) };
            tasks.last_mut().expect("one was just made").push(Slice { range: start..cut, ..rest.clone() });
            room = room.saturating_sub(cut - start);
            rest.range.start = cut;
            if cut == end {
                break;
            }
        }
    }
    tasks
}

impl DirectFlags {
    pub fn main(&self) -> ExitCode {
        task::main("mrjoin", |job, stdout| self.run(job, stdout))
    }

    fn run(&self, job: &Environment, stdout: &dyn Sink) -> Result<Account> {
        let plan: DirectPlan = from_word(&self.plan)?;
        let mut mounts =
            Mounts::new(plan.config.clone(), job.get("mapreduce.job.user.name").map(String::from));
        if self.task == Task::ReduceJoinMapper {
            return self.join(&plan, &mut mounts, job, stdout);
        }
        let folder = job.get("mapreduce.task.output.dir").filter(|folder| folder.contains("/_temporary/"));
        let folder = mounts.locate(folder.ok_or_else(|| {
            error!(Setup, "the job's committer gives attempts no folder of their own; use --io hadoop")
        })?)?;
        // Streaming itself writes part-00000, and would replace a file of that name.
        let name = format!(
            "part-{}-{:05}",
            if self.task == Task::MapJoinMapper { 'm' } else { 'r' },
            job.partition()
        );
        let outlet = Outlet::new(folder.join(&name), create_part(&folder, &name, plan.codec)?);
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
        let mut line = String::new();
        std::io::stdin().read_line(&mut line).context(Kind::Input, "standard input")?;
        // NLineInputFormat puts the line's offset first.
        let (offset, word) = line
            .trim_end()
            .split_once('\t')
            .ok_or_else(|| error!(Setup, "expected one line of the task list"))?;
        let slices: Vec<Slice> = from_word(word)?;
        let files = slices.iter().map(|slice| {
            Ok(DataFile {
                location: mounts.locate(&slice.uri)?,
                status: slice.status,
                nesting: slice.nesting,
            })
        });
        let files = files.collect::<Result<Vec<_>>>()?;
        let bytes = slices.iter().map(|slice| slice.range.end - slice.range.start).sum();
        let pace = Arc::new(Pace::new(bytes));
        let parts =
            files.iter().zip(&slices).map(|(file, slice)| part(file, slice.range.clone(), pace.clone()));
        let account = if self.task == Task::MapJoinMapper {
            map_join::join_as_planned(parts.collect(), task_plan, job, sink)?
        } else {
            let memberships = slices.iter().map(|slice| Membership {
                sides: slice.sides.clone(),
                depth: 0,
                names: Vec::new(),
            });
            let split = Split {
                file: Some("the task list".into()),
                start: offset.parse().unwrap_or(0),
                length: Some(1),
            };
            mapper::send(parts.zip(memberships).collect(), vec![split], task_plan, job, sink)?
        };
        files.iter().try_for_each(DataFile::check_unchanged)?;
        pace.finish();
        report::counter(report::INPUT_BYTES, bytes);
        Ok(account)
    }
}

fn part(file: &DataFile, range: Range<u64>, pace: Arc<Pace>) -> Part<'_> {
    let paced = |reader| Watched::wrap(reader, move |bytes| pace.advance(bytes));
    if range == (0..file.status.size) {
        return file.part_from(LineBreaks::Forbidden, || file.open().map(paced));
    }
    let extent = if range.start == 0 { Extent::FirstSplit } else { Extent::LaterSplit(range.start) };
    let open = || {
        file.check_unchanged().and_then(|()| open_lines(&file.location, file.status.size, range)).map(paced)
    };
    Part { origin: file.origin(extent, LineBreaks::Forbidden), open: Box::new(open) }
}
