//! What a job is to be like, as `--dry-run` and `--report` show it.

use std::fmt;

use mrjoin_core::shuffle::Routing;
use mrjoin_core::side::Side;
use mrjoin_core::spec::JoinType;
use mrjoin_core::text::{count, size};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Map,
    Reduce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Io {
    Direct,
    Hadoop,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Container {
    pub memory_mb: u64,
    pub heap_mb: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct JobPlan {
    pub how: JoinType,
    pub strategy: Strategy,
    pub held: Side,
    pub strategy_reason: String,
    pub reads: Io,
    pub writes: Io,
    pub io_reason: String,
    /// The stored bytes that mappers read.
    pub input_bytes: u64,
    pub split_bytes: u64,
    pub mappers: u64,
    pub reducers: u64,
    /// Whether the tasks run in the application master's container, which saves starting theirs.
    pub in_master: bool,
    pub sorted: bool,
    /// A task's budget for held rows.
    pub memory: u64,
    pub sort_buffer_mb: u64,
    pub mapper: Container,
    pub reducer: Option<Container>,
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
        let io = match (self.reads, self.writes) {
            (Io::Direct, _) => "tasks read and write HDFS directly",
            (Io::Hadoop, Io::Direct) => "Hadoop reads, and tasks write HDFS directly",
            (Io::Hadoop, Io::Hadoop) => "Hadoop reads and writes",
        };
        writeln!(f, "plan: {io}: {}", self.io_reason)?;
        let tasks = |number: u64, noun, container: Container| {
            format!("{} ({} MiB each)", count(number as usize, noun), container.memory_mb)
        };
        write!(
            f,
            "plan: {} for {} of input",
            tasks(self.mappers, "mapper", self.mapper),
            size(self.input_bytes)
        )?;
        if self.in_master {
            f.write_str(", in the application master")?;
        }
        match self.reducer {
            None => Ok(()),
            Some(reducer) if self.sorted => {
                write!(f, ", {}, text shuffle", tasks(self.reducers, "reducer", reducer))
            }
            Some(reducer) => write!(
                f,
                ", {}, packed shuffle of {}, {} spread",
                tasks(self.reducers, "reducer", reducer),
                count(self.routing.buckets_per_reducer * self.reducers as usize, "bucket"),
                count(self.routing.hot_keys.len(), "hot key")
            ),
        }
    }
}
