//! The files of a table, as columns and from them.
//!
//! A file is read in [`Piece`]s, whose columns are decoded only when they are asked for, and only for the rows that
//! are left by then. So a selective filter spares most of the work.
//!
//! Each module imports only those above it.

mod conform;
mod layout;
pub mod partition;
mod reading;

mod text;

mod columnar;
mod orc;
mod parquet;
mod stored;

mod reader;
mod sample;

pub mod output;

pub use conform::widens;
pub use layout::{Layout, Syntax, TextLayout};
pub use reader::{Cursor, GroupTest, Reader};
pub use reading::{Bounds, Counts, Field, Piece, Reading, Source, Span, Split, Values};
pub use sample::{Extent, Sampler};
pub use stored::{StoredFile, recognise};
pub use text::TextOutput;
