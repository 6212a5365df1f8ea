//! A query as a chain of stages. Nothing here knows of Hadoop: a [`Cluster`] runs each [`Stage`] as a job of mappers.
//!
//! Where rows must meet that are in different tasks, each task writes one file, partitioned for the next stage. A job
//! has ended, and each task's file is committed once, before any is read. So any attempt of a task can stand in for
//! another.
//!
//! Each module imports only those above it.

mod stage;

mod cuts;
mod output;
mod ranges;

mod exchange;

mod program;

mod routing;

mod task;

mod fragment;
mod in_process;

mod skew;
mod stager;

mod placement;

pub use in_process::InProcess;
pub use output::{LastStage, PartFiles};
pub use stage::{Cluster, Finished, Input, Limits, Report, Role, Running, Sizes, Stage};
pub use stager::{LITTLE, Last, Stager};
pub use task::Task;
