//! What a job is to be like, as `--dry-run` and `--report` show it.

use std::fmt;

use mrjoin_core::shuffle::Routing;
use mrjoin_core::side::Side;
use mrjoin_core::spec::JoinType;
use mrjoin_core::text::{count, size};
use serde::Serialize;

use super::shape::{Io, Shape, Tasks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Map,
    Reduce,
}

#[derive(Clone, Debug, Serialize)]
pub struct JobPlan {
    pub how: JoinType,
    pub strategy: Strategy,
    pub held: Side,
    pub strategy_reason: String,
    pub io_reason: String,
    /// The stored bytes that mappers read.
    pub input_bytes: u64,
    /// A task's budget for held rows.
    pub memory: u64,
    #[serde(flatten)]
    pub shape: Shape,
    #[serde(skip)]
    pub routing: Routing,
}

/// The tables that mappers get as their input. The files of a self-join are read once.
pub fn sides_read(strategy: Strategy, held: Side, is_self_join: bool) -> Vec<Side> {
    if strategy == Strategy::Map || is_self_join { vec![held.other()] } else { Side::BOTH.to_vec() }
}

impl JobPlan {
    pub fn sides_read(&self, is_self_join: bool) -> Vec<Side> {
        sides_read(self.strategy, self.held, is_self_join)
    }
}

impl fmt::Display for JobPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = if self.strategy == Strategy::Map { "map" } else { "reduce" };
        writeln!(f, "plan: {} join, {place}-side: {}", self.how, self.strategy_reason)?;
        let io = match (self.shape.reads, self.shape.writes) {
            (Io::Direct, _) => "tasks read and write HDFS directly",
            (Io::Hadoop, Io::Direct) => "Hadoop reads, and tasks write HDFS directly",
            (Io::Hadoop, Io::Hadoop) => "Hadoop reads and writes",
        };
        writeln!(f, "plan: {io}: {}", self.io_reason)?;
        write!(
            f,
            "plan: {} for {} of input",
            Tasks(self.shape.mappers, "mapper", self.shape.mapper),
            size(self.input_bytes)
        )?;
        if self.shape.in_master {
            f.write_str(", in the application master")?;
        }
        match self.shape.reducer {
            None => Ok(()),
            Some(reducer) if self.shape.sorted => {
                write!(f, ", {}, sorted shuffle", Tasks(self.shape.reducers, "reducer", reducer))
            }
            Some(reducer) => write!(
                f,
                ", {}, packed shuffle of {}, {} spread",
                Tasks(self.shape.reducers, "reducer", reducer),
                count(self.routing.buckets_per_reducer * self.shape.reducers as usize, "bucket"),
                count(self.routing.hot_keys.len(), "hot key")
            ),
        }
    }
}
