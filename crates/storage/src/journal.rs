//! The renames that put one table's new files in place. Each can be done again, and undone.

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::Location;
use mrjoin_core::parallel;
use serde::{Deserialize, Serialize};

use crate::commit::rename;

#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// The same in those of all tables of one statement.
    pub id: String,
    /// The lock of the table whose journal decides for all.
    pub first: String,
    /// Those of the others, if this is that table's.
    pub others: Vec<String>,
    pub steps: Vec<Step>,
    /// What the catalog is to learn once the files are in place.
    pub notes: Vec<serde_json::Value>,
}

/// A path without a scheme is inside the lock.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub target: String,
    /// What takes the target's place, if anything does.
    pub new: Option<String>,
    /// Where the target goes meanwhile, if it is there.
    pub old: String,
    /// Whether that is deleted, and not moved to the trash.
    pub purges: bool,
}

pub type Locate<'a> = dyn Fn(&str) -> Result<Location> + Sync + 'a;

/// A step, with its paths found.
pub struct Renames {
    target: Location,
    new: Option<Location>,
    old: Location,
    purges: bool,
}

impl Journal {
    pub fn renames(&self, lock: &Location, locate: &Locate) -> Result<Vec<Renames>> {
        let find = |path: &str| if path.contains(':') { locate(path) } else { Ok(lock.join(path)) };
        let renames = |step: &Step| {
            let new = step.new.as_deref().map(find).transpose()?;
            Ok(Renames { target: locate(&step.target)?, new, old: find(&step.old)?, purges: step.purges })
        };
        self.steps.iter().map(renames).collect()
    }
}

fn exists(location: &Location) -> Result<bool> {
    Ok(location.status()?.is_some())
}

pub fn for_all(all: &[Renames], work: impl Fn(&Renames) -> Result<()> + Sync) -> Result<()> {
    let threads = all.iter().map(|renames| renames.target.calls_at_a_time()).max();
    parallel::try_for_each(threads.unwrap_or(1), all.iter(), work)
}

impl Renames {
    pub fn carry_out(&self) -> Result<()> {
        if self.new.as_ref().map(exists).transpose()? == Some(false) {
            return Ok(());
        }
        match exists(&self.target)? {
            true if !exists(&self.old)? => rename(&self.target, &self.old)?,
            false if self.new.is_some() => self.target.parent().make_folders()?,
            _ => {}
        }
        self.new.as_ref().map_or(Ok(()), |new| rename(new, &self.target))
    }

    pub fn undo(&self) -> Result<()> {
        if let Some(new) = &self.new
            && !exists(new)?
        {
            rename(&self.target, new)?;
        }
        if exists(&self.old)? { rename(&self.old, &self.target) } else { Ok(()) }
    }

    pub fn discard_old(&self) -> Result<()> {
        let Renames { old, target, .. } = self;
        match exists(old)? {
            false => Ok(()),
            true if self.purges => old.delete(),
            true => old.fs.discard(&old.path, &target.path).context(Kind::Output, old),
        }
    }
}
