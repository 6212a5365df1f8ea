//! Text files as columns. The rows and the bounds of their values are found first, and a value is parsed only when
//! it is asked for.

mod columns;
mod files;
mod grid;
mod lines;
mod nested;
mod writer;

pub use files::{TextCursor, TextFiles, windows};
pub use writer::TextOutput;
