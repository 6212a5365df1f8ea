//! `reduce-join-reducer`: pairs the rows of each bucket.

use std::io::{BufReader, Read};

use super::{Environment, setup};
use crate::account::Account;
use crate::error::Result;
use crate::files;
use crate::join::{Budget, Sink};
use crate::shuffle::Receiver;
use crate::spec::parse_size;

/// Pairs the sorted rows that reduce-join-mapper tagged
///
/// The join's flags reach it from the mappers.
#[derive(Debug, Default, clap::Parser)]
#[command(name = "reduce-join-reducer", version)]
#[command(
    after_help = "Example:\n  reduce-join-mapper --right b.txt a.txt b.txt | sort | reduce-join-reducer"
)]
pub struct Flags {
    /// Budget for held rows, beyond which they spill to disk [default: the mappers' --memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
}

impl Flags {
    pub fn run(self, job: &Environment, sink: &dyn Sink) -> Result<Account> {
        self.run_on(files::stdin()?, job, sink)
    }

    pub fn run_on(self, input: impl Read, job: &Environment, sink: &dyn Sink) -> Result<Account> {
        setup::check_job(job)?;
        let receiver =
            Receiver::open(setup::check_shuffle(job)?, BufReader::with_capacity(128 << 10, input))?;
        setup::check_output(job, "reduce", &receiver.plan.layout)?;
        let bytes =
            self.memory.or(receiver.shuffle_plan().spec.memory).unwrap_or_else(|| job.default_memory());
        receiver.join(Budget { bytes, may_spill: true }, sink)
    }
}
