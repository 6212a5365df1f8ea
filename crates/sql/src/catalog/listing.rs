//! A table's files. Partitions that a query cannot need are not looked into.

use std::sync::Arc;

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, identities, list_pruned, list_table};
use mrjoin_core::input::DEFAULT_PARTITION;
use mrjoin_core::spec::BadRows;

use super::table::SharedMounts;
use super::{Listing, Table, TableFile, declared, partition_values};
use crate::metastore::{Partition, Registered};
use crate::values::bytes::protect;

/// For each partition column its value, unless only a folder further down gives it.
pub type PartitionValues = Vec<Option<Option<String>>>;

/// Which of these partitions may have rows that are needed.
pub type Keep<'a> = dyn Fn(&[PartitionValues]) -> Result<Vec<bool>> + 'a;

impl Table {
    fn partition_of(&self, entry: &DataFile) -> PartitionValues {
        // The folders above a declared table are none of its partitions.
        let folders = if self.declaration.is_some() { entry.partitions() } else { entry.all_partitions() };
        let value = |name: &str| folders.iter().find(|folder| protect(&folder.name).to_lowercase() == name);
        self.partition_columns()
            .iter()
            .map(|column| value(&column.name).map(|folder| folder.value.as_deref().map(protect)))
            .collect()
    }

    /// `required` has for each partition column the value that `keep` demands, where that is known.
    pub fn files(&self, keep: &Keep, required: &[String]) -> Result<Vec<TableFile>> {
        match &self.listing {
            Listing::Metastore(registered, mounts) if self.stored < self.columns.len() => {
                self.registered_files(registered, mounts, keep, required)
            }
            _ => self.files_in_folders(keep),
        }
    }

    fn registered_files(
        &self,
        registered: &Registered,
        mounts: &SharedMounts,
        keep: &Keep,
        required: &[String],
    ) -> Result<Vec<TableFile>> {
        // The server takes a value for a pattern, so only plain ones are sent.
        let is_plain =
            |value: &&String| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let mut names = registered.partition_names(&Vec::from_iter(
            required.iter().map(|value| Some(value).filter(is_plain).cloned().unwrap_or_default()),
        ))?;
        let known = |values: Vec<String>| {
            values.into_iter().map(|value| (value != DEFAULT_PARTITION).then_some(value))
        };
        let mut kept = keep(&Vec::from_iter(
            names.iter().map(|name| known(partition_values(name)).map(Some).collect()),
        ))?
        .into_iter();
        names.retain(|_| kept.next() == Some(true));
        let declaration = self.declaration.as_ref().expect("the metastore declares it");
        let (mut layouts, mut files) = (vec![(declaration.storage.clone(), self.layout.clone())], Vec::new());
        for Partition { name, values, location, storage } in registered.partitions(&names)? {
            let whose = format!("the partition {name} of {}", self.name);
            if layouts.iter().all(|(known, _)| *known != storage) {
                let bad_rows = if self.is_lenient { BadRows::Pad } else { BadRows::Fail };
                layouts.push((
                    storage.clone(),
                    declared::layout(&whose, &storage, &declaration.properties, self.stored, bad_rows)?,
                ));
            }
            let (layout, partition) = (
                &layouts.iter().find(|(known, _)| *known == storage).expect("it was added").1,
                known(values).collect::<Arc<[_]>>(),
            );
            let own = list_table(&mounts.locate(&location)?)
                .map_err(|error| error.at(&whose))?
                .into_iter()
                .filter(|file| file.status.size > 0);
            files.extend(own.map(|file| TableFile {
                file,
                layout: layout.clone(),
                partition: partition.clone(),
                range: None,
            }));
        }
        Ok(files)
    }

    fn files_in_folders(&self, keep: &Keep) -> Result<Vec<TableFile>> {
        let mut prune = |entries: &mut Vec<DataFile>| {
            if !self.partition_columns().is_empty() {
                let mut kept =
                    keep(&entries.iter().map(|entry| self.partition_of(entry)).collect::<Vec<_>>())?
                        .into_iter();
                entries.retain(|_| kept.next() == Some(true));
            }
            Ok(())
        };
        let mut files = match &self.listing {
            Listing::Given(files) => files.clone(),
            _ => list_pruned(&self.location, &mut prune)?,
        };
        if let Listing::Given(_) = self.listing {
            prune(&mut files)?;
        }
        files.retain(|file| file.status.size > 0);
        identities(&files)?;
        let describe = |file: DataFile| {
            let is_deeper = self.declaration.is_none()
                && file.partitions().iter().any(|folder| {
                    !self.columns.iter().any(|column| folder.name.resembles(column.spelling.as_bytes()))
                });
            let Some(partition) =
                self.partition_of(&file).into_iter().collect::<Option<_>>().filter(|_| !is_deeper)
            else {
                let names =
                    mrjoin_core::text::list(self.partition_columns().iter().map(|column| &column.name));
                bail!(
                    Data,
                    "{} is not in partition folders [{names}], as the files of {} are to be",
                    file.location,
                    self.name
                );
            };
            Ok(TableFile { file, layout: self.layout.clone(), partition, range: None })
        };
        files.into_iter().map(describe).collect()
    }
}
