//! The `mrjoin` executable: finds and inspects the tables, joins them here or on Hadoop, and reports.

mod cli;
mod explain;
mod inspect;
mod outcome;
mod progress;
mod report;
mod run;
mod sample;
mod stream;
mod submit;
mod tables;

pub use cli::Cli;
