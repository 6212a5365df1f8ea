//! What a cluster is asked to run, and what it gives back.

use std::ops::Range;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Location};
use mrjoin_core::rows::Format;
use mrjoin_core::text::Text;
use mrjoin_engine::Figures;
use mrjoin_formats::Layout;
use mrjoin_formats::output::Written;
use mrjoin_storage::Spread;
use mrjoin_storage::interrupt::Cleanup;
use serde::{Deserialize, Serialize};

pub trait Cluster {
    /// Whether even the smallest statement is to run as jobs.
    fn is_insisted_on(&self) -> bool;

    /// Whether tasks can write there.
    fn reaches(&self, folder: &Location) -> bool;

    /// Takes one of a script's SETs, which may be for Hadoop.
    fn set(&self, name: &str, value: &str);

    /// For a plan that reads these files.
    fn limits(&self, files: &[&DataFile]) -> Result<Limits>;

    /// The number of a new stage.
    fn next_stage(&self) -> usize;

    /// A private folder for a query's rows on their way. In `place` they are protected as its output is.
    fn scratch(&self, place: Option<&Location>) -> Result<(Location, Cleanup)>;

    /// Begins a stage, which makes a folder in `parent`. Others may begin before it ends.
    fn start(&self, stage: Stage, scratch: &Location, parent: &Location) -> Result<Box<dyn Running>>;

    /// Says what a stage would be, in place of running it. Without mappers it is the client's.
    fn describe(&self, stage: &Stage) -> Result<()>;
}

/// A stage that has begun. Dropping it stops it.
pub trait Running {
    /// Whether `wait` would return at once.
    fn is_done(&self) -> bool;

    fn wait(self: Box<Self>) -> Result<Finished>;
}

impl Running for Finished {
    fn is_done(&self) -> bool {
        true
    }

    fn wait(self: Box<Self>) -> Result<Finished> {
        Ok(*self)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub spread: Spread,
    /// What the tables that a task holds may take. `None` turns map-side joins off.
    pub held: Option<u64>,
    /// The number of partitions of a shuffle, if the user says.
    pub reducers: Option<usize>,
}

pub struct Stage {
    pub number: usize,
    pub summary: String,
    /// Its plan, for people.
    pub steps: Vec<String>,
    /// What a [`Task`](crate::Task) is made from.
    pub program: Vec<u8>,
    /// The files that are dealt out among the tasks.
    pub streamed: Vec<Input>,
    /// Those of which every task is told.
    pub held: Vec<Input>,
    /// Without streamed files there must be just so many.
    pub mappers: u64,
    pub layouts: Vec<Layout>,
    /// Whether a LIMIT may end a task before it has seen that its part began inside a quoted value.
    pub may_stop_early: bool,
    /// How often its tasks open a file of an earlier stage, each time with one request to the NameNode.
    pub fetches: u64,
    pub sizes: Sizes,
    pub limits: Limits,
}

/// Estimates, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    /// Of all tasks together.
    pub input: u64,
    /// Of each task.
    pub held: u64,
    /// Of all the tables of its query.
    pub query: u64,
}

#[derive(Clone)]
pub struct Input {
    pub file: DataFile,
    pub range: Range<u64>,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// A file of the scan with this line of the account, in one of the stage's layouts.
    Table { line: usize, layout: usize, partition: Vec<Option<Text>> },
    /// An earlier stage's file, for the source with this number.
    Exchanged { source: usize, is_broadcast: bool },
}

pub struct Finished {
    pub folder: Location,
    /// One from each task.
    pub reports: Vec<Report>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// What tells the task's inputs from any other's.
    pub share: u64,
    pub files: Vec<Written>,
    pub rows: u64,
    /// Some of their ranks, if they are sorted.
    pub sample: Vec<Text>,
    pub figures: Figures,
}

impl Stage {
    fn layout_of(&self, input: &Input) -> Option<&Layout> {
        if let Role::Table { layout, .. } = input.role { Some(&self.layouts[layout]) } else { None }
    }

    /// That of a file of text.
    pub fn format_of(&self, input: &Input) -> Option<Format> {
        Some(self.layout_of(input)?.as_text()?.schema.format)
    }

    /// Whether several tasks can each read a part of it.
    pub fn may_cut(&self, input: &Input) -> bool {
        match self.layout_of(input) {
            Some(Layout::Text(text)) => {
                input.file.codec().is_none() && text.footer_lines == 0 && !self.may_stop_early
            }
            other => other.is_some(),
        }
    }
}
