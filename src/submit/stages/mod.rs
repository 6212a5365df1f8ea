//! A query's stages as Streaming jobs, whose tasks are `mrjoin` itself.

mod job;
mod sizing;
mod task;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::Write;

use mrjoin_core::error::{Context, Error, Kind, Result, bail};
use mrjoin_core::files::{DataFile, Location, STANDARD_OUTPUT};
use mrjoin_sql::Target;
use mrjoin_sql::stages::{Cluster, Finished, Limits, Stage};
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::{Config, Spread, private_folder, private_folder_in};
use serde_json::{Value, json};

use self::job::{Attempt, Uploads};
use self::sizing::{JobSize, Sizing};
pub use self::task::StageFlags;
use super::client_log::ClientLog;
use super::flags::{IoFlag, JobFlags, StrategyFlag};
use super::launch::Launcher;
use super::shape::{Containers, IN_MASTER};
use super::staging::needs_upload;
use crate::destination::Part;
use crate::outcome::Outcome;

pub struct Jobs {
    flags: JobFlags,
    pub config: Config,
    /// A task's budget, if the user gave one.
    memory: Option<u64>,
    /// Hadoop is not looked for until a job is to run.
    launcher: OnceCell<Result<Launcher>>,
    stages: Cell<usize>,
    statement: RefCell<Statement>,
    /// Each job's plan, for the report.
    plans: RefCell<Vec<Value>>,
}

#[derive(Default)]
struct Statement {
    /// Rows on their way are kept beside the output, where they are protected as it is.
    place: Option<Location>,
    scratch: Option<(Location, Cleanup)>,
    spread: Spread,
    uploads: Uploads,
}

impl Jobs {
    pub fn new(flags: &JobFlags, memory: Option<u64>) -> Result<Jobs> {
        if flags.sorted || flags.io == IoFlag::Hadoop {
            bail!(
                Usage,
                "--sorted and --io hadoop are for two tables of text; a query's tasks read and write HDFS themselves, and it can have ORDER BY"
            );
        }
        let (launcher, stages, statement, plans) = Default::default();
        Ok(Jobs { flags: flags.clone(), config: flags.config()?, memory, launcher, stages, statement, plans })
    }

    /// Whether tasks can reach it.
    pub fn can_write(&self, target: Option<&Target>) -> bool {
        target.is_some_and(|target| !needs_upload(&target.folder, self.config.is_local_mode()))
    }

    /// Its folder is made in `parent`, if there is one.
    pub fn run_job(&self, stage: &Stage, parent: Option<&Location>, part: &Part) -> Result<Finished> {
        let (scratch, launcher) = (self.scratch()?, self.launcher()?);
        let (mut sizing, mut cuts_quoted_text) = (self.sizing(), true);
        for number in 1.. {
            let (name, mut log) = (format!("stage-{}-{number}", stage.number), ClientLog::default());
            let (folder, scratch) =
                (parent.unwrap_or(&scratch).join(&name), scratch.join(&format!("{name}-plan")));
            let Statement { uploads, spread, .. } = &mut *self.statement.borrow_mut();
            let attempt =
                Attempt::new(stage, &sizing, *spread, cuts_quoted_text, uploads, launcher, scratch)?;
            self.note(stage, &attempt.size);
            let (in_master, has_cut_quotes) = (attempt.size.shape.in_master, attempt.has_cut_quoted_text);
            match attempt
                .run(&self.flags, folder, part, &mut log)
                .map_err(|error| uploads.in_users_names(error))
            {
                Err(Error { kind: Kind::Job | Kind::Storage, message, .. })
                    if in_master
                        && log.progress.is_some()
                        && self.flags.property(IN_MASTER).is_none()
                        && launcher.home()?.status().is_ok() =>
                {
                    log::warn!("{message}; trying this stage again with tasks that Hadoop can retry");
                    sizing.may_use_master = false;
                }
                Err(Error { kind: Kind::Data, message, .. }) if has_cut_quotes => {
                    log::warn!(
                        "{message}; in case a value holds a line break, trying this stage again with each such file in one task"
                    );
                    cuts_quoted_text = false;
                }
                result => return result,
            }
        }
        unreachable!("each way is tried once")
    }

    pub fn tell(&self, outcome: &mut Outcome) {
        outcome.plan["stages"] = self.plans.borrow().clone().into();
    }

    /// Removes what the statement staged.
    pub fn end(&self, outcome: &mut Outcome) {
        self.tell(outcome);
        self.statement.take();
    }

    fn launcher(&self) -> Result<&Launcher> {
        self.launcher
            .get_or_init(|| Launcher::new(&self.flags, self.config.clone()))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn sizing(&self) -> Sizing<'_> {
        let containers = Containers { flags: &self.flags, config: &self.config };
        Sizing { containers, memory: self.memory, may_use_master: containers.may_use_master() }
    }

    fn scratch(&self) -> Result<Location> {
        let Statement { place, scratch, .. } = &mut *self.statement.borrow_mut();
        let made = match (scratch.take(), place) {
            (Some(made), _) => made,
            (None, Some(place)) => private_folder_in(place)?,
            (None, None) if self.config.is_local_mode() => private_folder()?,
            (None, None) => private_folder_in(&self.launcher()?.home()?)?,
        };
        Ok(scratch.insert(made).0.clone())
    }

    fn note(&self, stage: &Stage, size: &JobSize) {
        let plan = json!({"stage": stage.number, "steps": stage.steps, "plan_bytes": stage.program.len(), "job": size.shape});
        self.plans.borrow_mut().push(plan);
    }
}

impl Cluster for Jobs {
    fn begin(&self, target: Option<&Target>) {
        let place = target.filter(|_| self.can_write(target)).map(Target::staging_place);
        self.statement.replace(Statement { place, ..Statement::default() });
    }

    fn limits(&self, files: &[&DataFile]) -> Result<Limits> {
        let spread = Spread::of(files, self.flags.network, self.flags.split_bytes())?;
        self.statement.borrow_mut().spread = spread;
        let held = match self.flags.strategy {
            StrategyFlag::Auto => Some(self.sizing().most_held()),
            StrategyFlag::Map => Some(u64::MAX),
            StrategyFlag::Reduce => None,
        };
        Ok(Limits { spread, held, reducers: self.flags.reducers().map(|reducers| reducers as usize) })
    }

    fn next_stage(&self) -> usize {
        self.stages.replace(self.stages.get() + 1) + 1
    }

    fn folder(&self, stage: usize) -> Result<Location> {
        Ok(self.scratch()?.join(&format!("stage-{stage}")))
    }

    fn run(&self, stage: &Stage) -> Result<Finished> {
        self.run_job(stage, None, &Part { suffix: "", codec: None, threads: 1 })
    }

    fn describe(&self, stage: &Stage) -> Result<()> {
        let size = (stage.mappers > 0).then(|| self.sizing().of(stage, stage.mappers));
        size.iter().for_each(|size| self.note(stage, size));
        let tasks = size.map_or("on this machine".into(), |size| size.to_string());
        writeln!(std::io::stdout(), "Stage {}: {tasks}\n  {}", stage.number, stage.steps.join("\n  "))
            .context(Kind::Output, STANDARD_OUTPUT)
    }
}
