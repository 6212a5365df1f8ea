//! A table's files. Partitions that a query cannot need are not looked into.

use mrjoin_core::error::{Result, bail};
use mrjoin_core::files::{DataFile, identities, list_pruned};

use super::{Table, TableFile};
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

    pub fn files(&self, keep: &Keep) -> Result<Vec<TableFile>> {
        let mut prune = |entries: &mut Vec<DataFile>| {
            if !self.partition_columns().is_empty() {
                let mut kept =
                    keep(&entries.iter().map(|entry| self.partition_of(entry)).collect::<Vec<_>>())?
                        .into_iter();
                entries.retain(|_| kept.next() == Some(true));
            }
            Ok(())
        };
        let mut files = list_pruned(&self.location, &mut prune)?;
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
            Ok(TableFile { file, layout: self.layout.clone(), partition })
        };
        files.into_iter().map(describe).collect()
    }
}
