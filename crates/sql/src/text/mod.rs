//! Text files as columns. The core's scanner finds the rows; a value is parsed only when it is asked for.

mod grid;
mod reader;
mod writer;

use mrjoin_core::plan::{Schema, TableDef};
use mrjoin_core::text::Text;
use serde::{Deserialize, Serialize};

pub use grid::Grid;
pub use reader::{Cursor, TextFiles, sample};
pub use writer::TextOutput;

/// How a table's text files are read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextLayout {
    pub def: TableDef,
    /// Without partitions.
    pub schema: Schema,
    /// The values that are null, unless they are quoted or escaped.
    pub nulls: Vec<Text>,
    pub footer_lines: usize,
}
