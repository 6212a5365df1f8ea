//! HDFS, Hadoop's installation, and outputs that appear whole or not at all.

mod commit;
mod config;
mod hdfs;
mod installation;
pub mod interrupt;
mod journal;
pub mod marker;
mod mounts;
mod owner;
mod shell;
pub mod spread;
pub mod transaction;

pub use commit::{StagedFile, StagedFolder, exists_to_replace};
pub use config::Config;
pub use installation::{Installation, on_path};
pub use mounts::Mounts;
pub use owner::{private_folder, private_folder_in};
pub use spread::Spread;
