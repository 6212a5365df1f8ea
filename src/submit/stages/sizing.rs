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

pub struct Sizing<'a> {
    pub containers: Containers<'a>,
    pub memory: Option<u64>,
    pub may_use_master: bool,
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

    pub fn of(&self, stage: &Stage, mappers: u64) -> JobSize {
        let (containers, sizes, is_alone) = (self.containers, stage.sizes, mappers == 1);
        let for_its_share = (sizes.input / mappers / 2).min(if is_alone { 4 * GIB } else { GIB });
        let budget =
            self.budget(sizes.held.saturating_mul(BUDGET_FOR_EACH_HELD).saturating_add(for_its_share));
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
            reducers: 0,
            in_master: self.may_use_master && (is_alone || (is_small && mappers <= 8)),
            sorted: false,
            sort_buffer_mb: 0,
            cores: containers
                .flags
                .number("mapreduce.map.cpu.vcores")
                .unwrap_or(if is_alone && !is_small { most_cores.min(2) } else { 1 })
                .max(1),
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
