//! The course of one `mrjoin submit`. A query goes on to `stages`, and a join by flags becomes one job here.

use std::io::Write;
use std::path::Path;

use mrjoin_core::account::Account;
use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::{DataFile, Location, list_table};
use mrjoin_core::join::Outlet;
use mrjoin_core::rows::LineBreaks;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::{Columns, Spec};
use mrjoin_core::task::{TaskPlan, report, to_word};
use mrjoin_storage::spread::blocks_of;
use mrjoin_storage::{Mounts, Spread, StagedFolder};

use super::client_log::ClientLog;
use super::direct::{DirectPlan, Task};
use super::executable::MRJOIN;
use super::flags::{IoFlag, JobFlags, StrategyFlag, SubmitFlags};
use super::job::{Job, check_input};
use super::job_plan::{JobPlan, Strategy};
use super::launch::{Launcher, needs_upload};
use super::planner::Planner;
use super::retry::{Attempt, Shortcut, until_it_works};
use super::shape::{IN_MASTER, Io};
use super::shell;
use super::survey::Survey;
use super::tables::StagedTables;
use crate::bind::Bound;
use crate::outcome::Outcome;
use crate::query::{self, Request};
use crate::run;
use crate::tables::Tables;

impl SubmitFlags {
    pub fn run(&self) -> Result<()> {
        let output = self.output.as_deref();
        #[cfg(feature = "sql")]
        let cluster = |spec: &Spec| self.job.on_cluster(spec.memory, !self.common.query.is_given());
        #[cfg(not(feature = "sql"))]
        let cluster = |_: &Spec| Ok(query::OnCluster);
        let request = Request {
            common: &self.common,
            output,
            threads: run::cores(),
            is_dry: self.job.dry_run,
            cluster: Some(&cluster),
        };
        if self.common.query.is_given() {
            return query::run(&request);
        }
        self.common.carry_out(std::iter::empty(), output, |spec, outcome| {
            let config = self.job.config()?;
            let mut mounts = Mounts::for_jobs(config.clone());
            let tables = Tables::find(&self.common.inputs, &spec, |path| mounts.locate(path))?;
            if Side::BOTH.iter().any(|&side| tables.sides[side].size().is_none()) {
                bail!(
                    Usage,
                    "a job cannot read standard input or a pipe; save it to a file, or use mrjoin run"
                );
            }
            if self.common.needs_the_engine(&tables, output)? {
                return query::join(&request, spec, tables, outcome);
            }
            let bound = Bound::new(spec, tables, LineBreaks::Forbidden)?;
            let target = mounts.locate(output.expect("a join by flags requires it"))?;
            if target.is_local() && !config.is_local_mode() {
                bail!(
                    Usage,
                    "{target}: tasks cannot write to this machine; name a folder on HDFS, or use --local"
                );
            }
            let mut output = StagedFolder::plan(&target, self.common.overwrite, bound.tables.files())?;
            let launcher = Launcher::new(&self.job, config)?;
            let join = JoinJob::new(self, &bound, launcher)?;
            if self.job.dry_run {
                return join.print_commands(&target, &output.lasting_scratch(), outcome);
            }
            let account = join.carry_out(&mut output, outcome)?;
            outcome.judge(account, &bound, Some(&target))?;
            output.commit().inspect(|()| log::info!("the output is in {target}"))
        })
    }
}

/// Hadoop's version, as in `hadoop-streaming-3.4.2.jar`. Empty if the name has none.
fn version_of(jar: &Path) -> Vec<u32> {
    let name = jar.file_name().unwrap_or_default().to_string_lossy();
    name.split(['-', '.']).filter_map(|number| number.parse().ok()).collect()
}

/// Tells the tasks what only the top of a table shows.
fn spec_for_tasks(bound: &Bound) -> Spec {
    let mut spec = bound.spec.clone();
    for side in Side::BOTH {
        if let Some(schema) = bound.schema(side) {
            (spec.tables[side].header, spec.tables[side].header_is_stated) = (schema.header, true);
            spec.tables[side].columns =
                Some(schema.names.clone().map_or(Columns::Count(schema.width), Columns::Names));
        }
    }
    spec
}

struct JoinJob<'a> {
    flags: &'a SubmitFlags,
    bound: &'a Bound,
    spec: Spec,
    surveys: Sides<Survey>,
    launcher: Launcher,
    spread: Spread,
}

