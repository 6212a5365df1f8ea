//! When a job is run again. It first takes every shortcut that suits it, and gives up one that may have made it fail.
//!
//! Hadoop itself tries a task again that crashed. An error in the data or in the statement would only come again.

use mrjoin_core::error::{Error, Kind, Result};
use mrjoin_core::files::Location;
use mrjoin_storage::interrupt::shielded;

use super::client_log::ClientLog;

#[derive(Clone, Copy, PartialEq)]
pub enum Shortcut {
    /// A table is held whole, on the strength of an estimate.
    MapSide,
    DirectIo,
    /// There a task has only one attempt.
    InMaster,
    /// A value may hold a line break.
    #[cfg_attr(not(feature = "sql"), expect(dead_code))]
    CutQuotedText,
}

#[derive(Default)]
pub struct Attempt {
    given_up: Vec<Shortcut>,
    /// Those that the user did not ask for.
    taken: Vec<Shortcut>,
    pub log: ClientLog,
}

impl Attempt {
    /// From 1.
    pub fn number(&self) -> usize {
        self.given_up.len() + 1
    }

    pub fn may_take(&self, shortcut: Shortcut) -> bool {
        !self.given_up.contains(&shortcut)
    }

    pub fn note(&mut self, shortcut: Shortcut, is_taken: bool) {
        self.taken.extend(is_taken.then_some(shortcut));
    }

    fn may_have_failed_by(&self, shortcut: Shortcut, error: &Error) -> bool {
        match (shortcut, error.kind) {
            (Shortcut::MapSide, Kind::Memory)
            | (Shortcut::DirectIo | Shortcut::InMaster, Kind::Storage)
            | (Shortcut::CutQuotedText, Kind::Setup) => true,
            (Shortcut::InMaster, Kind::Job) => self.log.progress.is_some() && !self.log.knows_the_cause(),
            _ => false,
        }
    }
}

/// Nothing is tried again once `scratch`, where the job writes, is out of reach.
pub fn until_it_works<T>(scratch: &Location, mut run: impl FnMut(&mut Attempt) -> Result<T>) -> Result<T> {
    let mut attempt = Attempt::default();
    loop {
        let error = match run(&mut attempt) {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        let suspect =
            attempt.taken.iter().copied().find(|&shortcut| attempt.may_have_failed_by(shortcut, &error));
        let Some(suspect) = suspect.filter(|_| scratch.status().is_ok()) else { return Err(error) };
        // After a signal this never returns. Its cleaning up is then what made the job fail.
        shielded(|| ());
        match suspect {
            Shortcut::MapSide => log::warn!("the estimate was too low ({error}); trying again reduce-side"),
            Shortcut::DirectIo => log::warn!("direct I/O failed ({error}); trying again with Hadoop's"),
            Shortcut::InMaster => log::warn!("{error}; trying again with tasks that Hadoop can retry"),
            Shortcut::CutQuotedText => {
                log::warn!(
                    "{error}; a value may hold a line break, so trying again with each such file in one task"
                )
            }
        }
        attempt.given_up.push(suspect);
        attempt = Attempt { given_up: attempt.given_up, ..Attempt::default() };
    }
}
