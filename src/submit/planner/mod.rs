//! Plans a job, and sizes its tasks. It does no I/O, so it can be tried at any scale.
//! `docs/performance.md` gives the reasons for the figures.

mod io;
mod skew;
mod strategy;
#[cfg(test)]
mod tests;

use mrjoin_core::error::Result;
use mrjoin_core::rows::Codec;
use mrjoin_core::shuffle::Routing;
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_storage::Config;

use self::skew::hot_keys;
use super::flags::JobFlags;
use super::job_plan::{Container, Io, JobPlan, Strategy, sides_read};
use super::survey::Survey;

pub const IN_MASTER: &str = "mapreduce.job.ubertask.enable";

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Below this, a job's time is all start-up.
const SMALL_INPUT: u64 = 64 * MIB;
const LARGEST_HELD: u64 = 2 * GIB;
/// One direct task joins this much in about the time that it takes to start others.
const ONE_TASK: u64 = 4 * GIB;
const DIRECT_SPLIT: u64 = 2 * GIB;
const HADOOP_SPLIT: u64 = 512 * MIB;
/// Each mapper sends each reducer control records, and each reducer fetches from each mapper.
const MOST_MAPPERS: u64 = 10_000;
const MOST_REDUCERS: u64 = 1000;
const REDUCER_INPUT: u64 = 2 * GIB;
const REDUCER_MEMORY: u64 = 256 * MIB;
const BUCKET: u64 = 8 * MIB;
const MOST_BUCKETS: u64 = 16_000;
/// What a JVM takes beside its heap, and a task beside its budget.
const OVERHEAD_MB: u64 = 320;
const MAP_ONLY_HEAP_MB: u64 = 192;

