//! SQL's types, and their values as Arrow columns and as text.
//!
//! Each module imports only those above it.

mod types;

pub mod calendar;
pub mod chars;

mod zone;

mod dialect;

pub mod column;

mod strings;

pub mod nested;

pub mod decimal;

mod scalar;

mod batch;
mod lump;

pub mod keys;

pub mod parse;

pub mod format;

pub use batch::{BATCH_BYTES, BATCH_ROWS, Batch};
pub use dialect::{Dialect, Engine};
pub use lump::Lump;
pub use scalar::Scalar;
pub use strings::{Strings, view_of};
pub use types::{Field, Interval, Type};
pub use zone::Zone;
