//! ORC, from its specification. orc-rust reads neither the 0.11 format nor dictionaries as such, and writes no
//! decimals, nested types or statistics.

mod decode;
mod encode;
mod file;
mod integers;
mod messages;
mod runs;
mod stream;
mod write;

pub use file::OrcFile;
pub use write::OrcWriter;

/// Timestamps count from when this day of 2015 began in their writer's zone.
const EPOCH: i64 = 16_436 * mrjoin_values::calendar::DAY;