pub struct Planner<'a> {
    pub spec: &'a Spec,
    pub flags: &'a JobFlags,
    pub config: &'a Config,
    pub surveys: &'a Sides<Survey>,
    pub is_self_join: bool,
    /// Before 3.3.5, Hadoop can repeat lines where it splits a bzip2 file (HADOOP-18400).
    pub may_split_bzip2: bool,
    /// Whether the left table's matches must be counted, which they cannot be if every task holds it.
    pub counts_left: bool,
    /// Why tasks cannot write to HDFS themselves, if they cannot.
    pub not_native: Option<String>,
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<JobPlan> {
        let (strategy, held, strategy_reason) = self.strategy()?;
        let read = sides_read(strategy, held, self.is_self_join);
        if let Some(error) = read.iter().find_map(|&side| self.surveys[side].unsplittable.clone()) {
            return Err(error);
        }
        let sum =
            |figure: fn(&Survey) -> u64| read.iter().map(|&side| figure(&self.surveys[side])).sum::<u64>();
        let (input_bytes, text_bytes) = (sum(Survey::stored_bytes), sum(|survey| survey.text_bytes));
        let files: Vec<_> = read.iter().flat_map(|&side| self.surveys[side].files.iter().copied()).collect();
        let (reads, writes, io_reason) = self.io(&read, &files, text_bytes)?;

        let reloaded = if strategy == Strategy::Map { self.surveys[held].text_bytes } else { 0 };
        let text_split = if reads == Io::Direct { DIRECT_SPLIT } else { HADOOP_SPLIT }.max(reloaded);
        let is_one_task = self.may_use_master()
            && (strategy, reads) == (Strategy::Map, Io::Direct)
            && text_bytes + reloaded <= ONE_TASK
            && files.iter().all(|(_, codec)| codec.is_none());
        let tasks = if is_one_task { 1 } else { tasks_for(text_bytes, text_split).min(MOST_MAPPERS) };
        let split_bytes = self
            .user_number("mapreduce.input.fileinputformat.split.minsize")
            .unwrap_or(input_bytes.div_ceil(tasks))
            .max(if reads == Io::Hadoop && !self.may_split_bzip2 { largest_bzip2(&files) } else { 0 })
            .max(1);
        let splits = |&(size, codec): &(u64, Option<Codec>)| {
            if codec.is_none_or(|codec| codec == Codec::Bzip2) {
                size.div_ceil(split_bytes).max(1)
            } else {
                1
            }
        };
        let mappers = if reads == Io::Direct {
            input_bytes.div_ceil(split_bytes).max(1)
        } else {
            files.iter().map(splits).sum()
        };

        let memory = self
            .spec
            .memory
            .unwrap_or_else(|| self.held_memory(held))
            .min(self.room("map", MAP_ONLY_HEAP_MB));
        let mut plan = JobPlan {
            how: self.spec.how,
            strategy,
            held,
            strategy_reason,
            reads,
            writes,
            io_reason,
            input_bytes,
            split_bytes,
            mappers,
            reducers: 0,
            in_master: false,
            sorted: self.flags.sorted,
            memory,
            sort_buffer_mb: 0,
            mapper: self.container("map", MAP_ONLY_HEAP_MB, memory),
            reducer: None,
            routing: Routing::default(),
        };
        if strategy == Strategy::Reduce {
            self.size_shuffle(&mut plan, tasks);
        }
        let is_small = text_bytes < SMALL_INPUT && mappers <= 8 && plan.reducers <= 1;
        plan.in_master = self.may_use_master() && (is_small || (is_one_task && mappers == 1));
        Ok(plan)
    }

    /// A task in the master has one attempt, and Hadoop shows the exit code only of one that it will retry.
    /// So without the logs nothing would say why it failed.
    fn may_use_master(&self) -> bool {
        self.config.gathers_logs()
            && !self.config.is_local_mode()
            && self.flags.property(IN_MASTER) != Some("false")
    }

    fn size_shuffle(&self, plan: &mut JobPlan, tasks: u64) {
        let shuffled = self.surveys.left.record_bytes + self.surveys.right.record_bytes;
        let given = self
            .flags
            .reducers
            .map(u64::from)
            .or(self.user_number("mapreduce.job.reduces"))
            .filter(|&reducers| reducers > 0);
        plan.reducers = given.unwrap_or(tasks_for(shuffled, REDUCER_INPUT).min(MOST_REDUCERS));
        let buckets = self.surveys[plan.held].held_bytes().div_ceil(BUCKET).min(MOST_BUCKETS);
        plan.routing.buckets_per_reducer = buckets.div_ceil(plan.reducers).max(1) as usize;
        if !plan.sorted {
            plan.routing.hot_keys = hot_keys(self.spec, self.surveys, plan.reducers as usize);
        }
        let heap_mb =
            if shuffled < SMALL_INPUT { 256 } else { 512 }.min(self.largest_container_mb("reduce") / 2);
        plan.memory = self.spec.memory.unwrap_or(REDUCER_MEMORY).min(self.room("reduce", heap_mb));
        // Blocks shrink to about two thirds. If a mapper's all fit the buffer, it writes
        // them to disk once, not twice.
        let sent_mb = shuffled / tasks / MIB * 2 / 3;
        plan.sort_buffer_mb = self
            .user_number("mapreduce.task.io.sort.mb")
            .unwrap_or((sent_mb + 32).min(1536).min(self.largest_container_mb("map") / 3));
        plan.mapper = self.container("map", plan.sort_buffer_mb + MAP_ONLY_HEAP_MB, 128 * MIB);
        plan.reducer = Some(self.container("reduce", heap_mb, plan.memory));
    }

    /// Room for an estimate that is somewhat too low.
    fn held_memory(&self, held: Side) -> u64 {
        self.surveys[held].held_bytes() / 2 * 3 + 64 * MIB
    }

    fn task_limit(&self) -> u64 {
        self.spec.memory.unwrap_or(LARGEST_HELD).min(self.room("map", MAP_ONLY_HEAP_MB))
    }

    /// What the largest container leaves for held rows.
    fn room(&self, stage: &str, heap_mb: u64) -> u64 {
        self.largest_container_mb(stage).saturating_sub(heap_mb + OVERHEAD_MB).max(16) * MIB
    }

    fn largest_container_mb(&self, stage: &str) -> u64 {
        self.user_number(&format!("mapreduce.{stage}.memory.mb"))
            .unwrap_or(self.config.largest_container_mb())
    }

    fn container(&self, stage: &str, heap_mb: u64, budget: u64) -> Container {
        Container {
            memory_mb: (heap_mb + budget.div_ceil(MIB) + OVERHEAD_MB).min(self.largest_container_mb(stage)),
            heap_mb,
        }
    }

    fn user_number(&self, property: &str) -> Option<u64> {
        self.flags.property(property)?.parse().ok()
    }
}

fn largest_bzip2(files: &[(u64, Option<Codec>)]) -> u64 {
    files.iter().filter(|(_, codec)| *codec == Some(Codec::Bzip2)).map(|&(size, _)| size).max().unwrap_or(0)
}

/// A second task is worth its start-up long before the first is full.
fn tasks_for(bytes: u64, each: u64) -> u64 {
    bytes.div_ceil(each).max(if bytes > 4 * SMALL_INPUT { 2 } else { 1 })
}
