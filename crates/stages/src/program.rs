//! What every task of a stage is told, as plain data.

use mrjoin_core::side::Side;
use mrjoin_core::text::Text;
use mrjoin_expr::{Column, Expr};
use mrjoin_formats::Layout;
use mrjoin_formats::output::PartFormat;
use mrjoin_planner::plan::{Plan, SortKey};
use mrjoin_values::Dialect;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Program {
    pub plan: Plan,
    /// Those that it writes.
    pub columns: Vec<Column>,
    pub end: End,
    pub dialect: Dialect,
    pub layouts: Vec<Layout>,
    pub needs: Needs,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum End {
    Exchange(Routing),
    Parts(Box<PartFormat>),
}

/// Which partition a row goes to. The default is one for all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Routing {
    pub keys: Vec<Expr>,
    /// If the rows are sorted instead, so that they can be parted into ranges later.
    pub order: Vec<SortKey>,
    pub partitions: usize,
    /// Whether a row with a NULL in its key may go to any, since it can have no partner.
    pub spreads_nulls: bool,
    /// The hashes of the keys whose rows go to any.
    pub hot_keys: Vec<u64>,
    /// The line and the side of a join, if those rows go to all instead.
    pub copies_for: Option<(usize, Side)>,
}

impl Default for Routing {
    fn default() -> Routing {
        Routing {
            keys: Vec::new(),
            order: Vec::new(),
            partitions: 1,
            spreads_nulls: false,
            hot_keys: Vec::new(),
            copies_for: None,
        }
    }
}

/// What a plan takes beside its share of the tables.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Needs {
    pub sources: Vec<Source>,
    /// The lines of the scans that every task reads whole. Only the first task counts their rows.
    pub whole_scans: Vec<usize>,
    /// The lines of the joins of which every task holds one side whole.
    pub held_sides: Vec<(usize, Side)>,
    /// Runtime filters whose joins are in a later stage: each with the source that has its keys, and their expression.
    pub filters: Vec<(usize, usize, Expr)>,
}

/// An earlier stage's rows. The plan reads them as those of the step with this number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub number: usize,
    pub columns: Vec<Column>,
    pub keeps_order: bool,
    pub share: Share,
}

/// What one task reads of a source.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Share {
    All,
    /// The one that has the task's number.
    Partition,
    /// Likewise, of the ranges of sorted rows that start at these ranks.
    Range(Vec<SortKey>, Vec<Text>),
    /// The files are dealt out in turn.
    Files,
}

impl Needs {
    pub fn add(&mut self, other: Needs) {
        self.sources.extend(other.sources);
        self.whole_scans.extend(other.whole_scans);
        self.held_sides.extend(other.held_sides);
    }
}
