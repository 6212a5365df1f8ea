//! A query as a chain of MapReduce jobs. Nothing here knows of Hadoop: a [`Cluster`] runs each [`Stage`].
//!
//! The client goes up the plan. Where rows must meet that one job cannot bring together, it runs what it has as
//! a stage, and goes on from the sizes that the stage reported.

mod partial;
mod travel;

mod program;
mod report;
mod stage;

mod exchange;
mod store;
mod task;

mod stager;

mod joins;
mod placement;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location};
use mrjoin_storage::Spread;

pub use program::{Input, Role};
pub use report::{Report, Written};
pub use stage::Stage;
pub(crate) use stager::{Last, Stager};
pub use task::{Parts, Task};

use crate::Target;

pub trait Cluster {
    /// A statement is next that writes `target`, if it says where to write.
    fn begin(&self, target: Option<&Target>);
    /// For a query that reads these files.
    fn limits(&self, files: &[&DataFile]) -> Result<Limits>;
    /// The number of a new stage.
    fn next_stage(&self) -> usize;
    /// A private folder for a stage that the client runs.
    fn folder(&self, stage: usize) -> Result<Location>;
    /// Runs a stage as a job.
    fn run(&self, stage: &Stage) -> Result<Finished>;
    /// Says what a stage would be, in place of running it.
    fn describe(&self, stage: &Stage) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub spread: Spread,
    /// What the tables that a task holds may take. `None` turns map-side joins off.
    pub held: Option<u64>,
    pub reducers: Option<usize>,
}

pub struct Finished {
    pub folder: Location,
    pub mappers: usize,
    /// One from each task that wrote there, in their order.
    pub reports: Vec<Report>,
}
