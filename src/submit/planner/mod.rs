//! Plans a job, and sizes its tasks. It does no I/O, so it can be tried at any scale.
//! `docs/performance.md` gives the reasons for the figures.

mod io;
mod strategy;
#[cfg(test)]
mod tests;

use mrjoin_core::error::Result;
use mrjoin_core::rows::Codec;
use mrjoin_core::shuffle::skew::hot_keys;
use mrjoin_core::shuffle::{Routing, sorted};
use mrjoin_core::side::{Side, Sides};
use mrjoin_core::spec::Spec;
use mrjoin_storage::spread::MOST_MAPPERS;
use mrjoin_storage::{Config, Spread};

use super::flags::JobFlags;
use super::job_plan::{JobPlan, Strategy, sides_read};
use super::shape::{Containers, GIB, Io, MAP_ONLY_HEAP_MB, MIB, SMALL_INPUT, Shape};
use super::survey::Survey;

const LARGEST_HELD: u64 = 2 * GIB;
/// One direct task joins this much in about the time that it takes to start others.
const ONE_TASK: u64 = 4 * GIB;
const DIRECT_SPLIT: u64 = 2 * GIB;
const HADOOP_SPLIT: u64 = 512 * MIB;
const REDUCER_MEMORY: u64 = 256 * MIB;
/// For the blocks that a reducer of sorted parts has open. It is a part of each container's overhead.
const MERGE_MEMORY: u64 = 64 * MIB;
const BUCKET: u64 = 8 * MIB;
const MOST_BUCKETS: u64 = 16_000;

pub struct Planner<'a> {
    pub spec: &'a Spec,
    pub flags: &'a JobFlags,
    pub config: &'a Config,
    pub surveys: &'a Sides<Survey>,
    pub spread: Spread,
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
            && text_bytes + reloaded <= ONE_TASK.min(self.spread.one_task())
            && files.iter().all(|(_, codec)| codec.is_none());
        let for_all_hosts = self.spread.shares_of(text_bytes).min(text_bytes / reloaded.max(1));
        let tasks = if is_one_task {
            1
        } else {
            tasks_for(text_bytes, text_split).max(for_all_hosts).min(MOST_MAPPERS)
        };
        let split_bytes = self
            .flags
            .split_bytes()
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
            .min(self.containers().room("map", MAP_ONLY_HEAP_MB));
        let shape = Shape {
            reads,
            writes,
            split_bytes,
            mappers,
            reducers: 0,
            in_master: false,
            sorted: self.flags.sorted,
            sort_buffer_mb: 0,
            cores: 1,
            mapper: self.containers().sized("map", MAP_ONLY_HEAP_MB, memory),
            reducer: None,
        };
        let mut plan = JobPlan {
            how: self.spec.how,
            strategy,
            held,
            strategy_reason,
            io_reason,
            input_bytes,
            memory,
            shape,
            routing: Routing::default(),
        };
        if strategy == Strategy::Reduce {
            self.size_shuffle(&mut plan, tasks);
        }
        let is_small = text_bytes < SMALL_INPUT && mappers <= 8 && plan.shape.reducers <= 1;
        plan.shape.in_master = self.may_use_master() && (is_small || (is_one_task && mappers == 1));
        Ok(plan)
    }

    /// A task in the master has one attempt, and Hadoop shows the exit code only of one that it will retry.
    /// So without the logs nothing would say why it failed.
    fn may_use_master(&self) -> bool {
        self.config.gathers_logs() && self.containers().may_use_master()
    }

    fn containers(&self) -> Containers<'_> {
        Containers { flags: self.flags, config: self.config }
    }

    fn size_shuffle(&self, plan: &mut JobPlan, tasks: u64) {
        let (containers, shuffled) =
            (self.containers(), self.surveys.left.record_bytes + self.surveys.right.record_bytes);
        let reducers = self.flags.reducers().unwrap_or(self.spread.reducers_for(shuffled));
        let buckets = self.surveys[plan.held].held_bytes().div_ceil(BUCKET).min(MOST_BUCKETS);
        plan.routing.buckets_per_reducer = buckets.div_ceil(reducers).max(1) as usize;
        let rows = self.surveys.left.rows + self.surveys.right.rows;
        if plan.shape.sorted {
            let runs = plan.shape.mappers + sorted::full_runs(rows, shuffled);
            plan.routing.sorted_blocks = Some(sorted::block_size(runs, MERGE_MEMORY));
        } else {
            // A preserved row would come out once for each copy, and a repeated key must meet its twin to be noticed.
            let may_spread =
                Sides::new(|side| !self.spec.how.preserves(side.other()) && self.spec.unique != Some(side));
            let frequent = Sides::new(|side| &self.surveys[side].frequent_keys);
            plan.routing.hot_keys = hot_keys(frequent, may_spread, rows, reducers as usize);
        }
        let (heap_mb, shape) = (containers.reducer_heap_mb(shuffled), &mut plan.shape);
        plan.memory = self.spec.memory.unwrap_or(REDUCER_MEMORY).min(containers.room("reduce", heap_mb));
        shape.sort_buffer_mb = containers.sort_buffer_mb(shuffled / tasks);
        shape.mapper = containers.sized("map", shape.sort_buffer_mb + MAP_ONLY_HEAP_MB, 128 * MIB);
        (shape.reducers, shape.reducer) = (reducers, Some(containers.sized("reduce", heap_mb, plan.memory)));
    }

    /// Room for an estimate that is somewhat too low.
    fn held_memory(&self, held: Side) -> u64 {
        self.surveys[held].held_bytes() / 2 * 3 + 64 * MIB
    }

    fn task_limit(&self) -> u64 {
        self.spec.memory.unwrap_or(LARGEST_HELD).min(self.containers().room("map", MAP_ONLY_HEAP_MB))
    }
}

fn largest_bzip2(files: &[(u64, Option<Codec>)]) -> u64 {
    files.iter().filter(|(_, codec)| *codec == Some(Codec::Bzip2)).map(|&(size, _)| size).max().unwrap_or(0)
}

/// A second task is worth its start-up long before the first is full.
fn tasks_for(bytes: u64, each: u64) -> u64 {
    bytes.div_ceil(each).max(if bytes > 4 * SMALL_INPUT { 2 } else { 1 })
}
