//! Chooses the strategy, the I/O and the sizes of a job. It does no I/O, so it can be tried at any scale.
//! `docs/performance.md` gives the reasons for the figures.

use std::fmt;

use serde::Serialize;

use super::flags::{IoFlag, JobFlags, StrategyFlag};
use super::skew::hot_keys;
use super::survey::Survey;
use crate::error::{Result, bail};
use crate::rows::Codec;
use crate::shuffle::Routing;
use crate::side::{Side, Sides};
use crate::spec::{JoinType, Spec};
use crate::storage::Config;
use crate::text::{count, size};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Below this, a job's time is all start-up.
const SMALL_INPUT: u64 = 64 * MIB;
const LARGEST_HELD: u64 = 2 * GIB;
/// Every task reads all of the shipped table, however few columns it needs.
const LARGEST_SHIPPED: u64 = 4 * GIB;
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
/// So few tasks are spread over as many nodes, and do not share a network link.
const FEW_TASKS: u64 = 32;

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
    pub sorted: bool,
    /// A task's budget for held rows.
    pub memory: u64,
    pub sort_buffer_mb: u64,
    pub mapper: Container,
    pub reducer: Option<Container>,
    #[serde(skip)]
    pub routing: Routing,
}

pub struct Planner<'a> {
    pub spec: &'a Spec,
    pub flags: &'a JobFlags,
    pub config: &'a Config,
    pub surveys: &'a Sides<Survey>,
    pub is_self_join: bool,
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
        let tasks = tasks_for(text_bytes, text_split).min(MOST_MAPPERS);
        let split_bytes = self
            .user_number("mapreduce.input.fileinputformat.split.minsize")
            .unwrap_or(input_bytes.div_ceil(tasks))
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
        Ok(plan)
    }

    fn strategy(&self) -> Result<(Strategy, Side, String)> {
        let bytes = |side: Side| self.surveys[side].held_bytes();
        // Between small tables it is the right, so that a map-side join keeps the left's order.
        let preferred = match Side::BOTH.into_iter().find(|&side| self.surveys[side].unsplittable.is_some()) {
            Some(side) => side,
            None if bytes(Side::Right) <= bytes(Side::Left).max(SMALL_INPUT.min(self.task_limit() / 2)) => {
                Side::Right
            }
            None => Side::Left,
        };
        let reduce = |reason: String| Ok((Strategy::Reduce, self.spec.unique.unwrap_or(preferred), reason));
        match self.flags.strategy {
            StrategyFlag::Map if self.flags.sorted => {
                bail!(Usage, "--sorted needs reducers, so it does not go with --strategy map")
            }
            _ if self.flags.sorted => return reduce("--sorted needs reducers".into()),
            StrategyFlag::Reduce => return reduce("as asked".into()),
            StrategyFlag::Auto | StrategyFlag::Map => {}
        }
        let may_hold = |&side: &Side| {
            !self.spec.how.preserves(side)
                && self.spec.unique.is_none_or(|unique| unique == side)
                && !(self.counts_left && side == Side::Left)
        };
        let candidates: Vec<_> = [preferred, preferred.other()].into_iter().filter(may_hold).collect();
        let fits = |&side: &Side| {
            bytes(side) <= self.task_limit() && self.surveys[side].text_bytes <= LARGEST_SHIPPED
        };
        let needs = |side: Side| {
            let (table, held, limit) =
                (size(self.surveys[side].text_bytes), size(bytes(side)), size(self.task_limit()));
            format!("the {side} table ({table}) takes about {held} to hold, and a task may take {limit}")
        };
        const UNSEEN: &str = "this join needs all rows of both tables to meet in one place, given --how, --unique and --min-matched";
        match (candidates.iter().copied().find(fits), candidates.first(), self.flags.strategy) {
            (Some(side), ..) | (None, Some(&side), StrategyFlag::Map) => {
                Ok((Strategy::Map, side, needs(side)))
            }
            (None, None, StrategyFlag::Map) => bail!(Usage, "{UNSEEN}; use --strategy reduce"),
            (None, None, _) => reduce(UNSEEN.into()),
            (None, Some(&side), _) => reduce(format!("too large to ship: {}", needs(side))),
        }
    }

    fn io(&self, read: &[Side], files: &[(u64, Option<Codec>)], text_bytes: u64) -> Result<(Io, Io, String)> {
        let cannot_read = read.iter().find_map(|&side| self.surveys[side].not_native.clone());
        match (self.flags.io, self.not_native.as_ref().or(cannot_read.as_ref())) {
            (IoFlag::Hadoop, _) => return Ok((Io::Hadoop, Io::Hadoop, "as asked".into())),
            (IoFlag::Direct, None) => return Ok((Io::Direct, Io::Direct, "as asked".into())),
            (IoFlag::Direct, Some(reason)) => bail!(Usage, "--io direct cannot work: {reason}"),
            (IoFlag::Auto, _) => {}
        }
        if let Some(reason) = self.not_native.clone().or_else(|| self.against_direct_io(files, text_bytes)) {
            return Ok((Io::Hadoop, Io::Hadoop, reason));
        }
        Ok(match cannot_read.or_else(|| self.against_direct_reads(files, text_bytes)) {
            Some(reason) => (Io::Hadoop, Io::Direct, reason),
            None => (Io::Direct, Io::Direct, "all is on HDFS".into()),
        })
    }

    fn against_direct_io(&self, files: &[(u64, Option<Codec>)], text_bytes: u64) -> Option<String> {
        let is_for_java =
            |name: &&String| name.starts_with("mapreduce.output.") || name.starts_with("mapred.output.");
        if let Some(name) = self.flags.properties.iter().map(|(name, _)| name).find(is_for_java) {
            return Some(format!("-D {name} is for Hadoop's own I/O"));
        }
        // Hadoop starts a task for each file, and needs its native library for zstd and, before 3.3.1, Snappy.
        let mut codecs = files.iter().map(|&(_, codec)| codec).chain([self.flags.compress]);
        let is_easy =
            files.len() <= 8 && !codecs.any(|codec| matches!(codec, Some(Codec::Zstd | Codec::Snappy)));
        (text_bytes < SMALL_INPUT && is_easy).then(|| "the input is small".into())
    }

    fn against_direct_reads(&self, files: &[(u64, Option<Codec>)], text_bytes: u64) -> Option<String> {
        if files.iter().any(|&(size, codec)| codec == Some(Codec::Bzip2) && size > SMALL_INPUT) {
            return Some("only Hadoop can split bzip2".into());
        }
        let would_fill_links = text_bytes > FEW_TASKS * DIRECT_SPLIT && self.flags.network < 10;
        would_fill_links.then(|| "so many remote reads would fill a 1 Gbit/s network; see --network".into())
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
        // Blocks shrink to about two thirds. If a mapper's all fit the buffer, it writes them to disk once, not twice.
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
        let site = || self.config.get("yarn.scheduler.maximum-allocation-mb")?.parse().ok();
        self.user_number(&format!("mapreduce.{stage}.memory.mb")).or_else(site).unwrap_or(8192)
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

/// A second task is worth its start-up long before the first is full.
fn tasks_for(bytes: u64, each: u64) -> u64 {
    bytes.div_ceil(each).max(if bytes > 4 * SMALL_INPUT { 2 } else { 1 })
}

/// The tables that mappers get as their input. The files of a self-join are read once.
fn sides_read(strategy: Strategy, held: Side, is_self_join: bool) -> Vec<Side> {
    if strategy == Strategy::Map || is_self_join { vec![held.other()] } else { Side::BOTH.to_vec() }
}

impl JobPlan {
    pub fn sides_read(&self, is_self_join: bool) -> Vec<Side> {
        sides_read(self.strategy, self.held, is_self_join)
    }

    /// Whether all tasks can run in the application master's container, which saves starting theirs.
    pub fn is_small(&self) -> bool {
        self.input_bytes < SMALL_INPUT
            && self.mappers <= 8
            && self.reducers <= 1
            && self.memory <= REDUCER_MEMORY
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
            format!("{} of {} MiB", count(number as usize, noun), container.memory_mb)
        };
        write!(f, "plan: {} for {}", tasks(self.mappers, "mapper", self.mapper), size(self.input_bytes))?;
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

#[cfg(test)]
mod tests;
