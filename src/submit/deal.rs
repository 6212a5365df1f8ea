//! Deals files out to mappers that read HDFS themselves, so that each one's share lies on one host.

use std::collections::BTreeMap;
use std::ops::Range;

use mrjoin_core::error::Result;
use mrjoin_core::files::{DataFile, Status, StoredBlock};
use mrjoin_storage::Mounts;
use serde::{Deserialize, Serialize};

/// A range of a file. `of` says what the file is to the job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice<T> {
    pub uri: String,
    /// As planned. The time is 0 for a file that was uploaded since.
    pub status: Status,
    pub nesting: usize,
    pub range: Range<u64>,
    pub of: T,
}

impl<T> Slice<T> {
    pub fn whole(DataFile { location, status, nesting }: &DataFile, of: T) -> Slice<T> {
        Slice { uri: location.uri(), status: *status, nesting: *nesting, range: 0..status.size, of }
    }

    pub fn file(&self, mounts: &mut Mounts) -> Result<DataFile> {
        Ok(DataFile { location: mounts.locate(&self.uri)?, status: self.status, nesting: self.nesting })
    }

    pub fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }
}

pub struct Card<T> {
    pub slice: Slice<T>,
    pub may_cut: bool,
    /// Empty if they are not known.
    pub blocks: Vec<StoredBlock>,
}

pub struct Share<T> {
    /// Empty if it lies on none in particular.
    pub host: String,
    pub slices: Vec<Slice<T>>,
}

impl<T> Share<T> {
    pub fn empty() -> Share<T> {
        Share { host: String::new(), slices: Vec::new() }
    }
}

/// There is always a share. Each has about `task_bytes`.
pub fn deal<T: Clone>(files: impl IntoIterator<Item = Card<T>>, task_bytes: u64) -> Vec<Share<T>> {
    let mut piles = BTreeMap::<String, (u64, Vec<(Slice<T>, bool)>)>::new();
    for Card { slice, may_cut, mut blocks } in files {
        if !may_cut || blocks.last().is_none_or(|last| last.range.end != slice.range.end) {
            let hosts = blocks.into_iter().next().map_or(Vec::new(), |first| first.hosts);
            blocks = vec![StoredBlock { range: slice.range.clone(), hosts }];
        }
        for StoredBlock { range, hosts } in blocks {
            let emptiest = hosts.into_iter().min_by_key(|host| piles.get(host).map_or(0, |(load, _)| *load));
            let (load, pile) = piles.entry(emptiest.unwrap_or_default()).or_default();
            *load += range.end - range.start;
            match pile.last_mut().filter(|_| range.start > 0) {
                Some((last, _)) if last.uri == slice.uri && last.range.end == range.start => {
                    last.range.end = range.end
                }
                _ => pile.push((Slice { range, ..slice.clone() }, may_cut)),
            }
        }
    }
    let (mut shares, mut rest) = (Vec::new(), Vec::new());
    for (host, (load, pile)) in piles {
        // A host with very little is not worth a task of its own.
        if host.is_empty() || load < task_bytes / 4 {
            rest.extend(pile);
        } else {
            let tasks = ((load + task_bytes / 2) / task_bytes).max(1);
            shares.extend(
                fill(pile, load.div_ceil(tasks))
                    .into_iter()
                    .map(|slices| Share { host: host.clone(), slices }),
            );
        }
    }
    shares.extend(fill(rest, task_bytes).into_iter().map(|slices| Share { host: String::new(), slices }));
    shares.extend(shares.is_empty().then(Share::empty));
    shares
}

/// Each slice comes with whether it may be cut.
fn fill<T: Clone>(pile: Vec<(Slice<T>, bool)>, task_bytes: u64) -> Vec<Vec<Slice<T>>> {
    const MOST_FILES: usize = 2000;
    let mut tasks: Vec<Vec<Slice<T>>> = Vec::new();
    let mut room = 0;
    for (mut rest, may_cut) in pile {
        loop {
            if room == 0 || tasks.last().is_some_and(|task| task.len() == MOST_FILES) {
                tasks.push(Vec::new());
                room = task_bytes;
            }
            let Range { start, end } = rest.range;
            // A file's first slice must be long enough for its titles and header.
            let least = if start == 0 { task_bytes.min(1 << 20) } else { 0 };
            let cut = if may_cut { end.min(start + room.max(least)) } else { end };
            tasks.last_mut().expect("one was just made").push(Slice { range: start..cut, ..rest.clone() });
            room = room.saturating_sub(cut - start);
            rest.range.start = cut;
            if cut == end {
                break;
            }
        }
    }
    tasks
}

#[cfg(test)]
mod tests {
    use mrjoin_core::files::FileType;

    use super::*;

    /// Its blocks of 128 MiB each lie on three of 200 hosts.
    fn file(number: u64, size: u64) -> Card<()> {
        let block = |start: u64| {
            let host = |copy: u64| {
                format!(
                    "host{}",
                    mrjoin_core::shuffle::stable_hash(format!("{number} {start} {copy}").as_bytes()) % 200
                )
            };
            StoredBlock { range: start..size.min(start + (128 << 20)), hosts: (0..3).map(host).collect() }
        };
        let status = Status { file_type: FileType::Regular, size, modified: 1 };
        let slice = Slice { uri: number.to_string(), status, nesting: 1, range: 0..size, of: () };
        Card { slice, may_cut: true, blocks: (0..size).step_by(128 << 20).map(block).collect() }
    }

    #[test]
    fn shares_are_few_even_and_each_on_one_host() {
        const TASK: u64 = 2 << 30;
        for (files, size, tasks) in [(100_000, 2 << 20, 100..=200), (10_000, 1_000_000_000, 4500..=4800)] {
            let shares = deal((0..files).map(|number| file(number, size)), TASK);
            assert!(tasks.contains(&shares.len()), "{}", shares.len());
            let mut ranges = vec![Vec::new(); files as usize];
            for Share { host, slices } in &shares {
                assert!(slices.iter().map(Slice::bytes).sum::<u64>() <= TASK / 2 * 3);
                for Slice { uri, range, .. } in slices {
                    let number = uri.parse().unwrap();
                    let blocks = file(number, size).blocks.into_iter();
                    assert!(
                        blocks
                            .filter(|block| block.range.start < range.end && range.start < block.range.end)
                            .all(|block| block.hosts.contains(host))
                    );
                    ranges[number as usize].push(range.clone());
                }
            }
            for mut ranges in ranges {
                ranges.sort_by_key(|range| range.start);
                assert_eq!(
                    ranges.iter().try_fold(0, |end, range| (range.start == end).then_some(range.end)),
                    Some(size)
                );
            }
        }
    }
}
