//! `mrjoin submit`: inspect, plan, stage, launch, verify, commit.

mod client_log;
mod command;
mod deal;
mod direct;
mod executable;
mod flags;
mod job_plan;
mod launch;
mod pace;
mod planner;
mod properties;
mod shape;
mod shell;
#[cfg(feature = "sql")]
mod stages;
mod staging;
mod step;
mod submission;
mod survey;
mod task_list;

pub use direct::DirectFlags;
pub use flags::{JobFlags, SubmitFlags};
#[cfg(feature = "sql")]
pub use stages::StageFlags;
