//! How much memory a stage's tasks get. Their joins, aggregates and sorts spill beyond it.

use std::fmt;

use mrjoin_sql::stages::Stage;

use crate::submit::shape::{Containers, GIB, Io, MAP_ONLY_HEAP_MB, MIB, SMALL_INPUT, Shape, Tasks};

const LEAST_BUDGET: u64 = 256 * MIB;
const LARGEST_HELD: u64 = GIB;
/// A task's joins get half of its budget, and an estimate may be somewhat too low.
const BUDGET_FOR_EACH_HELD: u64 = 3;
/// The executable, blocks on their way, a filter of keys, and Hadoop's client if a write needs it.
const BESIDE_THE_BUDGET: u64 = 256 * MIB;

pub struct Sizing<'a> {
    pub containers: Containers<'a>,
    pub memory: Option<u64>,
    pub may_use_master: bool,
}

pub struct JobSize {
    pub shape: Shape,
    /// Of a mapper, and of a reducer.
    pub budgets: [u64; 2],
}

impl Sizing<'_> {
    pub fn most_held(&self) -> u64 {
        self.budget("map", MAP_ONLY_HEAP_MB, LARGEST_HELD * BUDGET_FOR_EACH_HELD) / BUDGET_FOR_EACH_HELD
    }

    fn budget(&self, phase: &str, heap_mb: u64, wanted: u64) -> u64 {
        let room = self.containers.room(phase, heap_mb);
        self.memory
            .unwrap_or(wanted.max(LEAST_BUDGET))
            .min(room.saturating_sub(BESIDE_THE_BUDGET).max(room / 2))
    }

    pub fn of(&self, stage: &Stage, mappers: u64) -> JobSize {
        let (containers, sizes, reducers) = (self.containers, stage.sizes, stage.reducers as u64);
        let (is_alone, for_held) = (
            (mappers, reducers) == (1, 0),
            sizes.held.map(|bytes| bytes.saturating_mul(BUDGET_FOR_EACH_HELD)),
        );
        let sort_buffer_mb =
            if reducers > 0 { containers.sort_buffer_mb(sizes.shuffled / mappers) } else { 0 };
        let heaps = [MAP_ONLY_HEAP_MB + sort_buffer_mb, containers.reducer_heap_mb(sizes.shuffled)];
        let for_mapper =
            if is_alone { (sizes.input / 2).min(4 * GIB) } else { (sizes.input / mappers / 4).min(GIB / 2) };
        let for_reducer = (sizes.shuffled / reducers.max(1)).min(GIB) * 2;
        let budgets = [
            self.budget("map", heaps[0], for_held[0].saturating_add(for_mapper)),
            self.budget("reduce", heaps[1], for_held[1].saturating_add(for_reducer)),
        ];
        // Any node that can run a master and a task has two cores, unless the site says otherwise.
        let most_cores = containers
            .config
            .get("yarn.scheduler.maximum-allocation-vcores")
            .and_then(|cores| cores.parse().ok())
            .unwrap_or(2);
        let is_small = sizes.input < SMALL_INPUT;
        let shape = Shape {
            reads: Io::Direct,
            writes: Io::Direct,
            split_bytes: stage
                .streamed
                .iter()
                .map(|input| input.file.status.size)
                .sum::<u64>()
                .div_ceil(mappers),
            mappers,
            reducers,
            in_master: self.may_use_master && (is_alone || (is_small && mappers <= 8 && reducers <= 1)),
            sorted: false,
            sort_buffer_mb,
            cores: containers
                .flags
                .number("mapreduce.map.cpu.vcores")
                .unwrap_or(if is_alone && !is_small { most_cores.min(2) } else { 1 })
                .max(1),
            mapper: containers.sized("map", heaps[0], budgets[0] + BESIDE_THE_BUDGET),
            reducer: (reducers > 0)
                .then(|| containers.sized("reduce", heaps[1], budgets[1] + BESIDE_THE_BUDGET)),
        };
        JobSize { shape, budgets }
    }
}

impl fmt::Display for JobSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Shape { mappers, reducers, mapper, reducer, in_master, .. } = self.shape;
        Tasks(mappers, "mapper", mapper).fmt(f)?;
        reducer.map_or(Ok(()), |reducer| write!(f, " and {}", Tasks(reducers, "reducer", reducer)))?;
        f.write_str(if in_master { " in the application master" } else { "" })
    }
}
