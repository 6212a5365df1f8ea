//! How much memory a stage's tasks get. Their joins, aggregates and sorts spill beyond it.

use std::fmt;

use mrjoin_stages::Stage;

use crate::submit::shape::{Containers, GIB, Io, MAP_ONLY_HEAP_MB, MIB, SMALL_INPUT, Shape, Tasks};

const LEAST_BUDGET: u64 = 256 * MIB;
const LARGEST_HELD: u64 = GIB;
/// A task's joins get a third of its budget, and an estimate may be somewhat too low.
const BUDGET_FOR_EACH_HELD: u64 = 3;
/// The executable, blocks on their way, a filter of keys, and Hadoop's client if a write needs it.
const BESIDE_THE_BUDGET: u64 = 256 * MIB;
const MOST_TASKS_IN_TURN: u64 = 8;

pub struct Sizing<'a> {
    pub containers: Containers<'a>,
    pub memory: Option<u64>,
}

pub struct JobSize {
    pub shape: Shape,
    pub budget: u64,
}

impl Sizing<'_> {
    pub fn most_held(&self) -> u64 {
        self.budget(LARGEST_HELD * BUDGET_FOR_EACH_HELD) / BUDGET_FOR_EACH_HELD
    }

    fn budget(&self, wanted: u64) -> u64 {
        let room = self.containers.room("map", MAP_ONLY_HEAP_MB);
        self.memory
            .unwrap_or(wanted.max(LEAST_BUDGET))
            .min(room.saturating_sub(BESIDE_THE_BUDGET).max(room / 2))
    }

    /// Whether one process does its tasks, in turn, in less time than Hadoop takes to start them. A user who gives
    /// their number is taken to want them side by side.
    pub fn fits_the_shared_job(&self, Stage { mappers, sizes, limits, .. }: &Stage) -> bool {
        let is_brief = sizes.input < SMALL_INPUT
            || (limits.reducers.is_none() && sizes.input <= limits.spread.one_task());
        self.containers.may_use_master() && (*mappers == 1 || (is_brief && *mappers <= MOST_TASKS_IN_TURN))
    }

    /// It is sized for the stages that may follow too, since another would have to be waited for.
    pub fn of_the_shared_job(&self, Stage { sizes, .. }: &Stage) -> JobSize {
        let is_small = sizes.query.max(sizes.input) < SMALL_INPUT;
        let budget =
            sizes.held.max(if is_small { 0 } else { LARGEST_HELD }).saturating_mul(BUDGET_FOR_EACH_HELD);
        let mut size = self.sized(1, budget, !is_small);
        size.shape.in_master = true;
        size
    }

    pub fn of_its_own_job(&self, Stage { sizes, streamed, .. }: &Stage, mappers: u64) -> JobSize {
        let is_alone = mappers == 1;
        let for_its_share = (sizes.input / mappers / 2).min(if is_alone { 4 * GIB } else { GIB });
        let budget = sizes.held.saturating_mul(BUDGET_FOR_EACH_HELD).saturating_add(for_its_share);
        let mut size = self.sized(mappers, budget, is_alone && sizes.input >= SMALL_INPUT);
        size.shape.split_bytes =
            streamed.iter().map(|input| input.file.status.size).sum::<u64>().div_ceil(mappers);
        size
    }

    fn sized(&self, mappers: u64, wanted: u64, wants_two_cores: bool) -> JobSize {
        let (containers, budget) = (self.containers, self.budget(wanted));
        // Any node that can run a master and a task has two cores, unless the site says otherwise.
        let most_cores = containers.config.get("yarn.scheduler.maximum-allocation-vcores");
        let most_cores = most_cores.and_then(|cores| cores.parse().ok()).unwrap_or(2);
        let cores = containers.flags.number("mapreduce.map.cpu.vcores");
        let shape = Shape {
            reads: Io::Direct,
            writes: Io::Direct,
            split_bytes: 0,
            mappers,
            reducers: 0,
            in_master: false,
            sorted: false,
            sort_buffer_mb: 0,
            cores: cores.unwrap_or(if wants_two_cores { most_cores.min(2) } else { 1 }).max(1),
            mapper: containers.sized("map", MAP_ONLY_HEAP_MB, budget + BESIDE_THE_BUDGET),
            reducer: None,
        };
        JobSize { shape, budget }
    }
}

impl fmt::Display for JobSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Shape { mappers, mapper, in_master, .. } = self.shape;
        Tasks(mappers, "mapper", mapper).fmt(f)?;
        f.write_str(if in_master { " in the application master" } else { "" })
    }
}
