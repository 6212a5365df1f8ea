//! From a table's files to blocks of records, for any source of bytes.

pub mod delimiter;
mod encode;
mod gate;
pub mod header;
pub mod looks;
mod part;
mod preview;
pub mod settle;
mod source;
mod stray;
mod table;
mod title;

pub use encode::Encoder;
pub use gate::{Gate, locate, tell_of_strays};
pub use part::{DEFAULT_PARTITION, Extent, Origin, Part, Partition, partitions_in};
pub use preview::Preview;
pub use source::Source;
pub use table::{Place, TableReader};
