//! Outputs appear whole or not at all: each is written under a hidden name beside its place, then renamed.

use std::hash::{BuildHasher, RandomState};
use std::io;

use super::{DataFile, FileType, Location, local};
use crate::error::{Context, Kind, Result, bail};
use crate::interrupt::{Cleanup, shielded};
use crate::rows::Finish;

/// Marks a folder as ours to replace.
const MARKER: &str = "_mrjoin";

fn refuse_inputs<'a>(target: &Location, inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    // Standard input may be redirected from the target.
    let is_stdin =
        |input: &DataFile| input.status.file_type == FileType::Stream && target.holds(&local("/dev/stdin"));
    let is_replaced =
        |input: &&DataFile| target.holds(&input.location) || target.holds(&input.root()) || is_stdin(input);
    match inputs.into_iter().find(is_replaced) {
        Some(input) => bail!(Output, "{target}: the output would replace the input {}", input.location),
        None => Ok(()),
    }
}

/// With `> folder/out`, a join of that folder would read its own rows, perhaps for ever.
pub fn refuse_redirected_input<'a>(inputs: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
    let stdout = local("/dev/stdout");
    match stdout.status() {
        Ok(Some(status)) if status.file_type == FileType::Regular => refuse_inputs(&stdout, inputs),
        _ => Ok(()),
    }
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

/// A folder that replaced the top of an encryption zone would lie outside it, in plain text.
fn refuse_zone_root(folder: &Location, unused_name: &str) -> Result<()> {
    let probe = folder.join(unused_name);
    let ((), _cleanup) = Cleanup::after(|| probe.write(io::empty()), remover(&probe))?;
    if probe.is_encrypted() {
        bail!(
            Output,
            "{folder} is the top of an encryption zone, and cannot be replaced; name a folder in it"
        );
    }
    Ok(())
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
        if exists {
            // As with `>`, the file must be writable, and it keeps its permissions.
            if target.is_local() {
                std::fs::File::options().write(true).open(&target.path).context(Kind::Output, &target)?;
            }
            target.fs.copy_permissions(&target.path, &staging.path).context(Kind::Output, &target)?;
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
    attempt: u32,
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
        let staged = StagedFolder { target, overwrite, scratch, attempt: 1, cleanup: None };
        staged.target_exists().map(|_| staged)
    }

    /// Makes the scratch folder. Returns whether it is in an encryption zone.
    pub fn begin(&mut self) -> Result<bool> {
        let Self { target, scratch, .. } = &*self;
        let make = || scratch.fs.make_folders(&scratch.path).context(Kind::Output, target);
        let cleanup = Cleanup::after(make, remover(scratch))?.1;
        let marker = scratch.join(MARKER);
        marker.write(io::empty())?;
        let is_encrypted = marker.is_encrypted();
        if self.target_exists()? {
            if !is_encrypted && !target.is_local() {
                refuse_zone_root(target, scratch.name())?;
            }
            // Whom the old output kept out, the new one must too, from its first byte.
            target.fs.copy_permissions(&target.path, &scratch.path).context(Kind::Output, target)?;
        }
        self.cleanup = Some(cleanup);
        Ok(is_encrypted)
    }

    /// The folder that will become the output. It does not exist yet, since Hadoop insists on making it.
    pub fn content(&self) -> Location {
        self.scratch.join(&format!("attempt-{}", self.attempt))
    }

    /// Empties the scratch folder for another attempt. Its content has a new name,
    /// which no dying job writes to.
    pub fn start_over(&mut self) -> Result<()> {
        self.attempt += 1;
        for (name, _) in self.scratch.list()?.into_iter().filter(|(name, _)| name != MARKER) {
            let entry = self.scratch.join(&name);
            entry.fs.delete(&entry.path).context(Kind::Output, &entry)?;
        }
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        let (content, old) = (self.content(), self.scratch.at(format!("{}.old", self.scratch.path)));
        rename(&self.scratch.join(MARKER), &content.join(MARKER))?;
        if content.join("_SUCCESS").status()?.is_none() {
            content.join("_SUCCESS").write(io::empty())?;
        }
        shielded(|| {
            // A rival's output may appear at any moment. Renames never merge folders,
            // so one of the two fails.
            if !self.target_exists()? {
                return rename(&content, &self.target);
            }
            content.fs.copy_permissions(&self.target.path, &content.path).context(Kind::Output, &content)?;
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
