//! Files behind one interface, and those of this machine. The storage crate adds HDFS.

mod listing;
mod local;
mod managed;
mod overlap;
mod range;
mod standard;
mod uncached;

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

pub use listing::{DataFile, hadoop_glob, identities, list_pruned, list_table};
pub use local::{current_directory, local};
pub use managed::COMMIT;
pub use overlap::{refuse_inputs, refuse_inputs_in, refuse_redirected_input};
pub use range::open_lines;
use serde::{Deserialize, Serialize};
pub use standard::{STANDARD_INPUT, STANDARD_OUTPUT, stdin, stdin_is_a_device, stdout};

use crate::error::{Context, Kind, Result};
use crate::rows::{Codec, Finish, Reader};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileType {
    Regular,
    Folder,
    /// A pipe or a device: it has no size and can be read once.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub file_type: FileType,
    pub size: u64,
    /// In milliseconds.
    pub modified: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Usual,
    /// Whatever the umask, the ACL or the model says.
    OwnerOnly,
}

/// A stretch of a file, and the machines that have a copy of it.
#[derive(Clone, Debug)]
pub struct StoredBlock {
    pub range: std::ops::Range<u64>,
    pub hosts: Vec<String>,
}

/// Reads one file from an offset on, as [`FileSystem::open`] does.
pub type OpenRange<'a> = dyn Fn(u64, u64) -> io::Result<Reader> + Send + Sync + 'a;

pub trait FileSystem: Send + Sync {
    /// What stands before a path in a URI, such as `hdfs://hadoop01:9000`. Empty for the local file system.
    fn prefix(&self) -> &str;
    fn status(&self, path: &str) -> io::Result<Option<Status>>;
    fn list(&self, folder: &str) -> io::Result<Vec<(String, Status)>>;
    /// Reads from `offset` on. `limit` is how much the caller wants at most.
    fn open(&self, path: &str, offset: u64, limit: u64) -> io::Result<Reader>;
    /// The folder must exist.
    fn create(&self, path: &str, access: Access) -> io::Result<Box<dyn Finish>>;
    /// `access` is for the last folder only.
    fn make_folders(&self, path: &str, access: Access) -> io::Result<()>;
    /// Replaces a file or an empty folder, atomically, and never moves into a folder.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Gives `to` the group, mode, ACL, quotas and policies of `from`, and its owner if we may.
    fn copy_attributes(&self, from: &str, to: &str, access: Access) -> io::Result<()>;
    /// A path that does not exist is no error.
    fn delete(&self, path: &str) -> io::Result<()>;

    /// Its parent must exist. So a task that outlives its command cannot bring back a private folder as an open one.
    fn make_folder(&self, path: &str) -> io::Result<()>;

    /// For a file that does not change, and of which several ranges are wanted.
    fn open_ranges<'a>(&'a self, path: &'a str) -> io::Result<Box<OpenRange<'a>>> {
        Ok(Box::new(|offset, limit| self.open(path, offset, limit)))
    }

    fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(self.list(folder)?.into_iter().map(|(name, _)| name).collect())
    }

    /// Deletes what the user knew as `known_as`, into the trash where there is one.
    fn discard(&self, path: &str, _known_as: &str) -> io::Result<()> {
        self.delete(path)
    }

    /// The absolute path with links resolved, as far as it exists.
    fn canonical(&self, path: &str) -> String {
        path.into()
    }

    /// The position of one of `files` that somebody is still writing, where that can be known.
    fn find_unfinished(&self, _files: &[&str]) -> io::Result<Option<usize>> {
        Ok(None)
    }

    /// The top of the encryption zone that a path is in.
    fn zone(&self, _path: &str) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// Why only Hadoop's own client can write in a folder, if that is so.
    fn needs_java(&self, _folder: &str) -> io::Result<Option<&'static str>> {
        Ok(None)
    }

    /// For each of `files`, its blocks. There are none where no machine is nearer to it than another.
    fn blocks(&self, files: &[&str]) -> io::Result<Vec<Vec<StoredBlock>>> {
        Ok(vec![Vec::new(); files.len()])
    }

    /// Whether we own what is at a path, and nobody else may change it.
    fn is_ours_alone(&self, _path: &str) -> io::Result<bool> {
        Ok(false)
    }

    /// The user's own folder, if it is known.
    fn home_folder(&self) -> Option<String> {
        std::env::var("HOME").ok()
    }

    /// Who we are here, if not the owner of this process.
    fn user(&self) -> Option<String> {
        None
    }
}

