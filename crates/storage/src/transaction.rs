//! A statement's changes to its tables' folders take effect all together, or not at all.
//!
//! The new files of each table are written in a hidden folder, and a journal of the renames that will put them in
//! place is added. One rename then makes that folder the table's lock. It fails if another run has the lock, so two
//! writers take turns. The statement has happened as soon as the first table's `pending` file is gone: from then on,
//! whoever finds a lock whose owner has died finishes its work.

use std::path::Path;
use std::time::{Duration, Instant};

use mrjoin_core::error::{Context, Error, Kind, Result, bail, error};
use mrjoin_core::files::{Access, COMMIT, Location};
use mrjoin_core::parallel;
use serde_json::Value;

use crate::commit::{copy_attributes, move_folder, pass_attributes_on, refuse_top_of_zone, rename};
use crate::interrupt::{Cleanup, shielded};
pub use crate::journal::Locate;
use crate::journal::{Journal, Renames, Step, for_all};
use crate::owner::{is_of_a_dead_run, owned_name, remover, sweep, unowned_name};

const PENDING: &str = "pending";
/// Only the old files are left to clear away.
const DONE: &str = "done";
/// A journal has its owner's name. With this one, any run may take it over.
const ORPHAN: &str = "orphan";
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(50);

/// How a run reaches what a journal names.
pub struct Means<'a> {
    pub locate: &'a Locate<'a>,
    /// Tells the catalog of a change. It may be told twice.
    pub tell: &'a dyn Fn(&Value) -> Result<()>,
}

/// One table's share of a statement.
pub struct Staging {
    pub root: Location,
    lock: Location,
    /// It has the lock's name while the statement commits.
    pub folder: Location,
    /// Each new folder or file, if there is one, with its place and whether the old one skips the trash.
    changes: Vec<(Option<Location>, Location, bool)>,
    pub notes: Vec<Value>,
    cleanups: Vec<Cleanup>,
}

fn canonical(location: &Location) -> Location {
    location.at(location.fs.canonical(&location.path))
}

/// The lock for a change of a whole folder, and that for one of things in it.
fn locks_of(root: &Location) -> [Location; 2] {
    [root.parent().join(&format!("{COMMIT}-{}", root.name())), root.join(COMMIT)]
}

impl Staging {
    /// With `is_inside` only things in the root can be changed, but its parent need not be writable.
    pub fn begin(root: &Location, is_inside: bool) -> Result<Staging> {
        let root = canonical(root);
        let lock = locks_of(&root)[usize::from(is_inside)].clone();
        let (folder, exists) = (lock.parent().join(&owned_name()), root.status()?.is_some());
        if exists && !is_inside {
            refuse_top_of_zone(&root)?;
        }
        sweep(&lock.parent());
        let make = || folder.fs.make_folders(&folder.path, Access::OwnerOnly).context(Kind::Output, &root);
        let cleanup = Cleanup::after(make, remover(&folder))?.1;
        // What is made in it then inherits as it would in the table.
        if exists {
            copy_attributes(&root, &folder, Access::OwnerOnly)?;
        }
        Ok(Staging { root, lock, folder, changes: Vec::new(), notes: Vec::new(), cleanups: vec![cleanup] })
    }

    /// `new` is a folder or file in the staging folder. Whatever is at `target` goes.
    pub fn put(&mut self, new: Location, target: &Location) {
        self.changes.push((Some(new), canonical(target), false));
    }

    /// Takes over the changes of another staging of the same root.
    pub fn absorb(&mut self, mut other: Staging) -> Result<()> {
        let inside = self.folder.join(&format!("also-{}", self.changes.len()));
        rename(&other.folder, &inside)?;
        for (new, target, purges) in std::mem::take(&mut other.changes) {
            let new = new.map(|new| inside.join(&new.path[other.folder.path.len() + 1..]));
            self.changes.push((new, target, purges));
        }
        // In this order a folder comes right before what is in it.
        let mut targets = Vec::from_iter(self.changes.iter().map(|(_, target, _)| target));
        targets.sort_by_key(|target| Path::new(&target.path));
        match targets.windows(2).find(|pair| pair[0].holds(pair[1])) {
            Some(pair) => bail!(Usage, "the statement writes {} twice", pair[1]),
            None => Ok(()),
        }
    }

    pub fn remove(&mut self, target: &Location, purges: bool) {
        self.changes.push((None, canonical(target), purges));
    }

    fn inherit_attributes(&self) -> Result<()> {
        let replaces = |(new, target, _): &(Option<Location>, Location, bool)| match (new, target.status()?) {
            (Some(new), Some(status)) if status.file_type == mrjoin_core::files::FileType::Folder => {
                pass_attributes_on(target, new)
            }
            _ => Ok(()),
        };
        parallel::try_for_each(self.root.calls_at_a_time(), self.changes.iter(), replaces)
    }

