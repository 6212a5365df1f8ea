//! The packed shuffle for parts that are sorted by key.
//!
//! A mapper sorts its rows a run at a time, and cuts each run into blocks. Hadoop sorts only the blocks, by their
//! first keys, and the reducer merges them. It then has about one block of each run and side open.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use crate::cpu::prefetch;
use crate::error::Result;
use crate::join::{Block, Joiner, Record, Worker};

/// A mapper's memory for the rows that it has yet to sort.
const RUN: usize = 64 << 20;
const LARGEST_BLOCK: usize = 64 << 10;

/// About how many runs these rows fill. Each mapper also ends with one that is not full.
pub fn full_runs(rows: u64, record_bytes: u64) -> u64 {
    (record_bytes + rows * size_of::<IndexEntry>() as u64) / RUN as u64
}

/// The largest blocks with which a reducer stays within `memory`, when mappers send this many runs.
pub fn block_size(runs: u64, memory: u64) -> usize {
    (memory / (2 * runs.max(1))).min(LARGEST_BLOCK as u64) as usize
}

/// Compares as the key's first eight bytes do.
#[inline]
fn prefix(key: &[u8]) -> u64 {
    key.iter()
        .zip((0..64).step_by(8).rev())
        .fold(0, |prefix, (&byte, shift)| prefix | u64::from(byte) << shift)
}

/// A record's group, its key's prefix, and its offset.
type IndexEntry = (u32, u64, u32);

#[derive(Default)]
pub(super) struct Run {
    records: Vec<u8>,
    index: Vec<IndexEntry>,
}

impl Run {
    #[inline]
    pub fn push(&mut self, group: u32, record: Record) {
        self.index.push((group, prefix(record.key), self.records.len() as u32));
        record.write_to(&mut self.records);
    }

    pub fn is_full(&self) -> bool {
        self.records.len() + size_of_val(&self.index[..]) >= RUN
    }

    /// Empties the run, in blocks of one group each. Rows of one key keep their order.
    pub fn drain(&mut self, size: usize, mut send: impl FnMut(u32, &Block) -> Result<()>) -> Result<()> {
        let at =
            |offset: u32| Record::take(&mut &self.records[offset as usize..]).expect("a record starts here");
        self.index.sort_unstable();
        for alike in self.index.chunk_by_mut(|a, b| (a.0, a.1) == (b.0, b.1)) {
            alike.sort_by_key(|&(.., offset)| at(offset).key);
        }
        let mut block = Block::default();
        for group in self.index.chunk_by(|a, b| a.0 == b.0) {
            for (position, &(number, _, offset)) in group.iter().enumerate() {
                let ahead = group.get(position + 8).map_or(0, |later| later.2 as usize);
                [0, 64, 128]
                    .into_iter()
                    .for_each(|line| prefetch(self.records.as_ptr().wrapping_add(ahead + line)));
                let record = at(offset);
                if !block.bytes.is_empty() && block.bytes.len() + record.size() > size {
                    send(number, &block)?;
                    block.bytes.clear();
                }
                record.write_to(&mut block.bytes);
            }
            send(group[0].0, &block)?;
            block.bytes.clear();
        }
        self.records.clear();
        self.index.clear();
        Ok(())
    }
}

/// Gives rows in the order of their keys, and a key's held rows before its streamed ones.
#[derive(Default)]
pub(super) struct Merge {
    open: BinaryHeap<Cursor>,
    blocks: u64,
}

impl Merge {
    /// Takes the next block, after giving all rows that need not wait for it.
    pub fn push(&mut self, block: Block, is_streamed: bool, keys: &mut KeyByKey) -> Result<()> {
        let Some(first) = block.records().next() else { return Ok(()) };
        self.blocks += 1;
        let cursor = Cursor { prefix: prefix(first.key), is_streamed, number: self.blocks, offset: 0, block };
        self.give_before(Some(&cursor), keys)?;
        self.open.push(cursor);
        Ok(())
    }

    pub fn finish(mut self, mut keys: KeyByKey) -> Result<()> {
        self.give_before(None, &mut keys)?;
        keys.end_key()
    }

    fn give_before(&mut self, limit: Option<&Cursor>, keys: &mut KeyByKey) -> Result<()> {
        while let Some(mut first) =
            self.open.peek_mut().filter(|first| limit.is_none_or(|limit| **first > *limit))
        {
            let record = first.record();
            keys.take(record, first.is_streamed)?;
            first.offset += record.size();
            match Record::take(&mut &first.block.bytes[first.offset..]) {
                Some(next) => first.prefix = prefix(next.key),
                None => drop(PeekMut::pop(first)),
            }
        }
        Ok(())
    }
}

/// The greatest is the one whose row comes first.
struct Cursor {
    prefix: u64,
    is_streamed: bool,
    number: u64,
    offset: usize,
    block: Block,
}

impl Cursor {
    #[inline]
    fn record(&self) -> Record<'_> {
        Record::take(&mut &self.block.bytes[self.offset..]).expect("an open block has a record left")
    }
}

impl Ord for Cursor {
    #[inline]
    fn cmp(&self, other: &Cursor) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| {
            (other.record().key, other.is_streamed, other.number).cmp(&(
                self.record().key,
                self.is_streamed,
                self.number,
            ))
        })
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Cursor) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Cursor) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// Joins the merged rows, one key at a time.
pub(super) struct KeyByKey<'a, 'p> {
    joiner: &'a mut Joiner<'p>,
    workers: &'a mut [Worker<'p>; 1],
    key: Vec<u8>,
    /// Whether the key's held rows have all come.
    is_sealed: bool,
    pending: Block,
}

impl<'a, 'p> KeyByKey<'a, 'p> {
    pub fn new(joiner: &'a mut Joiner<'p>, workers: &'a mut [Worker<'p>; 1]) -> KeyByKey<'a, 'p> {
        KeyByKey { joiner, workers, key: Vec::new(), is_sealed: false, pending: Block::default() }
    }

    fn take(&mut self, record: Record, is_streamed: bool) -> Result<()> {
        if record.key != self.key {
            self.end_key()?;
            record.key.clone_into(&mut self.key);
        }
        if is_streamed {
            self.seal()?;
        }
        record.write_to(&mut self.pending.bytes);
        if self.pending.bytes.len() >= LARGEST_BLOCK { self.pass_on() } else { Ok(()) }
    }

    fn pass_on(&mut self) -> Result<()> {
        match self.is_sealed {
            true => self.joiner.probe(&self.pending, &mut self.workers[0])?,
            false => self.joiner.build(&self.pending)?,
        }
        self.pending.bytes.clear();
        Ok(())
    }

    fn seal(&mut self) -> Result<()> {
        if !self.is_sealed {
            self.pass_on()?;
            self.joiner.seal(1)?;
            self.is_sealed = true;
        }
        Ok(())
    }

    fn end_key(&mut self) -> Result<()> {
        self.seal()?;
        self.pass_on()?;
        self.is_sealed = false;
        self.joiner.finish(self.workers)
    }
}