#[derive(Clone)]
pub struct Location {
    pub fs: Arc<dyn FileSystem>,
    pub path: String,
}

impl Location {
    pub fn is_local(&self) -> bool {
        self.fs.prefix().is_empty()
    }

    /// How many threads are worth setting to list, rename or close things here. On HDFS that is mostly waiting.
    pub fn calls_at_a_time(&self) -> usize {
        if self.is_local() { 1 } else { 32 }
    }

    pub fn at(&self, path: impl Into<String>) -> Location {
        Location { fs: self.fs.clone(), path: path.into() }
    }

    pub fn join(&self, name: &str) -> Location {
        let separator = if self.path.is_empty() || self.path.ends_with('/') { "" } else { "/" };
        self.at(format!("{}{separator}{name}", self.path))
    }

    pub fn parent(&self) -> Location {
        self.at(self
            .path
            .rsplit_once('/')
            .map_or("", |(parent, _)| if parent.is_empty() { "/" } else { parent }))
    }

    pub fn name(&self) -> &str {
        self.path.trim_end_matches('/').rsplit('/').next().unwrap_or("")
    }

    /// Equal for two names of the same file.
    pub fn identity(&self) -> String {
        format!("{}{}", self.fs.prefix(), self.fs.canonical(&self.path))
    }

    /// The absolute form that Hadoop takes.
    pub fn uri(&self) -> String {
        if self.is_local() { format!("file:{}", local::absolute(&self.path)) } else { self.to_string() }
    }

    /// Whether this is `other`, or a folder above it.
    pub fn holds(&self, other: &Location) -> bool {
        let (ours, theirs) = (self.fs.canonical(&self.path), other.fs.canonical(&other.path));
        // One NameNode has many names, and what is at a path tells whether two of them are the same.
        let is_alias = || {
            let status = |fs: &dyn FileSystem| fs.status(&theirs).ok().flatten();
            status(&*self.fs).is_some_and(|found| Some(found) == status(&*other.fs))
        };
        Path::new(&theirs).starts_with(ours) && (self.fs.prefix() == other.fs.prefix() || is_alias())
    }

    /// Whether this is on HDFS, but cannot be read without Hadoop's own client.
    pub fn is_encrypted(&self) -> bool {
        self.fs.zone(&self.path).is_ok_and(|zone| zone.is_some())
    }

    pub fn status(&self) -> Result<Option<Status>> {
        self.fs.status(&self.path).context(Kind::Input, self)
    }

    pub fn list(&self) -> Result<Vec<(String, Status)>> {
        let mut entries = self.fs.list(&self.path).context(Kind::Input, self)?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    pub fn open(&self, offset: u64, limit: u64) -> Result<Reader> {
        self.fs.open(&self.path, offset, limit).context(Kind::Input, self)
    }

    pub fn create(&self) -> Result<Box<dyn Finish>> {
        self.fs.create(&self.path, Access::Usual).context(Kind::Output, self)
    }

    /// Creates a file in this folder, which is made too if its parent is there. The codec's suffix is added to the name.
    pub fn create_part(&self, name: &str, codec: Option<Codec>, threads: usize) -> Result<Box<dyn Finish>> {
        self.make_folder()?;
        let part = self.join(&format!("{name}{}", codec.map_or("", Codec::suffix)));
        Codec::wrap(codec, threads, part.create()?).context(Kind::Output, part)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut self.open(0, u64::MAX)?, &mut bytes)
            .context(Kind::Input, self)
            .map(|_| bytes)
    }

    pub fn delete(&self) -> Result<()> {
        self.fs.delete(&self.path).context(Kind::Output, self)
    }

    pub fn make_folder(&self) -> Result<()> {
        self.fs.make_folder(&self.path).context(Kind::Output, self)
    }

    pub fn make_folders(&self) -> Result<()> {
        self.fs.make_folders(&self.path, Access::Usual).context(Kind::Output, self)
    }

    /// Creates a file with all that `content` gives.
    pub fn write(&self, mut content: impl io::Read) -> Result<()> {
        let mut file = self.create()?;
        io::copy(&mut content, &mut file).and_then(|_| file.finish()).context(Kind::Output, self)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.fs.prefix(), self.path)
    }
}