    fn steps(&mut self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for (number, (new, target, purges)) in std::mem::take(&mut self.changes).into_iter().enumerate() {
            let is_near = target.fs.prefix() == self.root.fs.prefix()
                && Path::new(&target.path).starts_with(&self.root.path);
            let (new, old) = match new {
                _ if is_near => (
                    new.map(|new| new.path[self.folder.path.len() + 1..].to_owned()),
                    format!("old-{number}"),
                ),
                None => (None, target.parent().join(&unowned_name()).uri()),
                Some(new) => {
                    (Some(self.bring_near(&new, &target)?.uri()), target.parent().join(&unowned_name()).uri())
                }
            };
            steps.push(Step { target: target.uri(), new, old, purges });
        }
        Ok(steps)
    }

    /// A partition may lie anywhere, and a rename cannot leave its file system.
    fn bring_near(&mut self, new: &Location, target: &Location) -> Result<Location> {
        let near = target.parent().join(&unowned_name());
        let (lock, remove) = (self.lock.clone(), remover(&near));
        let unless_journalled = move || {
            if matches!(lock.status(), Ok(None)) {
                remove();
            }
        };
        self.cleanups.push(Cleanup::after(|| target.parent().make_folders(), unless_journalled)?.1);
        match new.status()?.map(|status| status.file_type) {
            Some(mrjoin_core::files::FileType::Folder) => move_folder(new, &near)?,
            _ => near.write(new.open(0, u64::MAX)?)?,
        }
        Ok(near)
    }
}

/// `check` runs when all the tables are locked, and can still call the statement off. A signal waits for the end.
pub fn commit(mut stagings: Vec<Staging>, means: &Means, check: &dyn Fn() -> Result<()>) -> Result<()> {
    let locks: Vec<_> = stagings.iter().map(|staging| staging.lock.uri()).collect();
    let (id, mut journals) = (owned_name(), Vec::new());
    for (index, staging) in stagings.iter_mut().enumerate() {
        // The old files vanish if another run commits just now.
        staging
            .inherit_attributes()
            .or_else(|_| settle(&staging.root, means).and_then(|_| staging.inherit_attributes()))?;
        let others = if index == 0 { locks[1..].to_vec() } else { Vec::new() };
        let journal = Journal {
            id: id.clone(),
            first: locks[0].clone(),
            others,
            steps: staging.steps()?,
            notes: std::mem::take(&mut staging.notes),
        };
        staging
            .folder
            .join(&id)
            .write(&serde_json::to_vec_pretty(&journal).expect("it is plain data")[..])?;
        staging.folder.join(PENDING).write(std::io::empty())?;
        journals.push(journal);
    }
    let began = Instant::now();
    loop {
        stagings.iter().try_for_each(|staging| settle(&staging.root, means).map(drop))?;
        let attempt = || match lock_all(&stagings)? {
            Err(refusal) => Ok(Err(refusal)),
            Ok(()) => carry_out(&stagings, &journals, means, check).map(Ok),
        };
        match shielded(attempt)? {
            Ok(()) => return Ok(()),
            Err(refusal) if began.elapsed() > PATIENCE => return Err(refusal),
            Err(_) => std::thread::sleep(PAUSE),
        }
    }
}

/// The inner error is of a lock that could not be had, and none is then held.
fn lock_all(stagings: &[Staging]) -> Result<Result<()>> {
    for (index, Staging { folder, lock, .. }) in stagings.iter().enumerate() {
        if let Err(refusal) = rename(folder, lock) {
            stagings[..index].iter().try_for_each(|own| rename(&own.lock, &own.folder))?;
            return if folder.status()?.is_some() { Ok(Err(refusal)) } else { Err(refusal) };
        }
    }
    Ok(Ok(()))
}

