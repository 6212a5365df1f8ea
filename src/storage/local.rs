//! The local file system.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use super::listing::is_hidden;
use super::{FileSystem, FileType, Location, Status};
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
            let metadata = if is_hidden(&name) { entry.metadata() } else { fs::metadata(entry.path()) };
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
        Ok(Box::new(file))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Finish>> {
        Ok(Box::new(File::create(path)?))
    }

    fn make_folders(&self, path: &str) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn copy_permissions(&self, from: &str, to: &str) -> io::Result<()> {
        fs::set_permissions(to, fs::metadata(from)?.permissions())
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
