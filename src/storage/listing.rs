//! From the files, folders and globs that name a table to its data files.

use std::collections::BTreeSet;

use super::{FileType, Location, Status};
use crate::error::{Context, Kind, Result, bail};
use crate::input::{Extent, Origin, Part, Partition, partitions_in};
use crate::rows::{Codec, LineBreaks, Reader, transcode};
use crate::spec::names::{Pattern, is_glob};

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

    pub fn partitions(&self) -> Vec<Partition> {
        let mut folders: Vec<_> = self.location.path.rsplit('/').take(self.nesting).skip(1).collect();
        folders.reverse();
        partitions_in(&folders)
    }

    pub fn codec(&self) -> Option<Codec> {
        Codec::of_file(&self.location.path)
    }

    pub fn origin(&self, extent: Extent, line_breaks: LineBreaks) -> Origin {
        Origin { file: self.location.to_string(), extent, partitions: self.partitions(), line_breaks }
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
            open: Box::new(move || file.decompress(open()?).map(transcode)),
        }
    }

    pub fn part(&self, line_breaks: LineBreaks) -> Part<'static> {
        let location = self.location.clone();
        self.part_from(line_breaks, move || location.open(0, u64::MAX))
    }
}

/// Hadoop keeps markers and checksums under such names.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// The data files of a path, in order of name. A path that exists is never taken for a glob.
pub fn list_table(path: &Location) -> Result<Vec<DataFile>> {
    let roots = match path.status()? {
        Some(status) => vec![(path.clone(), status)],
        None if is_glob(&path.path) => expand(path)?,
        None => bail!(Input, "{path}: no such file or folder"),
    };
    if roots.is_empty() {
        bail!(Input, "{path}: nothing matches");
    }
    let mut files = Vec::new();
    for (location, status) in roots {
        descend(DataFile { location, status, nesting: 0 }, &mut files)?;
    }
    Ok(files)
}

/// The identities of a table's files. One that is there twice would double its rows, and is an error.
pub fn identities(files: &[DataFile]) -> Result<BTreeSet<String>> {
    let mut identities = BTreeSet::new();
    match files.iter().find(|file| !identities.insert(file.location.identity())) {
        Some(file) => bail!(Usage, "{} would be read twice; name each file of a table once", file.location),
        None => Ok(identities),
    }
}

fn descend(entry: DataFile, files: &mut Vec<DataFile>) -> Result<()> {
    if entry.status.file_type != FileType::Folder {
        files.push(entry);
        return Ok(());
    }
    for (name, status) in entry.location.list()?.into_iter().filter(|(name, _)| !is_hidden(name)) {
        descend(
            DataFile { location: entry.location.join(&name), status, nesting: entry.nesting + 1 },
            files,
        )?;
    }
    Ok(())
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
                let entries =
                    folder.list()?.into_iter().filter(|(name, _)| !is_hidden(name) && pattern.matches(name));
                found.extend(entries.map(|(name, status)| (folder.join(&name), status)));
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
