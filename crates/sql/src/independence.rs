//! Whether an INSERT may begin while the jobs of earlier ones still run.
//!
//! It must neither read nor write where they write. It may write what they read, since it takes effect after them.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use mrjoin_core::error::Result;
use mrjoin_core::files::Location;
use mrjoin_syntax::ast::{self, Insert};

use crate::session::Session;
use crate::target::Target;

impl Session<'_> {
    /// Whatever is in doubt waits, and an error is the statement's own to report.
    pub(crate) fn is_independent(
        &mut self,
        insert: &Insert,
        wanted_values: &BTreeSet<String>,
        earlier: &[&Target],
    ) -> bool {
        let Ok(Some(used)) = self.folders_used_by(insert, wanted_values) else { return false };
        // On this machine a link may lead from any folder into another.
        let is_apart =
            |written: Vec<Location>| !written.iter().any(Location::is_local) && !overlap(&written, &used);
        earlier.iter().all(|target| target.folders(&self.catalog).is_ok_and(is_apart))
    }

    fn folders_used_by(
        &mut self,
        insert: &Insert,
        wanted_values: &BTreeSet<String>,
    ) -> Result<Option<Vec<Location>>> {
        self.begin_statement()?;
        let mut used = match &insert.target {
            ast::Target::Table { name, partition, .. } => {
                self.target(name, partition, insert.overwrites)?.folders(&self.catalog)?
            }
            ast::Target::Directory { is_local: true, .. } => Vec::new(),
            ast::Target::Directory { path, .. } => vec![self.catalog.places.locate(path)?],
        };
        for table in self.bind(&insert.query, wanted_values)?.program.tables {
            let Some(folders) = table.folders()? else { return Ok(None) };
            used.extend(folders);
        }
        Ok(Some(used))
    }
}

/// One NameNode has many names, so only paths are compared.
fn overlap(some: &[Location], others: &[Location]) -> bool {
    let any_holds = |outer: &[Location], inner: &[Location]| {
        let outer: HashSet<_> = outer.iter().map(|folder| Path::new(&folder.path)).collect();
        inner.iter().any(|folder| Path::new(&folder.path).ancestors().any(|above| outer.contains(above)))
    };
    any_holds(some, others) || any_holds(others, some)
}
