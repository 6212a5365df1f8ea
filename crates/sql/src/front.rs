//! What a session is told by its command, and what it leaves to it: standard output or `-o`, the checks and the report.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::rows::{Codec, Finish};
use mrjoin_core::spec::Spec;
use mrjoin_stages::Cluster;

use crate::account::QueryAccount;
use crate::key_source::TextTable;

#[derive(Clone)]
pub struct Options {
    /// The left table's format is that of every table that is not declared.
    pub spec: Spec,
    pub threads: usize,
    pub memory: u64,
    /// Whether each join's share of matched rows is checked.
    pub counts_matches: bool,
    /// That of rows whose statement does not say where they go.
    pub format: OutputFormat,
    /// Whether they go to files, and not to standard output.
    pub has_output: bool,
    /// A folder for those rows, and any columns that partition it.
    pub folder: Option<(String, Vec<String>)>,
    /// Whether a folder that mrjoin did not write may be replaced.
    pub overwrites: bool,
    /// That of part files of text, if the command says.
    pub codec: Option<Codec>,
    /// Where queries run that are not small.
    pub cluster: Option<Rc<dyn Cluster>>,
    /// Whether queries are only explained, and nothing is changed.
    pub is_dry: bool,
    /// Without it a plan runs as it was bound.
    pub optimises: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Parquet,
    Terminal,
    /// As `hive` and `spark-sql` print.
    Shell,
}

pub struct Opened {
    pub name: String,
    /// Unless it is standard output.
    pub place: Option<Location>,
    pub writer: Box<dyn Finish>,
}

/// A statement that is done.
pub struct Ending<'a> {
    /// From 1.
    pub number: usize,
    pub line: u32,
    /// Such as `INSERT sales`.
    pub title: &'a str,
    pub rows: Option<u64>,
    pub seconds: f64,
    /// Whether it only changed a setting, or is all of its script.
    pub goes_without_saying: bool,
}

pub trait Front {
    /// A table is about to be read.
    fn check_text(&mut self, table: &TextTable) -> Result<()>;

    /// A query has this plan.
    fn planned(&mut self, steps: &[String]);

    /// Shows how many of some bytes are read, until the result is dropped.
    fn watch(&mut self, read: Arc<AtomicU64>, total: u64) -> Box<dyn std::any::Any>;

    /// For rows that go to one file, which must be none of the inputs.
    fn open(&mut self, inputs: &[DataFile]) -> Result<Opened>;

    /// An error means that the result is not to be kept. `replaced` is what it would replace, with the result's header.
    fn judge(&mut self, account: &QueryAccount, replaced: Option<(&Location, &[u8])>) -> Result<()>;

    /// Puts what was opened in place.
    fn commit(&mut self) -> Result<()>;

    fn ended(&mut self, ending: &Ending);
}
