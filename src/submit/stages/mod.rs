//! A query's stages as Streaming jobs, whose mappers are `mrjoin` itself.

mod background;
mod mailbox;
mod sizing;

mod task;

mod shared;

mod work;

use std::cell::{Cell, OnceCell, RefCell};
use std::io::Write;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::{DataFile, Location, STANDARD_OUTPUT};
use mrjoin_core::machine;
use mrjoin_core::parallel::lock;
use mrjoin_core::text::count;
use mrjoin_stages::{Cluster, InProcess, Limits, Running, Stage};
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::{Config, Spread, private_folder, private_folder_in};
use serde_json::Value;

use self::background::{Background, poll};
use self::shared::SharedJob;
use self::sizing::Sizing;
pub use self::task::StageFlags;
use self::work::{Work, plan_of};
use super::flags::{IoFlag, JobFlags, StrategyFlag};
use super::launch::{Launcher, needs_upload};
use super::shape::Containers;
use crate::query::OnCluster;

/// Each has a JVM on this machine. Hive's `hive.exec.parallel` allows as many.
const MOST_JOBS_AT_A_TIME: usize = 8;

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
    most_at_a_time: Cell<usize>,
    shared: RefCell<Option<SharedJob>>,
    /// The thread of each stage that has a job of its own holds a copy.
    running: Arc<()>,
    plans: Arc<Mutex<Vec<Value>>>,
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
        let (config, (launcher, stages, shared, running, plans)) = (self.config()?, Default::default());
        let (flags, is_insisted_on) = (RefCell::new(self.clone()), always_submits || says_how);
        let jobs = Jobs {
            flags,
            config: config.clone(),
            memory,
            is_insisted_on,
            launcher,
            stages,
            most_at_a_time: Cell::new(MOST_JOBS_AT_A_TIME),
            shared,
            running,
            plans: Arc::clone(&plans),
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
        Sizing { containers: Containers { flags, config: &self.config }, memory: self.memory }
    }

    fn jobs_running(&self) -> usize {
        Arc::strong_count(&self.running) - 1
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
        } else if name == "hive.exec.parallel" {
            self.most_at_a_time.set(if value.eq_ignore_ascii_case("false") {
                1
            } else {
                MOST_JOBS_AT_A_TIME
            });
        }
    }

    fn limits(&self, files: &[&DataFile]) -> Result<Limits> {
        let flags = self.flags.borrow();
        let spread = Spread::of(files, flags.network, flags.split_bytes())?;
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

    fn scratch(&self, place: Option<&Location>) -> Result<(Location, Cleanup)> {
        match place {
            Some(place) => private_folder_in(place),
            None if self.config.is_local_mode() => private_folder(),
            None => private_folder_in(&self.launcher()?.home()?),
        }
    }

    /// The shared job never runs beside another. A queue may allow only one master, and it would idle while we waited
    /// for the other.
    fn start(&self, stage: Stage, scratch: &Location, parent: &Location) -> Result<Box<dyn Running>> {
        let (launcher, flags) = (self.launcher()?, self.flags.borrow().clone());
        poll(|| Ok((self.jobs_running() < self.most_at_a_time.get()).then_some(())))?;
        let is_shared = self.jobs_running() == 0 && self.sizing(&flags).fits_the_shared_job(&stage);
        let (scratch, parent, plans) = (scratch.clone(), parent.clone(), self.plans.clone());
        let work = Work { stage, flags, memory: self.memory, scratch, parent, plans };
        if is_shared {
            return Ok(Box::new(work.run(launcher, Some(&mut self.shared.borrow_mut()))?));
        }
        self.shared.take();
        let running = self.running.clone();
        Ok(Box::new(Background::start(launcher, move |launcher| {
            let _running = running;
            work.run(launcher, None)
        })))
    }

    fn describe(&self, stage: &Stage) -> Result<()> {
        let flags = self.flags.borrow();
        let sizing = self.sizing(&flags);
        let tasks = if stage.mappers == 0 {
            "on this machine".into()
        } else if sizing.fits_the_shared_job(stage) {
            lock(&self.plans).push(plan_of(stage, &sizing.of_the_shared_job(stage)));
            format!("{}, fit for the shared job", count(stage.mappers as usize, "task"))
        } else {
            let size = sizing.of_its_own_job(stage, stage.mappers);
            lock(&self.plans).push(plan_of(stage, &size));
            size.to_string()
        };
        writeln!(
            std::io::stdout(),
            "Stage {}, {tasks}: {}\n  {}",
            stage.number,
            stage.summary,
            stage.steps.join("\n  ")
        )
        .context(Kind::Output, STANDARD_OUTPUT)
    }
}
