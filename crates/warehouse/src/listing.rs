//! A table's files. Partitions that a query cannot need are not looked into.

use std::sync::{Arc, Mutex};

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, FileType, Location, identities, list_pruned, list_table};
use mrjoin_core::parallel::{self, lock};
use mrjoin_core::text::{Text, list};
use mrjoin_formats::{Layout, Split, partition};

use crate::definition::{Definition, Storage};
use crate::places::Places;
use crate::serde_layout::Files;
use crate::settings::Settings;
use crate::store::Store;
use crate::table::{Listing, Table};

/// Asking a metastore where more partitions lie takes many seconds.
const MOST_LOCATED: usize = 5000;

/// For each partition column its value, unless only a folder further down gives it.
pub type PartitionValues = Vec<Option<Option<Text>>>;

/// Which of these partitions may have rows that are needed.
pub type Keep<'a> = dyn Fn(&[PartitionValues]) -> Result<Vec<bool>> + 'a;

fn retain_kept<T>(all: &mut Vec<T>, keep: &Keep, values: impl Fn(&T) -> PartitionValues) -> Result<()> {
    let mut kept = keep(&Vec::from_iter(all.iter().map(values)))?.into_iter();
    all.retain(|_| kept.next() == Some(true));
    Ok(())
}

impl Table {
    /// `required` has for each partition column the value that `keep` demands, or else is empty there.
    pub fn splits(&self, keep: &Keep, required: &[String]) -> Result<Vec<Split>> {
        match (&self.listing, &self.definition) {
            (Listing::Registered { store, places, settings }, Some(table))
                if self.stored < self.columns.len() =>
            {
                let mut names = store.partition_names(&table.key, required)?;
                retain_kept(&mut names, keep, |name| {
                    partition::values(name).into_iter().map(Some).collect()
                })?;
                self.registered_splits(table, &names, &**store, places, settings)
            }
            // As in Hive, a table whose folder is not there is empty.
            (Listing::Registered { .. }, _)
                if self.location.status()?.is_none() && !self.location.path.contains('*') =>
            {
                Ok(Vec::new())
            }
            _ => self.splits_in_folders(keep),
        }
    }

    /// Its own, and those of its partitions, which may lie anywhere. Those of a glob are not known, and nor are very many.
    pub fn folders(&self) -> Result<Option<Vec<Location>>> {
        let mut folders = vec![self.location.clone()];
        if let (Listing::Registered { store, places, .. }, Some(table)) = (&self.listing, &self.definition)
            && self.stored < self.columns.len()
        {
            let names = store.partition_names(&table.key, &[])?;
            if names.len() > MOST_LOCATED {
                return Ok(None);
            }
            for own in store.partitions(&table.key, &names)? {
                folders.push(places.locate(&own.storage.location)?);
            }
        }
        let has_a_glob = folders.iter().any(|folder| folder.path.contains(['*', '?', '[', '{', '\\']));
        Ok((!has_a_glob).then_some(folders))
    }

