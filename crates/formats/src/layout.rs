//! How a table's files hold their rows.

use std::sync::Arc;

use mrjoin_core::plan::{Schema, TableDef};
use mrjoin_core::text::Text;
use mrjoin_values::parse::Grammar;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Layout {
    Text(Arc<TextLayout>),
    /// Parquet or ORC, as each file's first bytes say.
    Columnar {
        /// Whether columns are matched by their position, and not by their name.
        by_position: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextLayout {
    pub def: TableDef,
    /// Without partitions. An old partition's may be narrower than its table.
    pub schema: Schema,
    pub syntax: Syntax,
    /// The values that are null, unless they are quoted or escaped.
    pub nulls: Vec<Text>,
    /// What stands between the parts of a nested value, from the outermost level on.
    pub separators: Vec<u8>,
    pub grammar: Grammar,
    pub footer_lines: usize,
}

/// How a line is cut into values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Syntax {
    /// By the core's scanner.
    Delimited,
    /// Hive's ESCAPED BY.
    Escaped(u8),
    OpenCsv {
        quote: u8,
        escape: u8,
    },
    /// Each group of a regular expression is a column.
    Pattern(String),
    Json {
        /// Hive's JsonSerDe, and not Spark's source.
        is_hives: bool,
    },
    /// The line is the one value.
    Lines,
}

impl TextLayout {
    /// Spark skips its blank lines, and takes its `nullValue`, the first of the nulls, for a null even in quotes.
    pub fn is_sparks_csv(&self) -> bool {
        self.syntax == Syntax::Delimited && self.grammar == Grammar::Ansi
    }
}

impl Layout {
    pub fn as_text(&self) -> Option<&Arc<TextLayout>> {
        if let Layout::Text(layout) = self { Some(layout) } else { None }
    }
}
