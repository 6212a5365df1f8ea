//! The join core, behind every route. It knows nothing of Hadoop, paths or input formats.
//!
//! Rows arrive as [`Block`]s of records. A [`Build`] holds one side in a hash table, which the other probes.
//! If it outgrows the budget, both are partitioned to disk and joined part by part. A [`Joiner`] drives it for
//! rows of text, and the sql crate for columns.

mod arena;
mod build;
mod frames;
mod joiner;
pub mod key;
mod output;
mod record;
mod scratch;
mod sink;
mod spill;
mod table;

pub use arena::Entry;
pub use build::Build;
pub use joiner::{Budget, Joiner, Worker};
pub use record::{Block, Record, push_piece, push_piece_with};
pub use sink::{Outlet, Sink};
pub use spill::{Blocks, Partition, Scatter};
pub use table::{ROW_OVERHEAD, Table};
