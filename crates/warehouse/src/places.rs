//! From paths to locations, for all threads and for all that a script does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mrjoin_core::error::Result;
use mrjoin_core::files::{FileType, Location, STANDARD_INPUT, stdin};
use mrjoin_core::parallel::lock;
use mrjoin_storage::interrupt::Cleanup;
use mrjoin_storage::{Mounts, private_folder};

#[derive(Clone)]
pub struct Places {
    mounts: Arc<Mutex<Mounts>>,
    /// Of what can be read only once, by its path.
    copies: Arc<Mutex<HashMap<String, (Location, Cleanup)>>>,
}

impl Places {
    pub fn new(mounts: Mounts) -> Places {
        Places { mounts: Arc::new(Mutex::new(mounts)), copies: Arc::default() }
    }

    pub fn locate(&self, path: &str) -> Result<Location> {
        lock(&self.mounts).locate(path)
    }

    /// A path without a scheme is then on this machine, whatever the command.
    pub fn locate_here(&self, path: &str) -> Result<Location> {
        lock(&self.mounts).locate_here(path)
    }

    /// A query looks at a table several times, so a pipe is copied.
    pub fn rereadable(&self, path: Location) -> Result<Location> {
        let is_stdin = path.is_local() && ["-", STANDARD_INPUT].contains(&path.path.as_str());
        if let Some((copy, _)) = lock(&self.copies).get(&path.path).filter(|_| path.is_local()) {
            return Ok(copy.clone());
        } else if !is_stdin && path.status()?.is_none_or(|status| status.file_type != FileType::Stream) {
            return Ok(path);
        }
        let (folder, cleanup) = private_folder()?;
        let copy = folder.join(if is_stdin { STANDARD_INPUT } else { path.name() });
        copy.write(if is_stdin { stdin()? } else { path.open(0, u64::MAX)? })?;
        lock(&self.copies).insert(path.path, (copy.clone(), cleanup));
        Ok(copy)
    }
}
