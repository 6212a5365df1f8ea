//! Parquet. The library reads and writes its footers and page headers, and decodes nested and unusual columns.
//! The usual ones are decoded here, for just the rows that are wanted, and all are encoded here.

mod chunks;
mod encode;
mod file;
mod flat;
mod general;
mod hybrid;
mod meaning;
mod schema;
mod shred;
mod write;

pub use file::ParquetFile;
pub use write::ParquetWriter;
