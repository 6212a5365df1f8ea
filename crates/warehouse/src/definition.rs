//! What is known of a database, a table or a partition, in the metastore's own terms.
//!
//! A warehouse folder keeps these as JSON, so their fields are a stored format.

use std::collections::BTreeMap;
use std::fmt;

use mrjoin_core::error::{Result, bail};
use serde::{Deserialize, Serialize};

pub type Properties = BTreeMap<String, String>;

/// What Hive and Spark know of a table's rows. Hive answers `count(*)` from it, so it must go when they change.
const STATISTICS: [&str; 6] =
    ["COLUMN_STATS_ACCURATE", "numFiles", "numRows", "rawDataSize", "totalSize", "spark.sql.statistics."];

/// A table's whole name, in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub database: String,
    pub table: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Database {
    pub name: String,
    pub location: String,
    pub comment: Option<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub key: Key,
    pub kind: TableKind,
    pub storage: Storage,
    pub partition_columns: Vec<Column>,
    pub properties: Properties,
    /// A view's query as it was written, and with its tables' databases.
    pub original_text: Option<String>,
    pub expanded_text: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TableKind {
    #[default]
    Managed,
    External,
    View,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    pub columns: Vec<Column>,
    pub location: String,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_properties: Properties,
    pub buckets: Option<Buckets>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buckets {
    pub columns: Vec<String>,
    /// Each with whether it ascends.
    pub sorted_by: Vec<(String, bool)>,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// Such as `day=2027-01-01/hour=3`.
    pub name: String,
    pub storage: Storage,
}

impl Key {
    pub fn new(database: &str, table: &str) -> Key {
        Key { database: database.into(), table: table.into() }
    }

    /// Names become folders, so they are held to Hive's rule, by which none leads out of its own.
    pub fn check_name(name: &str) -> Result<()> {
        if name.is_empty()
            || name.len() > 128
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            bail!(
                Usage,
                "{name:?} is no name for a table or a database, which has just letters, digits and _"
            );
        }
        Ok(())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.database == "default" {
            f.write_str(&self.table)
        } else {
            write!(f, "{}.{}", self.database, self.table)
        }
    }
}

impl Definition {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.property(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether its files go with it.
    pub fn owns_its_files(&self) -> bool {
        match self.kind {
            TableKind::Managed if !self.is_true("EXTERNAL") => true,
            TableKind::View => false,
            _ => self.is_true("external.table.purge"),
        }
    }

    /// Spark keeps the place of some tables among their SerDe's properties.
    pub fn location(&self) -> &str {
        let path = self
            .storage
            .serde_properties
            .get("path")
            .filter(|_| self.properties.contains_key(crate::spark::PROVIDER));
        path.unwrap_or(&self.storage.location)
    }

    pub fn set_location(&mut self, location: &str) {
        self.storage.location = location.into();
        if self.properties.contains_key(crate::spark::PROVIDER) {
            self.storage.serde_properties.insert("path".into(), location.into());
        }
    }

    pub fn is_statistic(property: &str) -> bool {
        STATISTICS.iter().any(|statistic| property.starts_with(statistic))
    }
}
