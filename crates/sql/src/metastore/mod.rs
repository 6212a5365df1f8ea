//! The Hive metastore, in the terms of a declaration.

mod client;

use std::collections::BTreeMap;
use std::sync::Arc;

use hive_metastore as thrift;
use mrjoin_core::error::{Result, error};

pub use self::client::Metastore;
use crate::syntax::{ColumnDef, Declaration, Storage};

/// How many partitions one request names.
const BATCH: usize = 300;

/// What Hive and Spark know of a table's rows. Hive answers `count(*)` from it, so it must go when they change.
const STATISTICS: [&str; 6] =
    ["COLUMN_STATS_ACCURATE", "numFiles", "numRows", "rawDataSize", "totalSize", "spark.sql.statistics."];

/// A table or a view that the metastore has.
pub struct Registered {
    metastore: Arc<Metastore>,
    table: thrift::Table,
}

pub struct Partition {
    pub name: String,
    pub values: Vec<String>,
    pub location: String,
    pub storage: Storage,
}

fn text(value: &Option<impl ToString>) -> String {
    value.as_ref().map_or(String::new(), ToString::to_string)
}

fn properties<'a, S: ToString + 'a>(
    pairs: impl IntoIterator<Item = (&'a S, &'a S)>,
) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn columns(fields: &Option<Vec<thrift::FieldSchema>>) -> Vec<ColumnDef> {
    fields
        .iter()
        .flatten()
        .map(|field| ColumnDef { name: text(&field.name), data_type: text(&field.r#type) })
        .collect()
}

fn storage(descriptor: &thrift::StorageDescriptor) -> Storage {
    let serde = descriptor.serde_info.clone().unwrap_or_default();
    Storage {
        serde: text(&serde.serialization_lib),
        input_format: text(&descriptor.input_format),
        properties: properties(serde.parameters.iter().flatten()),
    }
}

fn is_statistic(name: &str) -> bool {
    STATISTICS.iter().any(|statistic| name.starts_with(statistic))
}

impl Registered {
    pub fn find(metastore: &Arc<Metastore>, database: &str, name: &str) -> Result<Option<Registered>> {
        Ok(metastore.table(database, name)?.map(|table| Registered { metastore: metastore.clone(), table }))
    }

    pub fn declaration(&self) -> Declaration {
        let (descriptor, properties) =
            (self.table.sd.clone().unwrap_or_default(), properties(self.table.parameters.iter().flatten()));
        Declaration {
            columns: columns(&descriptor.cols),
            partition_columns: columns(&self.table.partition_keys),
            location: descriptor.location.as_ref().map(ToString::to_string),
            storage: storage(&descriptor),
            is_bucketed: descriptor.num_buckets > Some(0)
                || properties.contains_key("spark.sql.sources.schema.numBuckets"),
            properties,
        }
    }

    pub fn view_text(&self) -> Option<String> {
        (text(&self.table.table_type) == "VIRTUAL_VIEW").then(|| text(&self.table.view_expanded_text))
    }

    /// The names of the partitions that have these values, where an empty one stands for any.
    pub fn partition_names(&self, values: &[String]) -> Result<Vec<String>> {
        self.metastore.partition_names(&self.table, values)
    }

    /// Those of them that exist.
    pub fn partitions(&self, names: &[String]) -> Result<Vec<Partition>> {
        let keys = columns(&self.table.partition_keys);
        let partition = |found: thrift::Partition| {
            let (values, descriptor) = (
                Vec::from_iter(found.values.iter().flatten().map(ToString::to_string)),
                found.sd.unwrap_or_default(),
            );
            let name = keys
                .iter()
                .zip(&values)
                .map(|(key, value)| format!("{}={value}", key.name))
                .collect::<Vec<_>>()
                .join("/");
            Partition { name, values, location: text(&descriptor.location), storage: storage(&descriptor) }
        };
        let batches = names
            .chunks(BATCH)
            .map(|batch| self.metastore.partitions(&self.table, batch))
            .collect::<Result<Vec<_>>>()?;
        Ok(batches.into_iter().flatten().map(partition).collect())
    }

    /// Records that partitions were written: each with its name, its values and its location. It can be repeated.
    pub fn record(&self, written: &[(String, Vec<String>, String)]) -> Result<()> {
        let mut table = self.table.clone();
        if table.parameters.iter().flatten().any(|(name, _)| is_statistic(name)) {
            // It is fetched anew, so that no change made meanwhile is undone.
            table = self
                .metastore
                .table(&text(&table.db_name), &text(&table.table_name))?
                .ok_or_else(|| error!(Output, "the table was dropped meanwhile"))?;
            table
                .parameters
                .iter_mut()
                .for_each(|parameters| parameters.retain(|name, _| !is_statistic(name)));
            self.metastore.alter_table(table.clone())?;
        }
        for batch in written
            .chunks(BATCH)
            .filter(|_| table.partition_keys.as_ref().is_some_and(|keys| !keys.is_empty()))
        {
            for mut known in self
                .metastore
                .partitions(&table, &Vec::from_iter(batch.iter().map(|(name, ..)| name.clone())))?
            {
                known
                    .parameters
                    .iter_mut()
                    .for_each(|parameters| parameters.retain(|name, _| !is_statistic(name)));
                self.metastore.alter_partition(known)?;
            }
            let partition = |(_, values, location): &(String, Vec<String>, String)| thrift::Partition {
                values: Some(values.iter().map(|value| value.clone().into()).collect()),
                db_name: table.db_name.clone(),
                table_name: table.table_name.clone(),
                sd: table.sd.clone().map(|descriptor| thrift::StorageDescriptor {
                    location: Some(location.clone().into()),
                    ..descriptor
                }),
                parameters: Some(Default::default()),
                ..Default::default()
            };
            self.metastore.add_missing_partitions(&table, batch.iter().map(partition).collect())?;
        }
        Ok(())
    }
}
