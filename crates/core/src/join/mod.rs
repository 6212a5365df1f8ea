//! The join core, behind every route. It knows nothing of Hadoop, paths or input formats.
//!
//! Rows arrive as [`Block`]s of records. A [`Joiner`] holds one side in a hash table and probes it with the
//! other. If the held side outgrows the budget, both are partitioned to disk and joined part by part.

mod joiner;
pub mod key;
mod output;
mod record;
mod scratch;
mod sink;
mod spill;
mod table;

pub use joiner::{Budget, Joiner, Worker};
pub use record::{Block, Record, push_piece};
pub use sink::{Outlet, Sink};
pub use table::ROW_OVERHEAD;
