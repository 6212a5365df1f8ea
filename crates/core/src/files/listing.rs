//! From the files, folders and globs that name a table to its data files.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::{FileType, Location, Status, managed, open_lines};
use crate::error::{Context, Kind, Result, bail};
use crate::input::{Extent, Origin, Part, Partition, partitions_in};
use crate::rows::{Codec, LineBreaks, Reader, transcode};
use crate::spec::names::{Pattern, Uri, is_glob};

#[derive(Clone)]
pub struct DataFile {
    pub location: Location,
    pub status: Status,
    /// How many of the path's last components lie below the file or folder that names the table.
    pub nesting: usize,
}

impl DataFile {
    /// The file or folder that names the table.
    pub fn root(&self) -> Location {
        let path = self.location.path.rsplitn(self.nesting + 1, '/').last().unwrap_or("");
        self.location.at(if path.is_empty() { "/" } else { path })
    }

    /// Those that are columns of the table.
    pub fn partitions(&self) -> Vec<Partition> {
        self.all_partitions().into_iter().filter(|partition| !partition.is_outer).collect()
    }

    pub fn all_partitions(&self) -> Vec<Partition> {
        if !self.location.path.contains('=') {
            return Vec::new();
        }
        let uri = self.location.uri();
        let components = Uri::parse(&uri).components();
        let depth = components.len().saturating_sub(self.nesting);
        // A folder is a partition itself.
        let below = (self.status.file_type == FileType::Folder).then_some("");
        partitions_in(&Vec::from_iter(components.into_iter().chain(below)), depth)
    }

    /// The stored bytes from their start, if the file is still the one that was listed.
    pub fn open(&self) -> Result<Reader> {
        let reader = self.location.open(0, u64::MAX)?;
        self.check_unchanged().map(|()| reader)
    }

    /// A time of 0 stands for any, as in a plan for a file that is yet to be uploaded.
    pub fn check_unchanged(&self) -> Result<()> {
        let listed = self.status;
        match self.location.status()? {
            _ if listed.file_type == FileType::Stream => Ok(()),
            Some(now) if now.size == listed.size && [0, now.modified].contains(&listed.modified) => Ok(()),
            _ => bail!(Input, "{}: the file changed after the join was planned", self.location),
        }
    }

    pub fn codec(&self) -> Option<Codec> {
        Codec::of_file(&self.location.path)
    }

    pub fn origin(&self, extent: Extent, line_breaks: LineBreaks) -> Origin {
        Origin { file: self.location.to_string(), extent, partitions: self.all_partitions(), line_breaks }
    }

    pub fn decompress(&self, stored: Reader) -> Result<Reader> {
        match self.codec() {
            Some(codec) => codec.decompress(stored).context(Kind::Input, &self.location),
            // Hadoop decompresses these, and they have no signature by which to refuse them later.
            None if [".lz4", ".lzo_deflate", ".lzo"]
                .iter()
                .any(|suffix| self.location.path.ends_with(suffix)) =>
            {
                bail!(
                    Data,
                    "{}: mrjoin cannot read LZ4 or LZO; unpack it with hadoop fs -text",
                    self.location
                )
            }
            None => Ok(stored),
        }
    }

    /// All of the file's text, from the stored bytes that `open` gives.
    pub fn part_from<'a>(
        &self,
        line_breaks: LineBreaks,
        open: impl FnOnce() -> Result<Reader> + Send + 'a,
    ) -> Part<'a> {
        let file = self.clone();
        Part {
            origin: self.origin(Extent::Whole, line_breaks),
            open: Box::new(move || transcode(file.decompress(open()?)?).context(Kind::Input, &file.location)),
        }
    }

    /// The lines in a range of a file that is not compressed.
    pub fn part_of_range(&self, range: Range<u64>) -> Part<'static> {
        let extent = if range.start == 0 { Extent::FirstSplit } else { Extent::LaterSplit(range.start) };
        let file = self.clone();
        let open =
            move || file.check_unchanged().and_then(|()| open_lines(&file.location, file.status.size, range));
        Part { origin: self.origin(extent, LineBreaks::Forbidden), open: Box::new(open) }
    }

    pub fn part(&self, line_breaks: LineBreaks) -> Part<'static> {
        let file = self.clone();
        self.part_from(line_breaks, move || file.open())
    }
}

/// Hadoop keeps markers and checksums under such names. A folder such as `_src=a` is a partition.
pub(super) fn is_hidden(name: &str, file_type: FileType) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !(file_type == FileType::Folder && name.contains('=')))
}

/// The data files of a path, in order of name. A path that exists is never taken for a glob.
pub fn list_table(path: &Location) -> Result<Vec<DataFile>> {
    list_pruned(path, &mut |_| Ok(()))
}

