//! `mrjoin submit`: inspect, plan, stage, launch, verify, commit.

mod client_log;
mod command;
mod direct;
mod flags;
mod job_plan;
mod launch;
mod pace;
mod planner;
mod properties;
mod shell;
mod staging;
mod submission;
mod survey;

pub use direct::DirectFlags;
pub use flags::SubmitFlags;
