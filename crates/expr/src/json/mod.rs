//! JSON, for its functions and for tables of JSON lines.

mod cursor;
mod decode;
mod infer;
mod path;
mod write;

pub use decode::{Decoder, Mismatch};
pub use infer::{type_of_both, type_of_number, type_of_object};
pub use write::{Writing, writer};

pub(crate) use cursor::{Cursor, unquoted};
pub(crate) use path::{Document, Path};
