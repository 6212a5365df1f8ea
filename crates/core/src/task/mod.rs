//! The three Streaming tasks, and their contract with Hadoop.

mod briefing;
mod environment;
pub mod inputs;
pub mod map_join;
pub mod mapper;
pub mod reducer;
pub mod report;
mod setup;

use std::process::ExitCode;

pub use briefing::{Briefing, Root, Shipped, TaskFlags, from_word, to_word};
pub use environment::Environment;

use crate::account::Account;
use crate::error::{Error, Result};
use crate::join::{Outlet, Sink};
use crate::{exit, files};

/// Runs a task on standard output, with its progress, counters and exit code.
pub fn main(
    program: &'static str,
    task: impl FnOnce(&Environment, &dyn Sink) -> Result<Account>,
) -> ExitCode {
    exit::start_logging(program, log::LevelFilter::Info);
    let environment = Environment::of_process();
    let run = || task(&environment, &Outlet::new(files::STANDARD_OUTPUT, files::stdout()?));
    if !environment.is_hadoop() {
        return exit::code(run().map(drop));
    }
    report::keep_alive(&environment);
    let result = run().map(|account| report::account(&environment, &account));
    exit::code(result.map_err(Error::unforgiven).map_err(|Error { kind, message }| Error {
        kind,
        message: format!("{message}{}{})", report::EXIT_CODE, kind as u8),
    }))
}