    fn registered_splits(
        &self,
        table: &Definition,
        names: &[String],
        store: &dyn Store,
        places: &Places,
        settings: &Settings,
    ) -> Result<Vec<Split>> {
        let mut layouts: Vec<(Storage, Layout)> = Vec::new();
        let mut folders = Vec::new();
        for own in store.partitions(&table.key, names)? {
            let whose = format!("the partition {} of {}", own.name, self.name);
            let (location, storage) =
                (places.locate(&own.storage.location)?, Storage { location: String::new(), ..own.storage });
            let known = layouts.iter().position(|(known, _)| *known == storage).unwrap_or(layouts.len());
            if known == layouts.len() {
                // A column that was added to the table, but not to this partition, is NULL in it.
                let width = if table.provider().is_some() {
                    self.stored
                } else {
                    storage.columns.len().clamp(1, self.stored)
                };
                let layout = Files { table, storage: &storage, width, settings }.layout(self.bad_rows);
                layouts.push((storage, layout.map_err(|error| error.at(&whose))?));
            }
            folders.push((
                location,
                layouts[known].1.clone(),
                Arc::from(partition::values(&own.name)),
                whose,
            ));
        }
        let (threads, found) = (self.location.calls_at_a_time(), Mutex::new(Vec::new()));
        parallel::try_for_each(threads, folders.into_iter(), |(location, layout, values, whose)| {
            if location.status()?.is_none() {
                log::warn!("{whose} has no folder {location}, so it is read as empty");
                return Ok(());
            }
            let files = list_table(&location)
                .map_err(|error| error.at(&whose))?
                .into_iter()
                .filter(|file| file.status.size > 0);
            lock(&found).extend(files.map(|file| Split::new(file, layout.clone(), Arc::clone(&values))));
            Ok(())
        })?;
        let mut splits = found.into_inner().expect("no thread panicked");
        splits.sort_by(|a, b| {
            (&a.partition, &a.file.location.path).cmp(&(&b.partition, &b.file.location.path))
        });
        Ok(splits)
    }

    fn partition_of(&self, entry: &DataFile) -> PartitionValues {
        // The folders above a declared table are none of its partitions.
        let folders = if self.definition.is_some() { entry.partitions() } else { entry.all_partitions() };
        let value = |name: &str| {
            folders.iter().find(|folder| String::from_utf8_lossy(&folder.name).to_lowercase() == name)
        };
        self.partition_columns()
            .iter()
            .map(|column| value(&column.name).map(|folder| folder.value.clone()))
            .collect()
    }

    fn splits_in_folders(&self, keep: &Keep) -> Result<Vec<Split>> {
        let mut prune = |entries: &mut Vec<DataFile>| match self.partition_columns() {
            [] => Ok(()),
            _ => retain_kept(entries, keep, |entry| self.partition_of(entry)),
        };
        let mut files = match &self.listing {
            Listing::Given(files) => {
                let mut files = files.clone();
                prune(&mut files).map(|()| files)?
            }
            _ => list_pruned(&self.location, &mut prune)?,
        };
        files.retain(|file| file.status.size > 0);
        identities(&files)?;
        files.into_iter().map(|file| self.split_of(file)).collect()
    }

    pub(crate) fn split_of(&self, file: DataFile) -> Result<Split> {
        let is_a_column =
            |name: &Text| self.columns.iter().any(|column| name.resembles(column.spelling.as_bytes()));
        let is_deeper =
            self.definition.is_none() && file.partitions().iter().any(|folder| !is_a_column(&folder.name));
        let Some(values) = self.partition_of(&file).into_iter().collect::<Option<_>>().filter(|_| !is_deeper)
        else {
            let names = list(self.partition_columns().iter().map(|column| &column.name));
            bail!(
                Data,
                "{} is not in partition folders [{names}], as the files of {} are to be",
                file.location,
                self.name
            );
        };
        Ok(Split::new(file, self.layout.clone(), values))
    }
}

/// The partitions in a folder, by their paths below it, which are not looked into. With them comes the first entry
/// that is none.
pub fn partition_folders(folder: &Location, columns: &[String]) -> Result<(Vec<String>, Option<Location>)> {
    let (mut paths, mut stranger) = (Vec::from_iter(folder.status()?.map(|_| String::new())), None);
    for column in columns {
        let start = partition::name([(column, "x")]).to_lowercase();
        for above in std::mem::take(&mut paths) {
            let own = if above.is_empty() { folder.clone() } else { folder.join(&above) };
            for (name, status) in own.list()? {
                if status.file_type == FileType::Folder
                    && name.to_lowercase().starts_with(&start[..start.len() - 1])
                {
                    paths.push(format!("{above}/{name}").trim_start_matches('/').into());
                } else if !name.starts_with(['.', '_']) {
                    stranger = stranger.or(Some(own.join(&name)));
                }
            }
        }
    }
    Ok((paths, stranger))
}
