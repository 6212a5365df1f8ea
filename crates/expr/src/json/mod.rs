//! JSON, for its functions and for tables of JSON lines.

mod cursor;
mod decode;
mod path;
mod write;

pub use decode::{Decoder, Mismatch};
pub use write::{Writing, writer};

pub(crate) use cursor::{Cursor, unquoted};
pub(crate) use path::{Document, Path};
