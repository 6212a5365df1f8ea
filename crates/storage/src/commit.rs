//! Outputs appear whole or not at all: each is written under a hidden name beside its place, then renamed.

use mrjoin_core::error::{Context, Kind, Result, bail};
use mrjoin_core::files::{Access, DataFile, FileType, Location, refuse_inputs};
use mrjoin_core::rows::Finish;

use crate::interrupt::{Cleanup, shielded};
use crate::marker::{self, Contents};
use crate::owner::{OLD, owned_name, remover, sweep, unowned_name};

/// The target with links resolved, since `>` writes through them, and a new hidden name beside it.
fn beside(target: &Location) -> (Location, Location) {
    let target = target.at(target.fs.canonical(&target.path));
    let staging = target.parent().join(&owned_name());
    (target, staging)
}

pub(crate) fn copy_attributes(old: &Location, new: &Location, access: Access) -> Result<()> {
    let place = format_args!("{old}: a new output cannot be given the old one's attributes");
    old.fs.copy_attributes(&old.path, &new.path, access).context(Kind::Output, place)
}

pub(crate) fn rename(from: &Location, to: &Location) -> Result<()> {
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
        sweep(&target.parent());
        let create = || {
            if !target.is_local() {
                staging.parent().make_folders()?;
            }
            staging
                .fs
                .create(&staging.path, if exists { Access::OwnerOnly } else { Access::Usual })
                .context(Kind::Output, &target)
        };
        let (writer, cleanup) = Cleanup::after(create, remover(&staging))?;
        if exists {
            // As with `>`, the file must be writable, and it keeps its permissions.
            if target.is_local() {
                std::fs::File::options().write(true).open(&target.path).context(Kind::Output, &target)?;
            }
            // `hadoop fs` makes its file later. Any other shows now whether it can take the attributes.
            if staging.status()?.is_some() {
                copy_attributes(&target, &staging, Access::OwnerOnly)?;
            }
        }
        Ok((StagedFile { target, staging: Some((staging, cleanup)) }, writer))
    }

    pub fn commit(self) -> Result<()> {
        let Some((staging, _)) = &self.staging else { return Ok(()) };
        if self.target.status()?.is_some() {
            copy_attributes(&self.target, staging, Access::Usual)?;
        }
        shielded(|| rename(staging, &self.target))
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

    /// A place for what the commands of a dry run stage, which outlive us.
    pub fn lasting_scratch(&self) -> Location {
        self.target.parent().join(&unowned_name())
    }

    /// Makes the scratch folder, which only we can enter. What is made in it inherits as it would in the target.
    pub fn begin(&mut self) -> Result<()> {
        let Self { target, scratch, .. } = &*self;
        let exists = self.target_exists()?;
        if exists {
            refuse_top_of_zone(target)?;
        }
        sweep(&target.parent());
        let make = || scratch.fs.make_folders(&scratch.path, Access::OwnerOnly).context(Kind::Output, target);
        let cleanup = Cleanup::after(make, remover(scratch))?.1;
        if exists {
            copy_attributes(target, scratch, Access::OwnerOnly)?;
        }
        self.cleanup = Some(cleanup);
        Ok(())
    }

    /// The folder that will become the output. It does not exist yet, since Hadoop insists on making it.
    pub fn content(&self) -> Location {
        self.scratch.join(&format!("attempt-{}", self.attempt))
    }

    /// Empties the scratch folder for another attempt. Its content has a new name,
    /// which no dying job writes to.
    pub fn start_over(&mut self) -> Result<()> {
        self.attempt += 1;
        for (name, _) in self.scratch.list()? {
            self.scratch.join(&name).delete()?;
        }
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        let (content, old) = (self.content(), self.scratch.at(format!("{}{OLD}", self.scratch.path)));
        marker::write(&content)?;
        shielded(|| {
            // A rival's output may appear at any moment. Renames never merge folders,
            // so one of the two fails.
            if !self.target_exists()? {
                return rename(&content, &self.target);
            }
            pass_attributes_on(&self.target, &content)?;
            rename(&self.target, &old)?;
            if let Err(error) = rename(&content, &self.target) {
                return Err(match rename(&old, &self.target) {
                    Ok(()) => error,
                    Err(_) => error.at(format_args!("the old output is now {old}")),
                });
            }
            if let Err(error) = old.fs.discard(&old.path, &self.target.path) {
                log::warn!("could not remove the old output, now {old}: {error}");
            }
            Ok(())
        })
    }

    fn target_exists(&self) -> Result<bool> {
        exists_to_replace(&self.target, self.overwrite)
    }
}

/// The old files may be closed to more users than their folder is.
pub(crate) fn pass_attributes_on(old: &Location, new: &Location) -> Result<()> {
    let files = |folder: &Location| -> Result<Vec<Location>> {
        let entries = folder.list()?.into_iter();
        let data = entries
            .filter(|(name, status)| status.file_type == FileType::Regular && !name.starts_with(['_', '.']));
        Ok(data.map(|(name, _)| folder.join(&name)).collect())
    };
    if let Some(model) = files(old)?.first() {
        files(new)?.iter().try_for_each(|file| copy_attributes(model, file, Access::Usual))?;
    }
    copy_attributes(old, new, Access::Usual)
}

/// Whether there is a folder in an output's place. It fails if there is something that may not be replaced.
pub fn exists_to_replace(target: &Location, overwrite: bool) -> Result<bool> {
    const ADVICE: &str = "use --overwrite to replace it";
    match target.status()?.map(|status| status.file_type) {
        None => Ok(false),
        Some(_) if target.path == "/" => bail!(Output, "the output cannot be the root folder"),
        Some(FileType::Folder) if overwrite => Ok(true),
        Some(FileType::Folder) => match marker::judge(target)? {
            Contents::Ours => Ok(true),
            Contents::Foreign => bail!(Output, "{target} exists and mrjoin did not write it; {ADVICE}"),
            Contents::Mixed(name) => {
                bail!(Output, "{target} holds {name}, which is not as mrjoin wrote it; move it, or {ADVICE}")
            }
        },
        Some(_) => bail!(Output, "{target} is a file, and the output is a folder"),
    }
}

/// A folder that replaced the top of an encryption zone would lie outside it, in plain text.
pub(crate) fn refuse_top_of_zone(target: &Location) -> Result<()> {
    if target.fs.zone(&target.path).context(Kind::Output, target)?.as_ref() == Some(&target.path) {
        bail!(
            Output,
            "{target} is the top of an encryption zone, and cannot be replaced; name a folder in it"
        );
    }
    Ok(())
}

/// A rename cannot leave its file system or its encryption zone, so the files may have to be copied.
pub(crate) fn move_folder(from: &Location, to: &Location) -> Result<()> {
    if from.fs.prefix() == to.fs.prefix() && rename(from, to).is_ok() {
        return Ok(());
    }
    to.make_folders()?;
    from.list()?.iter().try_for_each(|(name, _)| to.join(name).write(from.join(name).open(0, u64::MAX)?))
}
