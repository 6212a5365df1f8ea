//! A query's stages as Streaming jobs, whose mappers are `mrjoin` itself.

mod job;
mod sizing;
mod task;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::Write;
use std::rc::Rc;

use mrjoin_core::error::{Context, Error, Kind, Result, bail};
use mrjoin_core::files::{DataFile, Location, STANDARD_OUTPUT};
use mrjoin_core::machine;
use mrjoin_stages::{Cluster, Finished, InProcess, Limits, Stage};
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
use crate::query::OnCluster;

/// The SETs by which a script names its queue, and its jobs.
const QUEUE_SETTINGS: [&str; 4] =
    ["mapreduce.job.queuename", "mapred.job.queue.name", "tez.queue.name", "spark.yarn.queue"];
const NAME_SETTINGS: [&str; 3] = ["mapreduce.job.name", "mapred.job.name", "spark.app.name"];

struct Jobs {
    /// With what the script has SET.
    flags: RefCell<JobFlags>,
    config: Config,
    /// A task's budget, if the user gave one.
    memory: Option<u64>,
    is_insisted_on: bool,
    /// Hadoop is not looked for until a job is to run.
    launcher: OnceCell<Result<Launcher>>,
    stages: Cell<usize>,
    query: RefCell<Query>,
    plans: Rc<RefCell<Vec<Value>>>,
}

#[derive(Default)]
struct Query {
    place: Option<Location>,
    scratch: Option<(Location, Cleanup)>,
    spread: Spread,
    uploads: Uploads,
}

impl JobFlags {
    /// With `always_submits` even a small query runs as a job, as it does if the flags say how.
    pub fn on_cluster(&self, memory: Option<u64>, always_submits: bool) -> Result<OnCluster> {
        if self.sorted || self.io == IoFlag::Hadoop {
            bail!(
                Usage,
                "--sorted and --io hadoop are for two tables of text; a query's tasks read and write HDFS themselves, and it can have ORDER BY"
            );
        }
        let says_how = self.strategy != StrategyFlag::Auto
            || self.reducers().is_some()
            || self.local
            || self.split_bytes().is_some();
        let (config, (launcher, stages, query, plans)) = (self.config()?, Default::default());
        let (flags, is_insisted_on) = (RefCell::new(self.clone()), always_submits || says_how);
        let jobs = Jobs {
            flags,
            config: config.clone(),
            memory,
            is_insisted_on,
            launcher,
            stages,
            query,
            plans: Rc::clone(&plans),
        };
        let cluster: Rc<dyn Cluster> = match self.in_process {
            true => {
                Rc::new(InProcess::new(jobs.limits(&[])?, memory.unwrap_or_else(|| machine::memory() / 2)))
            }
            false => Rc::new(jobs),
        };
        Ok(OnCluster { cluster, config, codec: self.compress, plans })
    }
}

impl Jobs {
    fn launcher(&self) -> Result<&Launcher> {
        self.launcher
            .get_or_init(|| Launcher::new(&self.flags.borrow(), self.config.clone()))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn sizing<'a>(&'a self, flags: &'a JobFlags) -> Sizing<'a> {
        let containers = Containers { flags, config: &self.config };
        Sizing { containers, memory: self.memory, may_use_master: containers.may_use_master() }
    }

    fn note(&self, stage: &Stage, size: &JobSize) {
        let plan = json!({"stage": stage.number, "steps": stage.steps, "plan_bytes": stage.program.len(), "job": size.shape});
        self.plans.borrow_mut().push(plan);
    }
}

impl Cluster for Jobs {
    fn is_insisted_on(&self) -> bool {
        self.is_insisted_on
    }

    fn reaches(&self, folder: &Location) -> bool {
        !needs_upload(folder, self.config.is_local_mode())
    }

    fn set(&self, name: &str, value: &str) {
        let flags = &mut *self.flags.borrow_mut();
        if QUEUE_SETTINGS.contains(&name) {
            flags.queue = Some(value.into());
        } else if NAME_SETTINGS.contains(&name) {
            flags.name = Some(value.into());
        }
    }

    fn begin(&self, place: Option<Location>) {
        self.query.replace(Query { place, ..Query::default() });
    }

    fn limits(&self, files: &[&DataFile]) -> Result<Limits> {
        let flags = self.flags.borrow();
        let spread = Spread::of(files, flags.network, flags.split_bytes())?;
        self.query.borrow_mut().spread = spread;
        let held = match flags.strategy {
            StrategyFlag::Auto => Some(self.sizing(&flags).most_held()),
            StrategyFlag::Map => Some(u64::MAX),
            StrategyFlag::Reduce => None,
        };
        Ok(Limits { spread, held, reducers: flags.reducers().map(|reducers| reducers as usize) })
    }

    fn next_stage(&self) -> usize {
        self.stages.replace(self.stages.get() + 1) + 1
    }

    fn scratch(&self) -> Result<Location> {
        let Query { place, scratch, .. } = &mut *self.query.borrow_mut();
        let made = match (scratch.take(), place) {
            (Some(made), _) => made,
            (None, Some(place)) => private_folder_in(place)?,
            (None, None) if self.config.is_local_mode() => private_folder()?,
            (None, None) => private_folder_in(&self.launcher()?.home()?)?,
        };
        Ok(scratch.insert(made).0.clone())
    }

    fn run(&self, stage: &Stage, parent: &Location) -> Result<Finished> {
        let (scratch, launcher, flags) = (self.scratch()?, self.launcher()?, self.flags.borrow());
        let (mut sizing, mut cuts_quoted_text) = (self.sizing(&flags), true);
        for number in 1.. {
            let (name, mut log) = (format!("stage-{}-{number}", stage.number), ClientLog::default());
            let Query { uploads, spread, .. } = &mut *self.query.borrow_mut();
            let attempt = Attempt::new(
                stage,
                &sizing,
                *spread,
                cuts_quoted_text,
                uploads,
                launcher,
                scratch.join(&format!("{name}-plan")),
            )?;
            self.note(stage, &attempt.size);
            let (in_master, has_cut_quotes) = (attempt.size.shape.in_master, attempt.has_cut_quoted_text);
            // An error that names no file, such as a division by zero, would only come again.
            let is_of_a_file = |message: &str| {
                stage.streamed.iter().any(|input| message.contains(input.file.location.name()))
            };
            match attempt
                .run(&flags, parent.join(&name), &mut log)
                .map_err(|error| uploads.in_users_names(error))
            {
                Err(Error { kind: Kind::Job | Kind::Storage, message, .. })
                    if in_master
                        && log.progress.is_some()
                        && flags.property(IN_MASTER).is_none()
                        && launcher.home()?.status().is_ok() =>
                {
                    log::warn!("{message}; trying this stage again with tasks that Hadoop can retry");
                    sizing.may_use_master = false;
                }
                Err(Error { kind: Kind::Data, message, .. }) if has_cut_quotes && is_of_a_file(&message) => {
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

    fn describe(&self, stage: &Stage) -> Result<()> {
        let size = (stage.mappers > 0).then(|| self.sizing(&self.flags.borrow()).of(stage, stage.mappers));
        size.iter().for_each(|size| self.note(stage, size));
        let tasks = size.map_or("on this machine".into(), |size| size.to_string());
        writeln!(
            std::io::stdout(),
            "Stage {}, {tasks}: {}\n  {}",
            stage.number,
            stage.summary,
            stage.steps.join("\n  ")
        )
        .context(Kind::Output, STANDARD_OUTPUT)
    }

    fn end(&self) {
        self.query.take();
    }
}
