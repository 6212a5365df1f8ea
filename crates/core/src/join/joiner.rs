//! The join of rows of text: `build` one side, `seal`, `probe` with the other, `finish`.

use std::sync::Mutex;

use super::key::{NULL, null_word, null_word_matches, readable};
use super::output::Output;
use super::{Block, Build, Partition, Scatter, Sink, Table};
use crate::account::Account;
use crate::error::{Error, Result, bail, error};
use crate::parallel::{self, lock_soon};
use crate::plan::Plan;
use crate::rows::LONG_ROW;
use crate::text::size;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub bytes: u64,
    /// Spilling gives up the streamed side's order, which a map-side join promises.
    pub may_spill: bool,
}

/// What each thread has to itself.
pub struct Worker<'a> {
    output: Output<'a>,
    scatter: Scatter,
    block: Block,
}

impl<'a> Worker<'a> {
    pub fn new(plan: &'a Plan, sink: &'a dyn Sink) -> Worker<'a> {
        Worker { output: Output::new(plan, sink), scatter: Scatter::default(), block: Block::default() }
    }

    pub fn account(&mut self) -> &mut Account {
        &mut self.output.account
    }

    pub fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    /// Writes the last rows.
    pub fn close(self) -> Result<Account> {
        self.output.close()
    }
}

pub struct Joiner<'a> {
    plan: &'a Plan,
    budget: Budget,
    build: Build,
    /// Whether a held key is the word `null`, and must not match.
    holds_null_word: bool,
}

impl<'a> Joiner<'a> {
    pub fn new(plan: &'a Plan, budget: Budget) -> Joiner<'a> {
        Joiner { plan, budget, build: Build::new(budget.bytes), holds_null_word: false }
    }

    pub fn build(&mut self, block: &Block) -> Result<()> {
        let Plan { how, tracks_held, unique, key_parts, joins_null_words, .. } = *self.plan;
        let mut records = block.records().inspect(|record| {
            self.holds_null_word |= !joins_null_words && null_word(record.key, key_parts).is_some();
        });
        if self.budget.may_spill {
            return self.build.insert(records);
        }
        let (table, only_keys_matter) = (self.build.table_mut(), !how.pairs() && !tracks_held && !unique);
        if !records.all(|record| {
            table.insert(record) || (only_keys_matter && table.drop_repeats() && table.insert(record))
        }) {
            bail!(
                Memory / HoldLess,
                "the {} table does not fit in {}",
                self.plan.held,
                size(self.budget.bytes)
            );
        }
        Ok(())
    }

    pub fn seal(&mut self, threads: usize) -> Result<()> {
        self.build.seal(threads)?;
        self.check_unique()
    }

    fn check_unique(&self) -> Result<()> {
        match self.build.table().and_then(Table::repeated_key) {
            Some(key) if self.plan.unique => Err(repeated(self.plan, key)),
            _ => Ok(()),
        }
    }

    pub fn probe(&self, block: &Block, worker: &mut Worker) -> Result<()> {
        let Some(table) = self.build.table() else {
            return self.build.defer(block, &mut worker.scatter);
        };
        let output = &mut worker.output;
        let (pairs, side, tracks_held) = (self.plan.how.pairs(), self.plan.streamed(), self.plan.tracks_held);
        table.look_up(
            block.records(),
            #[inline(always)]
            |streamed, group| {
                if let Some(group) = group {
                    if self.holds_null_word {
                        refuse_null_word(self.plan, streamed.key)?;
                    }
                    if tracks_held {
                        table.mark_all(group);
                    }
                    if pairs {
                        table.for_each_member(
                            group,
                            #[inline(always)]
                            |held| output.pair(streamed, held),
                        )?;
                    }
                }
                output.settle(side, streamed, group.is_some())
            },
        )
    }

    /// Joins whatever was spilled and settles the held rows. The joiner is then empty, and ready for more.
    pub fn finish(&mut self, workers: &mut [Worker]) -> Result<()> {
        self.settle_held(&mut workers[0].output)?;
        while let Some(partition) = self.build.next_partition(workers.len())? {
            if partition.is_one_key {
                self.join_one_key(&partition, &mut workers[0].output)
            } else {
                self.join_partition(&partition, workers)
            }?;
        }
        self.holds_null_word = false;
        Ok(())
    }

    fn settle_held(&self, output: &mut Output) -> Result<()> {
        let (Some(table), side) = (self.build.table().filter(|_| self.plan.tracks_held), self.plan.held)
        else {
            return Ok(());
        };
        table.entries().try_for_each(|entry| output.settle(side, table.at(entry), table.is_marked(entry)))
    }

    fn join_partition(&mut self, partition: &Partition, workers: &mut [Worker]) -> Result<()> {
        self.check_unique()?;
        let streamed = Mutex::new(partition.probe_side());
        parallel::repeat(workers, |worker| {
            let mut block = std::mem::take(&mut worker.block);
            let mut blocks = lock_soon(&streamed);
            let more = blocks.next_block(&mut block)?;
            // A long row keeps the other threads from reading theirs.
            let turn = Some(blocks).filter(|_| block.bytes.len() > LONG_ROW);
            self.probe(&block, worker)?;
            worker.block = if turn.is_some() { Block::default() } else { block };
            Ok(more)
        })?;
        self.settle_held(&mut workers[0].output)
    }

    /// Every record here has the same key, so a nested loop does no more work than the output needs.
    fn join_one_key(&self, partition: &Partition, output: &mut Output) -> Result<()> {
        let Plan { held: held_side, how, .. } = self.plan;
        let (mut outer, mut inner) = (Block::default(), Block::default());
        let mut streamed_blocks = partition.probe_side();
        let mut matched = false;
        while streamed_blocks.next_block(&mut outer)? {
            matched = outer.records().all(|record| record.key != NULL);
            outer.records().take(1).try_for_each(|record| refuse_null_word(self.plan, record.key))?;
            let mut blocks = partition.build_side();
            while matched && how.pairs() && blocks.next_block(&mut inner)? {
                for streamed in outer.records() {
                    inner.records().try_for_each(|held| output.pair(streamed, held))?;
                }
            }
            outer
                .records()
                .try_for_each(|streamed| output.settle(self.plan.streamed(), streamed, matched))?;
        }
        let (mut blocks, mut seen) = (partition.build_side(), false);
        while blocks.next_block(&mut inner)? {
            for held in inner.records() {
                if std::mem::replace(&mut seen, true) && self.plan.unique && held.key != NULL {
                    return Err(repeated(self.plan, held.key));
                }
                output.settle(*held_side, held, matched)?;
            }
        }
        Ok(())
    }
}

fn repeated(plan: &Plan, key: &[u8]) -> Error {
    error!(Check / AllowRepeats, "the {} table repeats the key {}", plan.held, readable(key, plan.key_parts))
}

#[cold]
fn refuse_null_word(plan: &Plan, key: &[u8]) -> Result<()> {
    match null_word(key, plan.key_parts).filter(|_| !plan.joins_null_words).map(String::from_utf8_lossy) {
        Some(word) => Err(null_word_matches(&word)),
        None => Ok(()),
    }
}
