//! `mrjoin submit`: inspect, plan, stage, launch, verify, commit.

mod client_log;
mod deal;
mod direct;
mod executable;
mod flags;
mod job;
mod job_plan;
mod join;
mod launch;
mod pace;
mod planner;
mod properties;
mod retry;
mod shape;
mod shell;
#[cfg(feature = "sql")]
mod stages;
mod step;
mod survey;
mod tables;
mod task_list;

pub use direct::DirectFlags;
pub use flags::{JobFlags, SubmitFlags};
#[cfg(feature = "sql")]
pub use stages::StageFlags;
