//! What a scan asks of a table's files, and what it gets.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, UInt32Array};
use mrjoin_core::account::Tally;
use mrjoin_core::error::Result;
use mrjoin_core::files::DataFile;
use mrjoin_core::text::Text;
use mrjoin_values::{Dialect, Scalar, Type, column};
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::stored::StoredFile;
use crate::text::TextOutput;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub table: String,
    /// Those of all the columns that the files are to have, in lower case.
    pub column_names: Arc<[String]>,
    pub fields: Vec<Field>,
    /// Whether a stored value that does not parse is NULL, and is counted. Otherwise it is an error.
    pub forgives_bad_values: bool,
    pub dialect: Dialect,
}

/// One column of a scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// Of a struct, it may have just the fields that are used.
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    /// A column of the files, with the type that the table gives it.
    Stored(usize, Type),
    /// A column of undeclared text, in the type of its sample.
    Inferred(usize),
    Span(Span),
    Partition(usize),
    FileName,
}

/// Adjacent columns that only travel to a text output, and so stay one string of its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub columns: Range<usize>,
    pub output: Arc<TextOutput>,
}

impl Source {
    /// The columns of the files from which it is made.
    pub fn columns(&self) -> Range<usize> {
        match self {
            Source::Stored(column, _) | Source::Inferred(column) => *column..column + 1,
            Source::Span(span) => span.columns.clone(),
            Source::Partition(_) | Source::FileName => 0..0,
        }
    }
}

/// A file, or the part of one that a task reads.
#[derive(Clone)]
pub struct Split {
    pub file: DataFile,
    pub range: Option<Range<u64>>,
    pub layout: Layout,
    /// The value of each partition column.
    pub partition: Arc<[Option<Text>]>,
    /// The footer of a Parquet or ORC file, if planning has read it already.
    pub(crate) opened: Arc<OnceLock<Arc<StoredFile>>>,
}

impl Split {
    pub fn new(file: DataFile, layout: Layout, partition: Arc<[Option<Text>]>) -> Split {
        Split { file, range: None, layout, partition, opened: Arc::default() }
    }

    pub fn bytes(&self) -> u64 {
        self.range.as_ref().map_or(self.file.status.size, |range| range.end - range.start)
    }
}

/// Some rows of one file.
pub trait Piece {
    fn rows(&self) -> usize;

    /// A field that the file stores, for some rows in order or else for all. Each is asked for at most once.
    fn column(&mut self, field: usize, rows: Option<&[u32]>) -> Result<Values>;
}

pub enum Values {
    Plain(ArrayRef),
    /// Each row has the value at its code in the dictionary. A condition need only be asked of the dictionary,
    /// which many pieces share.
    Coded {
        dictionary: ArrayRef,
        codes: UInt32Array,
    },
}

impl Values {
    pub fn into_column(self) -> ArrayRef {
        match self {
            Values::Plain(column) => column,
            Values::Coded { dictionary, codes } => column::take(&dictionary, &codes),
        }
    }
}

/// No value of a column is outside these.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub least: Scalar,
    pub most: Scalar,
}

/// What a reader saw besides the values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub tally: Tally,
    /// Rows that had further columns than were declared.
    pub cut: u64,
    /// Rows of Parquet or ORC that were not read, on the word of the file's statistics.
    pub skipped: u64,
    /// Stored values that did not parse, and were taken for NULL.
    pub bad_values: u64,
    /// The place and cause of one of them.
    pub bad_value: Option<String>,
    pub repeated_headers: u64,
    pub byte_order_marks: u64,
    /// About how many stored bytes were passed.
    pub bytes: u64,
}

impl Counts {
    pub fn add(&mut self, other: Counts) {
        self.tally.add(other.tally);
        self.cut += other.cut;
        self.skipped += other.skipped;
        self.bad_values += other.bad_values;
        self.bad_value = self.bad_value.take().or(other.bad_value);
        self.repeated_headers += other.repeated_headers;
        self.byte_order_marks += other.byte_order_marks;
        self.bytes += other.bytes;
    }
}
