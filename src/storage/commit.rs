//! Outputs appear whole or not at all: each is written under a hidden name beside its place, then renamed.

use std::hash::{BuildHasher, RandomState};
use std::io;

use super::{DataFile, FileType, Location};
use crate::error::{Context, Kind, Result, bail};
use crate::interrupt::{Cleanup, shielded};
use crate::rows::Finish;

/// Marks a folder as ours to replace.
const MARKER: &str = "_mrjoin";

fn refuse_inputs<'a>(target: &Location, inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    let target_name = target.identity();
    let is_within = |name: String| {
        name.strip_prefix(target_name.trim_end_matches('/'))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    for input in inputs {
        if is_within(input.location.identity()) || is_within(input.root().identity()) {
            bail!(Output, "{target}: the output would replace the input {}", input.location);
        }
    }
    Ok(())
}

/// The target with links resolved, since `>` writes through them, and a new hidden name beside it.
fn beside(target: &Location) -> (Location, Location) {
    let target = target.at(target.fs.canonical(&target.path));
    let folder = target.parent();
    (target, folder.join(&format!(".mrjoin-{:016x}", RandomState::new().hash_one(std::process::id()))))
}

fn remover(staging: &Location) -> impl FnOnce() + Send + use<> {
    let staging = staging.clone();
    move || {
        if let Err(error) = staging.fs.delete(&staging.path) {
            log::warn!("could not remove {staging}: {error}");
        }
    }
}

fn rename(from: &Location, to: &Location) -> Result<()> {
    match from.fs.rename(&from.path, &to.path) {
        // HDFS may have done it and lost the reply.
        Err(_) if from.status()?.is_none() && to.status()?.is_some() && !from.is_local() => Ok(()),
        result => result.context(Kind::Output, format_args!("renaming {from} to {to}")),
    }
}

pub struct StagedFile {
    target: Location,
    /// `None` for a device or a pipe, which is written in place.
    staging: Option<(Location, Cleanup)>,
}

impl StagedFile {
    pub fn create<'a>(
        target: &Location,
        inputs: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<(StagedFile, Box<dyn Finish>)> {
        let exists = match target.status()?.map(|status| status.file_type) {
            Some(FileType::Stream) => {
                return Ok((StagedFile { target: target.clone(), staging: None }, target.create()?));
            }
            Some(FileType::Folder) => bail!(Output, "{target} is a folder"),
            file => file.is_some(),
        };
        refuse_inputs(target, inputs)?;
        let (target, staging) = beside(target);
        let create = || {
            if !target.is_local() {
                staging.parent().make_folders()?;
            }
            staging.fs.create(&staging.path).context(Kind::Output, &target)
        };
        let (writer, cleanup) = Cleanup::after(create, remover(&staging))?;
        if exists && target.is_local() {
            // As with `>`, the file must be writable, and it keeps its permissions.
            let old =
                std::fs::File::options().write(true).open(&target.path).and_then(|file| file.metadata());
            old.and_then(|old| std::fs::set_permissions(&staging.path, old.permissions()))
                .context(Kind::Output, &target)?;
        }
        Ok((StagedFile { target, staging: Some((staging, cleanup)) }, writer))
    }

    pub fn commit(self) -> Result<()> {
        self.staging.as_ref().map_or(Ok(()), |(staging, _)| shielded(|| rename(staging, &self.target)))
    }
}

pub struct StagedFolder {
    target: Location,
    overwrite: bool,
    /// Room for whatever else the work needs. It is removed in the end.
    pub scratch: Location,
    cleanup: Option<Cleanup>,
}

impl StagedFolder {
    /// Checks that the target may be replaced, and touches nothing.
    pub fn plan<'a>(
        target: &Location,
        overwrite: bool,
        inputs: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<StagedFolder> {
        refuse_inputs(target, inputs)?;
        let (target, scratch) = beside(target);
        let staged = StagedFolder { target, overwrite, scratch, cleanup: None };
        staged.target_exists().map(|_| staged)
    }

    /// Makes the scratch folder, with the marker in it.
    pub fn begin(&mut self) -> Result<Location> {
        let make = || self.scratch.fs.make_folders(&self.scratch.path).context(Kind::Output, &self.target);
        self.cleanup = Some(Cleanup::after(make, remover(&self.scratch))?.1);
        let marker = self.scratch.join(MARKER);
        marker.write(io::empty()).map(|()| marker)
    }

    /// The folder that will become the output. It does not exist yet, since Hadoop insists on making it.
    pub fn content(&self) -> Location {
        self.scratch.join("output")
    }

    /// Empties the scratch folder, for another try.
    pub fn clear(&self) -> Result<()> {
        let mut entries = self
            .scratch
            .list()?
            .into_iter()
            .filter(|(name, _)| name != MARKER)
            .map(|(name, _)| self.scratch.join(&name));
        entries.try_for_each(|entry| entry.fs.delete(&entry.path).context(Kind::Output, &entry))
    }

    pub fn commit(self) -> Result<()> {
        let (content, old) = (self.content(), self.scratch.at(format!("{}.old", self.scratch.path)));
        rename(&self.scratch.join(MARKER), &content.join(MARKER))?;
        if content.join("_SUCCESS").status()?.is_none() {
            content.join("_SUCCESS").write(io::empty())?;
        }
        shielded(|| {
            // A rival's output may appear at any moment. Renames never merge folders, so one of the two fails.
            if !self.target_exists()? {
                return rename(&content, &self.target);
            }
            rename(&self.target, &old)?;
            if let Err(error) = rename(&content, &self.target) {
                return Err(match rename(&old, &self.target) {
                    Ok(()) => error,
                    Err(_) => error.at(format_args!("the old output is now {old}")),
                });
            }
            if let Err(error) = old.fs.discard(&old.path) {
                log::warn!("could not remove the old output, now {old}: {error}");
            }
            Ok(())
        })
    }

    /// Fails if it does and may not be replaced.
    fn target_exists(&self) -> Result<bool> {
        let target = &self.target;
        let is_ours = || {
            Ok::<_, crate::error::Error>(target.join(MARKER).status()?.is_some() || target.list()?.is_empty())
        };
        match target.status()?.map(|status| status.file_type) {
            None => Ok(false),
            Some(_) if target.path == "/" => bail!(Output, "the output cannot be the root folder"),
            Some(FileType::Folder) if self.overwrite || is_ours()? => Ok(true),
            Some(FileType::Folder) => {
                bail!(Output, "{target} exists and mrjoin did not write it; use --overwrite to replace it")
            }
            Some(_) => bail!(Output, "{target} is a file, and the output is a folder"),
        }
    }
}
