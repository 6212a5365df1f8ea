//! The local file system.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::Path;
use std::sync::Arc;

use super::listing::is_hidden;
use super::uncached::Uncached;
use super::{Access, FileSystem, FileType, Location, Status};
use crate::rows::{Finish, Reader};
use crate::spec::names::components;

pub fn local(path: impl Into<String>) -> Location {
    Location { fs: Arc::new(Local), path: path.into() }
}

pub fn current_directory() -> String {
    std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned()
}

/// Links are kept, since a file's suffix and folders are those of the name that the user gave.
pub(super) fn absolute(path: &str) -> String {
    let base = if path.starts_with('/') { String::new() } else { current_directory() };
    format!("/{}", components(&format!("{base}/{path}")).join("/"))
}

/// Fails at its end if the file was written to since it was opened.
pub(super) struct Unchanging {
    file: File,
    opened: Metadata,
}

impl Unchanging {
    pub(super) fn new(file: File) -> io::Result<Unchanging> {
        Ok(Unchanging { opened: file.metadata()?, file })
    }
}

impl Read for Unchanging {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let version = |metadata: &Metadata| (metadata.len(), metadata.mtime(), metadata.mtime_nsec());
        match self.file.read(buffer)? {
            0 if self.opened.is_file() && version(&self.file.metadata()?) != version(&self.opened) => {
                Err(io::Error::other("the file changed while it was read"))
            }
            length => Ok(length),
        }
    }
}

/// Linux keeps a file's ACLs as extended attributes.
#[cfg(target_os = "linux")]
fn copy_acls(from: &str, to: &str) -> io::Result<()> {
    use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
    use rustix::io::Errno;
    let mut acl = vec![0; 64 << 10];
    for name in ["system.posix_acl_access", "system.posix_acl_default"] {
        let copied = match getxattr(from, name, &mut acl[..]) {
            Ok(length) => setxattr(to, name, &acl[..length], XattrFlags::empty()),
            Err(Errno::NODATA) => removexattr(to, name),
            Err(other) => Err(other),
        };
        match copied {
            Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => {}
            Err(other) => return Err(other.into()),
        }
    }
    Ok(())
}

struct Local;

fn status_of(metadata: Metadata) -> Status {
    let file_type = match metadata.file_type() {
        kind if kind.is_dir() => FileType::Folder,
        kind if kind.is_file() => FileType::Regular,
        _ => FileType::Stream,
    };
    Status {
        file_type,
        size: metadata.len(),
        modified: (metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000) as u64,
    }
}

impl FileSystem for Local {
    fn prefix(&self) -> &str {
        ""
    }

    fn status(&self, path: &str) -> io::Result<Option<Status>> {
        match fs::metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            metadata => metadata.map(status_of).map(Some),
        }
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Status)>> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let name = entry
                .file_name()
                .into_string()
                .map_err(|name| io::Error::other(format!("the name {name:?} is not UTF-8")))?;
            // Editors leave hidden links that lead nowhere.
            let metadata = fs::metadata(entry.path()).or_else(|error| {
                if is_hidden(&name, FileType::Regular) { entry.metadata() } else { Err(error) }
            });
            let metadata = metadata.map_err(|error| io::Error::other(format!("{name}: {error}")))?;
            Ok((name, status_of(metadata)))
        };
        fs::read_dir(if folder.is_empty() { "." } else { folder })?.map(entry).collect()
    }

    fn open(&self, path: &str, offset: u64, _limit: u64) -> io::Result<Reader> {
        let mut file = File::open(path)?;
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Box::new(Unchanging::new(file)?))
    }

    fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create(&self, path: &str, access: Access) -> io::Result<Box<dyn Finish>> {
        let mode = if access == Access::OwnerOnly { 0o600 } else { 0o666 };
        let file = File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
        Ok(Box::new(Uncached::new(file)))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        fs::create_dir(path).or_else(|error| if Path::new(path).is_dir() { Ok(()) } else { Err(error) })
    }

    fn make_folders(&self, path: &str, access: Access) -> io::Result<()> {
        Path::new(path).parent().map_or(Ok(()), fs::create_dir_all)?;
        let mode = if access == Access::OwnerOnly { 0o700 } else { 0o777 };
        fs::DirBuilder::new().recursive(true).mode(mode).create(path)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn copy_attributes(&self, from: &str, to: &str, access: Access) -> io::Result<()> {
        let model = fs::metadata(from)?;
        if fs::metadata(to)?.gid() != model.gid() {
            chown(to, None, Some(model.gid()))
                .map_err(|error| io::Error::other(format!("the group {}: {error}", model.gid())))?;
        }
        #[cfg(target_os = "linux")]
        copy_acls(from, to)?;
        if access == Access::OwnerOnly {
            // The set-group-id bit stays, for the files that are made in it.
            return fs::set_permissions(to, fs::Permissions::from_mode(model.mode() & 0o2000 | 0o700));
        }
        // Only root may give a file away.
        let _ = chown(to, Some(model.uid()), None);
        fs::set_permissions(to, model.permissions())
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(_) => Ok(()),
        }
    }

    fn canonical(&self, path: &str) -> String {
        let resolve = |existing: &Path| {
            Some(fs::canonicalize(existing).ok()?.join(Path::new(path).strip_prefix(existing).ok()?))
        };
        let resolved = Path::new(path).ancestors().find_map(resolve);
        absolute(&resolved.map_or(path.into(), |path| path.to_string_lossy().into_owned()))
    }
}
