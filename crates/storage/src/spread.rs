//! Among how many tasks work is worth sharing. `docs/performance.md` gives the reasons for the figures.

use std::collections::HashSet;

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::files::{DataFile, StoredBlock};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Each mapper sends each reducer control records, and each reducer fetches from each mapper.
pub const MOST_MAPPERS: u64 = 10_000;
const MOST_REDUCERS: u64 = 1000;

/// A task takes seconds to start, and then reads hundreds of megabytes a second.
const SMALLEST_SHARE: u64 = 256 * MIB;
const LARGEST_SHARE: u64 = 2 * GIB;
const ON_ONE_HOST: u64 = 8 * GIB;

#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    /// The machines that hold the input. One stands for any case in which none is nearer to it than another.
    pub hosts: u64,
    /// In Gbit/s.
    pub network: u64,
    /// The bytes for each mapper, if the user says.
    pub split: Option<u64>,
}

impl Spread {
    /// Counts the hosts that some of the files are on.
    pub fn of(files: &[&DataFile], network: u64, split: Option<u64>) -> Result<Spread> {
        const LOOKED_AT: usize = 256;
        let blocks = blocks_of(&Vec::from_iter(
            files.iter().copied().step_by(files.len().div_ceil(LOOKED_AT).max(1)),
        ))?;
        let hosts: HashSet<_> = blocks.iter().flatten().flat_map(|block| &block.hosts).collect();
        Ok(Spread { hosts: hosts.len().max(1) as u64, network, split })
    }

    /// What one task reads in about the time that it takes to start others. Among several hosts, most of that comes
    /// through its own link.
    pub fn one_task(self) -> u64 {
        self.split.unwrap_or(if self.hosts > 1 { (self.network * GIB).min(ON_ONE_HOST) } else { ON_ONE_HOST })
    }

    pub fn tasks_for(self, bytes: u64) -> u64 {
        match self.split {
            Some(split) => bytes.div_ceil(split.max(1)).clamp(1, MOST_MAPPERS),
            None if bytes <= self.one_task() => 1,
            None => self.shares_of(bytes).min(MOST_MAPPERS),
        }
    }

    pub fn reducers_for(self, bytes: u64) -> u64 {
        self.shares_of(bytes).min(MOST_REDUCERS)
    }

    /// Every host gets two, while they are large enough.
    pub fn shares_of(self, bytes: u64) -> u64 {
        bytes.div_ceil(LARGEST_SHARE).max((bytes / SMALLEST_SHARE).min(2 * self.hosts)).max(1)
    }
}

/// For each file, where its blocks are.
pub fn blocks_of(files: &[&DataFile]) -> Result<Vec<Vec<StoredBlock>>> {
    let mut blocks = Vec::new();
    for run in files.chunk_by(|a, b| a.location.fs.prefix() == b.location.fs.prefix()) {
        let (first, paths) =
            (&run[0].location, Vec::from_iter(run.iter().map(|file| file.location.path.as_str())));
        blocks.extend(first.fs.blocks(&paths).context(Kind::Input, first)?);
    }
    Ok(blocks)
}
