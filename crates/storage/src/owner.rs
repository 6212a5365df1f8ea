//! Temporary names that say which process owns them, so that a later run can remove what SIGKILL left.

use std::fs;
use std::hash::{BuildHasher, RandomState};

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{Access, Location, local};
use xxhash_rust::xxh3::xxh3_64;

use crate::interrupt::Cleanup;

const PREFIX: &str = ".mrjoin-";
/// Ends the name of an old output, between the two renames that replace it.
pub const OLD: &str = ".old";

#[derive(Clone, Copy, PartialEq)]
struct Owner {
    /// The machine and the user.
    host: u64,
    boot: u64,
    /// Process ids mean something only within one.
    namespace: u64,
    process: u64,
    /// Tells the process from a later one with its id.
    started: u64,
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn start_of(process: &str) -> Option<u64> {
    read(&format!("/proc/{process}/stat")).rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}

impl Owner {
    /// `None` without a /proc that shows our own namespace.
    fn us() -> Option<Owner> {
        let hash = |text: String| xxh3_64(text.as_bytes()) >> 16;
        let host = [
            read("/etc/machine-id"),
            read("/proc/sys/kernel/hostname"),
            whoami::username().unwrap_or_default(),
        ];
        Some(Owner {
            host: hash(host.concat()),
            boot: hash(fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?),
            namespace: hash(fs::read_link("/proc/self/ns/pid").ok()?.display().to_string()),
            process: fs::read_link("/proc/self")
                .ok()?
                .to_str()?
                .parse()
                .ok()
                .filter(|&id| id == u64::from(std::process::id()))?,
            started: start_of("self")?,
        })
    }

    fn of(name: &str) -> Option<Owner> {
        let numbers =
            name.strip_prefix(PREFIX)?.split('-').map(|number| u64::from_str_radix(number, 16).ok());
        let [host, boot, namespace, process, started, _] =
            numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Owner { host, boot, namespace, process, started })
    }

    fn is_surely_gone(self, us: Owner, entry: &Location) -> bool {
        let predates_our_boot = || {
            let booted: u64 = read("/proc/stat").split_once("btime ")?.1.lines().next()?.parse().ok()?;
            Some(entry.status().ok()??.modified / 1000 < booted)
        };
        match self.boot == us.boot {
            _ if self.host != us.host => false,
            true => {
                self.namespace == us.namespace && start_of(&self.process.to_string()) != Some(self.started)
            }
            false => predates_our_boot() == Some(true),
        }
    }
}

/// A hidden name that no run removes.
pub fn unowned_name() -> String {
    format!("{PREFIX}{:x}", RandomState::new().hash_one(std::process::id()))
}

pub fn owned_name() -> String {
    let Some(Owner { host, boot, namespace, process, started }) = Owner::us() else { return unowned_name() };
    unowned_name()
        .replace(PREFIX, &format!("{PREFIX}{host:x}-{boot:x}-{namespace:x}-{process:x}-{started:x}-"))
}

/// Whether the process whose name an entry has can be seen to have ended.
pub fn is_of_a_dead_run(entry: &Location) -> bool {
    Owner::of(entry.name()).zip(Owner::us()).is_some_and(|(owner, us)| owner.is_surely_gone(us, entry))
}

/// Removes from a folder what dead runs left in it.
pub fn sweep(folder: &Location) {
    let Some(us) = Owner::us() else { return };
    for name in folder.fs.names(&folder.path).unwrap_or_default() {
        let entry = folder.join(&name);
        if !Owner::of(name.trim_end_matches(OLD)).is_some_and(|owner| owner.is_surely_gone(us, &entry)) {
            continue;
        } else if name.ends_with(OLD) {
            log::warn!("{entry} is an old output that a killed run had moved aside; it may be the only copy");
        } else {
            log::debug!("removing {entry}, which a killed run left");
            remover(&entry)();
        }
    }
}

pub fn remover(temporary: &Location) -> impl FnOnce() + Send + use<> {
    let temporary = temporary.clone();
    move || {
        if let Err(error) = temporary.fs.delete(&temporary.path) {
            log::warn!("could not remove {temporary}: {error}");
        }
    }
}

/// A folder in `TMPDIR` that only we can enter, and that goes with the [`Cleanup`].
pub fn private_folder() -> Result<(Location, Cleanup)> {
    private_folder_in(&local(local(std::env::temp_dir().to_string_lossy()).identity()))
}

pub fn private_folder_in(parent: &Location) -> Result<(Location, Cleanup)> {
    let folder = parent.join(&owned_name());
    sweep(parent);
    let make = || folder.fs.make_folders(&folder.path, Access::OwnerOnly).context(Kind::Output, &folder);
    Cleanup::after(make, remover(&folder)).map(|((), cleanup)| (folder.clone(), cleanup))
}