/// Removes from a folder's entries those that need not be looked into.
pub type Prune<'a> = dyn FnMut(&mut Vec<DataFile>) -> Result<()> + 'a;

pub fn list_pruned(path: &Location, prune: &mut Prune) -> Result<Vec<DataFile>> {
    let roots = match path.status()? {
        Some(status) => vec![(path.clone(), status)],
        None if is_glob(&path.path) => expand(path)?,
        None => bail!(Input, "{path}: no such file or folder"),
    };
    if roots.is_empty() {
        bail!(Input, "{path}: nothing matches");
    }
    let (mut files, mut cleared) = (Vec::new(), HashSet::new());
    let mut roots =
        roots.into_iter().map(|(location, status)| DataFile { location, status, nesting: 0 }).collect();
    prune(&mut roots)?;
    for root in roots {
        managed::refuse_inside(&root.location, &mut cleared)?;
        descend(root, prune, &mut files)?;
    }
    refuse_unfinished(path, &files).map(|()| files)
}

fn refuse_unfinished(table: &Location, files: &[DataFile]) -> Result<()> {
    let paths: Vec<_> = files.iter().map(|file| file.location.path.as_str()).collect();
    let unfinished = match paths.iter().position(|path| path.ends_with("._COPYING_")) {
        None => table.fs.find_unfinished(&paths).context(Kind::Input, table)?,
        upload => upload,
    };
    match unfinished {
        Some(index) => {
            bail!(Input, "{} is still being written; wait for it, or remove it", files[index].location)
        }
        None => Ok(()),
    }
}

/// The identities of a table's files. One that is there twice would double its rows, and is an error.
pub fn identities(files: &[DataFile]) -> Result<BTreeSet<String>> {
    let mut identities = BTreeSet::new();
    match files.iter().find(|file| !identities.insert(file.location.identity())) {
        Some(file) => bail!(Usage, "{} would be read twice; name each file of a table once", file.location),
        None => Ok(identities),
    }
}

fn descend(entry: DataFile, prune: &mut Prune, files: &mut Vec<DataFile>) -> Result<()> {
    if entry.status.file_type == FileType::Stream && entry.nesting > 0 {
        bail!(
            Input,
            "{} is a pipe, socket or device among a folder's files; remove it, or name it",
            entry.location
        );
    } else if entry.status.file_type != FileType::Folder {
        files.push(entry);
        return Ok(());
    }
    let entries = entry.location.list()?;
    entries.iter().try_for_each(|(name, _)| managed::refuse_entry(&entry.location, name))?;
    let visible = entries.into_iter().filter(|(name, status)| !is_hidden(name, status.file_type));
    let below = |(name, status): (String, Status)| DataFile {
        location: entry.location.join(&name),
        status,
        nesting: entry.nesting + 1,
    };
    let mut entries = visible.map(below).collect();
    prune(&mut entries)?;
    entries.into_iter().try_for_each(|entry| descend(entry, prune, files))
}

fn expand(glob: &Location) -> Result<Vec<(Location, Status)>> {
    let top = Status { file_type: FileType::Folder, size: 0, modified: 0 };
    let mut found = vec![(glob.at(if glob.path.starts_with('/') { "/" } else { "" }), top)];
    for component in glob.path.split('/').filter(|component| !component.is_empty()) {
        let pattern = Pattern::new(component);
        for (folder, _) in
            std::mem::take(&mut found).into_iter().filter(|(_, status)| status.file_type == FileType::Folder)
        {
            if is_glob(component) {
                let entries = folder.list()?.into_iter();
                for (name, status) in entries
                    .filter(|(name, status)| !is_hidden(name, status.file_type) && pattern.matches(name))
                {
                    if status.file_type == FileType::Stream {
                        bail!(Input, "{glob} matches {name}, which is a pipe, socket or device");
                    }
                    found.push((folder.join(&name), status));
                }
            } else {
                let child = folder.join(component);
                found.extend(child.status()?.map(|status| (child, status)));
            }
        }
    }
    Ok(found)
}

/// A glob that matches just this URI, for `-input` and `hadoop fs`. Hadoop splits at commas outside braces.
pub fn hadoop_glob(uri: &str) -> String {
    let escape = |c: char| match c {
        '*' | '?' | '[' | ']' | '{' | '}' | '\\' => format!("\\{c}"),
        ',' => r"{\,}".into(),
        // Hadoop's option parser strips a final quote.
        '"' => r#"{"}"#.into(),
        _ => c.into(),
    };
    uri.chars().map(escape).collect()
}