fn carry_out(
    stagings: &[Staging],
    journals: &[Journal],
    means: &Means,
    check: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let release = || stagings.iter().rev().try_for_each(|own| rename(&own.lock, &own.folder));
    let renames =
        stagings.iter().zip(journals).map(|(own, journal)| journal.renames(&own.lock, means.locate));
    let renames: Vec<Renames> =
        match renames.collect::<Result<Vec<_>>>().and_then(|all| check().map(|()| all)) {
            Ok(all) => all.into_iter().flatten().collect(),
            Err(error) => return release().and(Err(error)),
        };
    let forward = || {
        stagings.iter().try_for_each(|own| own.lock.join(PENDING).delete())?;
        for_all(&renames, Renames::carry_out)?;
        journals.iter().flat_map(|journal| &journal.notes).try_for_each(means.tell)
    };
    if let Err(error) = forward() {
        // The first table's journal decides for all, so its `pending` comes back last.
        let back = for_all(&renames, Renames::undo).and_then(|()| {
            stagings.iter().rev().try_for_each(|own| own.lock.join(PENDING).write(std::io::empty()))
        });
        return Err(match back.and_then(|()| release()) {
            Ok(()) => error,
            Err(_) => Error {
                message: format!(
                    "{error}; the next run that reads or writes {} will finish the statement",
                    stagings[0].root
                ),
                ..error
            },
        });
    }
    stagings.iter().try_for_each(|own| own.lock.join(DONE).make_folders())?;
    clear_away(&renames);
    release()
}

fn clear_away(renames: &[Renames]) {
    if let Err(error) = for_all(renames, Renames::discard_old) {
        log::warn!("could not move the old files to the trash: {error}");
    }
}

/// Waits while another run commits to a table, and finishes the work of one that was killed. Returns whether there
/// was either.
pub fn settle(root: &Location, means: &Means) -> Result<bool> {
    let (began, mut was_locked) = (Instant::now(), false);
    for lock in locks_of(&canonical(root)) {
        // A table is readable even if the folder above it is not.
        while lock.status().is_ok_and(|status| status.is_some()) {
            was_locked = true;
            let names = lock.fs.names(&lock.path).unwrap_or_default();
            let journal = names
                .iter()
                .find(|name| name.starts_with('.') || *name == ORPHAN)
                .map(|name| lock.join(name));
            match journal {
                Some(journal) if journal.name() == ORPHAN || is_of_a_dead_run(&journal) => {
                    shielded(|| take_over(&lock, &journal, means))?
                }
                _ if began.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
                Some(journal) => bail!(
                    Output,
                    "another run is putting its files into {root}, or was killed doing so; if it has ended, rename {journal} \
                     to {ORPHAN}, and the next run will finish its work"
                ),
                None => bail!(
                    Output,
                    "another user's run is putting its files into {root}, or was killed doing so; see {lock}"
                ),
            }
        }
    }
    Ok(was_locked)
}

fn take_over(lock: &Location, found: &Location, means: &Means) -> Result<()> {
    let ours = lock.join(&owned_name());
    match rename(found, &ours) {
        Err(_) if found.status()?.is_none() => return Ok(()),
        renamed => renamed?,
    }
    let journal = read(&ours)?;
    if lock.join(DONE).status()?.is_some() {
        clear_away(&journal.renames(lock, means.locate)?);
    } else if has_happened(lock, &journal, means)? {
        log::warn!(
            "finishing the statement of a run that was killed while it put its files in place, from {lock}"
        );
        let finish = || {
            for other in &journal.others {
                let other = (means.locate)(other)?;
                if journal_in(&other)?.is_some_and(|theirs| theirs.id == journal.id) {
                    other.join(PENDING).delete()?;
                }
            }
            let renames = journal.renames(lock, means.locate)?;
            for_all(&renames, Renames::carry_out)?;
            journal.notes.iter().try_for_each(means.tell)?;
            lock.join(DONE).make_folders().map(|()| clear_away(&renames))
        };
        finish()
            .map_err(|error| error.at(format_args!("the killed statement in {lock} cannot be finished")))?;
    }
    let gone = lock.parent().join(&owned_name());
    rename(lock, &gone).and_then(|()| gone.delete())
}

fn has_happened(lock: &Location, journal: &Journal, means: &Means) -> Result<bool> {
    let first = (means.locate)(&journal.first)?;
    let is_decided = |lock: &Location| Ok::<_, Error>(lock.join(PENDING).status()?.is_none());
    // Whoever finishes the first table's work takes our `pending` away before its lock, so ours is looked at last.
    Ok((journal_in(&first)?.is_some_and(|theirs| theirs.id == journal.id) && is_decided(&first)?)
        || is_decided(lock)?)
}

fn journal_in(lock: &Location) -> Result<Option<Journal>> {
    let names = if lock.status()?.is_some() {
        lock.fs.names(&lock.path).context(Kind::Input, lock)?
    } else {
        Vec::new()
    };
    names
        .iter()
        .find(|name| name.starts_with('.') || *name == ORPHAN)
        .map(|name| read(&lock.join(name)))
        .transpose()
}

fn read(journal: &Location) -> Result<Journal> {
    serde_json::from_slice(&journal.read_all()?).map_err(|cause| error!(Input, "{journal}: {cause}"))
}
