//! What Hadoop must know of any job: its tasks, and their containers.

use std::fmt;

use mrjoin_core::text::count;
use mrjoin_storage::Config;
use serde::Serialize;

use super::flags::JobFlags;

pub const IN_MASTER: &str = "mapreduce.job.ubertask.enable";

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Below this, a job's time is all start-up.
pub const SMALL_INPUT: u64 = 64 * MIB;
/// What a JVM takes beside its heap, and a task beside its budget.
const OVERHEAD_MB: u64 = 320;
pub const MAP_ONLY_HEAP_MB: u64 = 192;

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
pub struct Shape {
    pub reads: Io,
    pub writes: Io,
    pub split_bytes: u64,
    pub mappers: u64,
    pub reducers: u64,
    /// Whether the tasks run in the application master's container, which saves starting theirs.
    pub in_master: bool,
    pub sorted: bool,
    pub sort_buffer_mb: u64,
    /// Of each mapper.
    pub cores: u64,
    pub mapper: Container,
    pub reducer: Option<Container>,
}

/// Such as "2 mappers (600 MiB each)".
pub struct Tasks(pub u64, pub &'static str, pub Container);

impl fmt::Display for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({} MiB each)", count(self.0 as usize, self.1), self.2.memory_mb)
    }
}

/// Sizes containers within what the site and the user allow. A `phase` is "map" or "reduce".
#[derive(Clone, Copy)]
pub struct Containers<'a> {
    pub flags: &'a JobFlags,
    pub config: &'a Config,
}

impl Containers<'_> {
    /// What the largest one leaves for a task's budget.
    pub fn room(self, phase: &str, heap_mb: u64) -> u64 {
        self.largest_mb(phase).saturating_sub(heap_mb + OVERHEAD_MB).max(16) * MIB
    }

    pub fn sized(self, phase: &str, heap_mb: u64, budget: u64) -> Container {
        Container {
            memory_mb: (heap_mb + budget.div_ceil(MIB) + OVERHEAD_MB).min(self.largest_mb(phase)),
            heap_mb,
        }
    }

    /// Blocks shrink to about two thirds. If a mapper's all fit the buffer, it writes them to disk once, not twice.
    pub fn sort_buffer_mb(self, sent_by_each: u64) -> u64 {
        let enough = (sent_by_each / MIB * 2 / 3 + 32).min(1536).min(self.largest_mb("map") / 3);
        self.flags.number("mapreduce.task.io.sort.mb").unwrap_or(enough)
    }

    pub fn reducer_heap_mb(self, shuffled: u64) -> u64 {
        if shuffled < SMALL_INPUT { 256 } else { 512 }.min(self.largest_mb("reduce") / 2)
    }

    pub fn may_use_master(self) -> bool {
        !self.config.is_local_mode() && self.flags.property(IN_MASTER) != Some("false")
    }

    fn largest_mb(self, phase: &str) -> u64 {
        self.flags
            .number(&format!("mapreduce.{phase}.memory.mb"))
            .unwrap_or(self.config.largest_container_mb())
    }
}
