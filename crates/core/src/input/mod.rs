//! From a table's files to blocks of records, for any source of bytes.

pub mod delimiter;
mod encode;
mod header;
pub mod looks;
mod part;
mod preview;
mod source;
mod stray;
mod table;
mod title;

pub use encode::Encoder;
pub use part::{DEFAULT_PARTITION, Extent, Origin, Part, Partition, partitions_in};
pub use preview::Preview;
pub use source::{Reading, Source};
pub use table::TableReader;