impl<'a> JoinJob<'a> {
    fn new(flags: &'a SubmitFlags, bound: &'a Bound, launcher: Launcher) -> Result<Self> {
        let spread = Spread::of(&Vec::from_iter(bound.tables.files()), flags.job.network, None)?;
        let spec = spec_for_tasks(bound);
        let surveys =
            Sides::try_new(|side| Survey::take(&bound.tables.sides[side], &spec, side, bound.schema(side)))?;
        Ok(JoinJob { flags, bound, spec, surveys, launcher, spread })
    }

    /// Runs the job, and runs it again the safer way where `auto` guessed wrong.
    fn carry_out(&self, output: &mut StagedFolder, outcome: &mut Outcome) -> Result<Account> {
        output.begin()?;
        let needs_java =
            output.scratch.fs.needs_java(&output.scratch.path).context(Kind::Output, &output.scratch)?;
        until_it_works(&output.scratch.clone(), |attempt| {
            if attempt.number() > 1 {
                output.start_over()?;
            }
            let flags = self.flags_for(attempt);
            let plan = self.plan(&flags, &output.scratch, needs_java, outcome)?;
            if self.files_read(&plan).next().is_none() {
                log::info!("mappers would have no input, so joining here");
                let part = output.content().create_part("part-00000", flags.compress, run::cores())?;
                return run::join(self.bound, run::cores(), Outlet::new(output.content(), part), outcome);
            }
            attempt.note(
                Shortcut::MapSide,
                plan.strategy == Strategy::Map && flags.strategy == StrategyFlag::Auto,
            );
            attempt.note(Shortcut::DirectIo, plan.shape.writes == Io::Direct && flags.io == IoFlag::Auto);
            attempt.note(Shortcut::InMaster, plan.shape.in_master && flags.property(IN_MASTER).is_none());
            let job = self.job(&plan, &output.scratch, output.content())?;
            job.run(&self.launcher, &flags, &mut attempt.log)?;
            verify(&plan, &attempt.log, &output.content())?;
            Ok(Account {
                uncounted: Sides::with(plan.held, plan.strategy == Strategy::Map, false),
                ..report::parse_account(&attempt.log.counters)
            })
        })
    }

    /// The user's, with the shortcuts turned off that have failed.
    fn flags_for(&self, attempt: &Attempt) -> JobFlags {
        let mut flags = self.flags.job.clone();
        if !attempt.may_take(Shortcut::MapSide) {
            flags.strategy = StrategyFlag::Reduce;
        }
        if !attempt.may_take(Shortcut::DirectIo) {
            flags.io = IoFlag::Hadoop;
        }
        if !attempt.may_take(Shortcut::InMaster) {
            flags.properties.push((IN_MASTER.into(), "false".into()));
        }
        flags
    }

    fn plan(
        &self,
        flags: &JobFlags,
        scratch: &Location,
        needs_java: Option<&str>,
        outcome: &mut Outcome,
    ) -> Result<JobPlan> {
        let config = &self.launcher.config;
        let is_elsewhere =
            |file: &Location| file.fs.prefix() != scratch.fs.prefix() && !self.is_uploaded(file);
        let not_native = match self.bound.tables.files().find(|file| is_elsewhere(&file.location)) {
            _ if scratch.is_local() => Some("the output is not on HDFS".into()),
            _ if needs_java.is_some() => needs_java.map(|place| format!("the output is {place}")),
            file => file.map(|file| format!("{} is on another file system than the output", file.location)),
        };
        let counts_left = self.flags.common.report.min_matched.is_some();
        let (spec, surveys, is_self_join) = (&self.spec, &self.surveys, self.bound.tables.is_self_join);
        let may_split_bzip2 = version_of(&self.launcher.jar) >= vec![3, 3, 5];
        let planner = Planner {
            spec,
            flags,
            config,
            surveys,
            spread: self.spread,
            is_self_join,
            may_split_bzip2,
            counts_left,
            not_native,
        };
        let plan = planner.plan()?;
        log::info!("{plan}");
        outcome.plan = serde_json::to_value(&plan).expect("plans serialise");
        Ok(plan)
    }

    fn is_uploaded(&self, file: &Location) -> bool {
        needs_upload(file, self.launcher.config.is_local_mode())
    }

    fn files_read(&self, plan: &JobPlan) -> impl Iterator<Item = &DataFile> {
        plan.sides_read(self.bound.tables.is_self_join)
            .into_iter()
            .flat_map(|side| &self.bound.tables.sides[side].files)
    }

