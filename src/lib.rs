//! The `mrjoin` executable: finds and inspects the tables, joins them here or on Hadoop, and reports.

mod allocator;
mod bind;
mod cli;
mod common;
mod destination;
mod explain;
mod outcome;
mod progress;
mod query;
mod report;
mod run;
mod sample;
#[cfg(feature = "sql")]
mod shell_command;
mod stream;
mod submit;
mod tables;
mod terminal;

pub use allocator::HugePages;
pub use cli::Cli;
