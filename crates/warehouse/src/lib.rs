//! The tables that a script can name, and where their files are.
//!
//! A table is declared, and then has a [`Definition`] in some store, or it is just a path, whose files describe it.
//!
//! Each module imports only those above it.

pub mod classes;
mod definition;
mod metastore;
mod store;

mod declaration;
mod serde_layout;
mod settings;
mod spark;

mod declared;
mod listing;
mod places;
mod table;
mod undeclared;

mod inference;

mod catalog;

pub use catalog::{Catalog, Entry, Home, Options, View};
pub use declaration::{define_columns, define_storage};
pub use definition::{Buckets, Column, Database, Definition, Key, Partition, Properties, Storage, TableKind};
pub use inference::{columns_of_csv, columns_of_json};
pub use listing::{Keep, PartitionValues, partition_folders};
pub use places::Places;
pub use serde_layout::{Files, encoding_of};
pub use settings::Settings;
pub use spark::SparkSchema;
pub use store::{Change, Store};
pub use table::{Listing, Table, TableColumn};
pub use undeclared::{Header, Hints, Undeclared};