    fn job(&self, plan: &JobPlan, scratch: &Location, output: Location) -> Result<Job> {
        for DataFile { location, .. } in self.files_read(plan) {
            if plan.shape.reads == Io::Hadoop && !self.is_uploaded(location) {
                check_input(location)?;
            }
        }
        let is_dealt_by_host = plan.shape.reads == Io::Direct
            && self.spread.hosts > 1
            && plan.shape.mappers > 1
            && !self.flags.job.dry_run;
        let blocks = blocks_of(&Vec::from_iter(self.files_read(plan).filter(|_| is_dealt_by_host)))?;
        let StagedTables { staging, roots, shipment } =
            StagedTables::new(plan, self.bound, blocks, scratch, self.launcher.config.is_local_mode());
        let task_plan = TaskPlan {
            spec: Spec { memory: Some(plan.memory), ..self.spec.clone() },
            held: plan.held,
            routing: plan.routing.clone(),
            roots: Some(roots),
            shipped: shipment,
        };
        let tasks = match plan.strategy {
            Strategy::Map => vec![(Task::MapJoinMapper, plan.shape.writes)],
            Strategy::Reduce => {
                vec![(Task::ReduceJoinMapper, plan.shape.reads), (Task::ReduceJoinReducer, plan.shape.writes)]
            }
        };
        let command = |(task, io): (Task, Io)| match (task, io) {
            (Task::ReduceJoinReducer, Io::Hadoop) => task.name(),
            (_, Io::Hadoop) => format!("{} --plan {}", task.name(), to_word(&task_plan)),
            (_, Io::Direct) => {
                let direct = DirectPlan {
                    task_plan: task_plan.clone(),
                    reads: plan.shape.reads == Io::Direct,
                    codec: self.flags.job.compress,
                    config: self.launcher.config.for_hdfs_client(),
                };
                format!("{MRJOIN} task {} --plan {}", task.name(), to_word(&direct))
            }
        };
        Ok(Job {
            name: format!("mrjoin {} join", plan.how),
            title: None,
            shape: plan.shape.clone(),
            commands: tasks.into_iter().map(command).collect(),
            staging,
            scratch: scratch.clone(),
            output,
        })
    }

    /// Nothing checks what these commands write, so they leave an old output alone.
    fn print_commands(&self, target: &Location, scratch: &Location, outcome: &mut Outcome) -> Result<()> {
        let plan = self.plan(&self.flags.job, scratch, None, outcome)?;
        if self.files_read(&plan).next().is_none() {
            bail!(Input, "mappers would have no input, so there is no job to show");
        }
        let content = scratch.join("output");
        let mut job = self.job(&plan, scratch, content.clone())?;
        let arguments = job.arguments(&self.launcher, &self.flags.job)?;
        let is_free = target.status()?.is_none();
        if !is_free {
            log::warn!("{target} exists, so the commands leave their unchecked result in {content}");
        }
        let hadoop = self.launcher.installation.name_in_a_shell();
        let script =
            shell::script(&hadoop, &job.staging.steps, &arguments, &content, is_free.then_some(target));
        writeln!(std::io::stdout(), "{script}").context(Kind::Output, "standard output")
    }
}

/// Holds the output against the tasks' own accounts, before it is committed.
fn verify(plan: &JobPlan, log: &ClientLog, output: &Location) -> Result<()> {
    if !log.has_counters() {
        bail!(
            Job,
            "the job ended, but its counters cannot be had, so its output cannot be checked; \
             is the history server up?"
        );
    }
    let read = log.counter(report::INPUT_BYTES);
    if read != plan.input_bytes {
        bail!(
            Input,
            "the inputs had {} bytes when the job was planned, but its mappers got {read}; did they change?",
            plan.input_bytes
        );
    }
    if plan.shape.writes == Io::Direct {
        let parts = list_table(output)?;
        let (files, bytes) = (parts.len() as u64, parts.iter().map(|part| part.status.size).sum::<u64>());
        let (told_files, told_bytes) = (log.counter(report::PART_FILES), log.counter(report::PART_BYTES));
        if (files, bytes) != (told_files, told_bytes) {
            bail!(
                Job,
                "the tasks wrote {told_files} parts of {told_bytes} bytes, but {files} of {bytes} are there"
            );
        }
    }
    Ok(())
}
