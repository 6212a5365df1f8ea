//! Where definitions are kept.

mod folder;
mod overlay;

use mrjoin_core::error::Result;
use serde::{Deserialize, Serialize};

pub use folder::Folder;
pub use overlay::Overlay;

use crate::definition::{Database, Definition, Key, Partition};

pub trait Store {
    /// What tells it from other stores, for people too.
    fn name(&self) -> String;

    /// If so, it moves the folder of a managed table that is renamed. No store touches a table's files otherwise.
    fn is_a_metastore(&self) -> bool;

    fn databases(&self) -> Result<Vec<String>>;
    fn database(&self, name: &str) -> Result<Option<Database>>;
    fn tables(&self, database: &str) -> Result<Vec<String>>;
    fn table(&self, key: &Key) -> Result<Option<Definition>>;

    /// In order. It may leave out those without these values, of which an empty one stands for any.
    fn partition_names(&self, key: &Key, values: &[String]) -> Result<Vec<String>>;

    /// Those of them that exist.
    fn partitions(&self, key: &Key, names: &[String]) -> Result<Vec<Partition>>;

    /// The locations of this database's tables, and of any others that are cheap to find.
    fn locations(&self, database: &str) -> Result<Vec<(Key, String)>>;

    /// A change that was made already is no error, since a killed statement's are made again.
    fn apply(&self, change: &Change) -> Result<()>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    CreateDatabase(Database),
    DropDatabase(String),
    CreateTable(Definition),
    AlterTable(Definition),
    /// With the new location, if the files were moved.
    RenameTable {
        from: Key,
        to: Key,
        moved_to: Option<String>,
    },
    DropTable(Key),
    /// One that exists is left as it is.
    AddPartitions(Key, Vec<Partition>),
    AlterPartitions(Key, Vec<Partition>),
    DropPartitions(Key, Vec<String>),
    /// The rows of the table, and of these partitions, are about to change.
    ForgetStatistics(Key, Vec<String>),
}
