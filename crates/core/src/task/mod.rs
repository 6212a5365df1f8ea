//! The three Streaming tasks, and their contract with Hadoop.

mod environment;
pub mod inputs;
pub mod map_join;
pub mod mapper;
pub mod reducer;
pub mod report;
mod setup;
mod task_plan;

use std::process::ExitCode;

pub use environment::Environment;
pub use task_plan::{Root, Shipped, TaskFlags, TaskPlan, from_word, to_word};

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
    exit::code(result.map_err(Error::unforgiven).map_err(|error| {
        let Error { kind, message, .. } = error.advised(crate::spec::advice);
        Error::new(kind, format!("{message}{}{})", report::EXIT_CODE, kind as u8))
    }))
}
