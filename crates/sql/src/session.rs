//! What lasts from one statement of a script to the next.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use mrjoin_core::error::Result;
use mrjoin_core::files::{Location, local};
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::{private_folder, private_folder_in};
use mrjoin_values::Dialect;
use mrjoin_warehouse::{Catalog, Key};

use crate::front::{Front, Options};

pub struct Session<'a> {
    pub(crate) catalog: Catalog,
    pub(crate) options: Options,
    pub(crate) front: &'a mut dyn Front,
    /// That of the statement at hand.
    pub(crate) dialect: Dialect,
    /// Under `run` and `submit` the files of these tables are still there.
    pub(crate) dropped: HashSet<Key>,
    /// The folders that statements so far write, or would.
    pub(crate) written: Vec<Location>,
    /// That of the temporary tables, and how many there have been.
    temporary_folder: Option<(Location, Cleanup)>,
    temporary_tables: usize,
}

/// How far a statement is carried out.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Its names, types and targets.
    Check,
    /// Its plan is printed too.
    Explain,
    /// It runs, but its plan is printed in place of its rows.
    Analyse,
    Run,
}

impl<'a> Session<'a> {
    pub fn new(catalog: Catalog, options: Options, front: &'a mut dyn Front) -> Session<'a> {
        let (dialect, dropped, written, temporary_folder) = Default::default();
        Session { catalog, options, front, dialect, dropped, written, temporary_folder, temporary_tables: 0 }
    }

    pub(crate) fn begin_statement(&mut self) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
        self.catalog.begin_statement();
        self.dialect = Dialect { now, ..self.catalog.settings.dialect()? };
        Ok(())
    }

    /// Tasks can reach it, if there may be any.
    pub(crate) fn place_for_a_temporary_table(&mut self) -> Result<Location> {
        self.temporary_tables += 1;
        let name = format!("table-{}", self.temporary_tables);
        if self.catalog.is_rehearsal {
            return Ok(local("/nonexistent").join(&name));
        } else if self.temporary_folder.is_none() {
            let root = self.catalog.places.locate("/")?;
            self.temporary_folder = Some(
                match root.fs.home_folder().filter(|_| self.options.cluster.is_some() && !root.is_local()) {
                    Some(home) => private_folder_in(&root.at(home))?,
                    None => private_folder()?,
                },
            );
        }
        Ok(self.temporary_folder.as_ref().expect("it was just made").0.join(&name))
    }
}
