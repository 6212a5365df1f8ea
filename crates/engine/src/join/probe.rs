//! The held rows of a join, and the search for each other row's partners among them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use mrjoin_core::error::{Result, bail};
use mrjoin_values::{BATCH_ROWS, Batch, column};

use super::index::{Index, Keys};
use super::joiner::{Joiner, Place};
use super::ranges::RangeIndex;
use crate::key_table::NONE;
use crate::spool::Chunk;

pub struct Held<'a> {
    joiner: &'a Joiner<'a>,
    rows: Batch,
    pub keys: Keys,
    index: Index,
    ranges: Option<RangeIndex>,
    matched: Vec<AtomicBool>,
    /// How many pairs make a batch.
    most_pairs: usize,
}

/// Rows whose keys are equal, side by side.
#[derive(Default)]
struct Pairs {
    probed: Vec<u32>,
    held: Vec<u32>,
}

impl<'a> Held<'a> {
    pub fn new(joiner: &'a Joiner, chunks: Vec<Chunk>) -> Result<Held<'a>> {
        let (join, mut batches) =
            (joiner.join, chunks.into_iter().map(|chunk| chunk.read()).collect::<Result<Vec<_>>>()?);
        let count = batches.iter().map(|batch| batch.rows).sum();
        // A column at a time, so that the rows are never there twice.
        let column = |own: &mrjoin_expr::Column| {
            let parts: Vec<_> = batches.iter_mut().map(|batch| batch.columns.remove(0)).collect();
            if parts.is_empty() {
                column::all_null(&own.ty, 0)
            } else {
                column::concat(&Vec::from_iter(parts.iter().map(|part| &**part)))
            }
        };
        let rows =
            Batch::new(joiner.plan.inputs[join.build as usize].output.iter().map(column).collect(), count);
        let keys = joiner.keys(join.build, &rows)?;
        let index = Index::new(&keys, join.keys.iter().any(|key| key.nulls_match));
        if let Some(row) = index.next.iter().position(|&next| next != NONE).filter(|_| join.is_unique) {
            bail!(
                Check / AllowRepeats,
                "the {} table repeats the key {}",
                join.build,
                joiner.readable_key(&keys, row)
            );
        }
        Ok(Held {
            joiner,
            ranges: joiner.limits(join.build, &rows)?.map(|limits| RangeIndex::new(&index, &limits, count)),
            matched: (0..count).map(|_| AtomicBool::new(false)).collect(),
            most_pairs: rows.rows_for_a_batch(),
            rows,
            keys,
            index,
        })
    }

    /// Gives the batch's pairs, and returns which of its rows have a partner.
    pub fn probe(&self, worker: usize, batch: &Batch, keys: &Keys) -> Result<BooleanBuffer> {
        let Joiner { join, conditions, .. } = self.joiner;
        let firsts = self.index.first_rows(keys);
        let has_key = column::test(&firsts, |first| first != NONE);
        if conditions.is_none() && !join.kind.pairs() {
            for first in has_key
                .set_indices()
                .map(|row| firsts[row])
                .filter(|&first| !self.matched[first as usize].load(Relaxed))
            {
                self.index.rows_from(first).for_each(|row| self.matched[row as usize].store(true, Relaxed));
            }
            return Ok(has_key);
        }
        let mut matched = vec![false; if conditions.is_some() { batch.rows } else { 0 }];
        if self.index.next.is_empty() {
            let probed = column::positions(&has_key);
            let held = if probed.len() == batch.rows {
                firsts
            } else {
                probed.iter().map(|&row| firsts[row as usize]).collect()
            };
            self.give(worker, batch, Pairs { probed, held }, &mut matched)?;
        } else {
            self.give_all_candidates(worker, batch, &firsts, &mut matched)?;
        }
        Ok(if conditions.is_some() { column::test(&matched, |is_matched| is_matched) } else { has_key })
    }

    fn give_all_candidates(
        &self,
        worker: usize,
        batch: &Batch,
        firsts: &[u32],
        matched: &mut [bool],
    ) -> Result<()> {
        let ranges = self.ranges.as_ref().zip(self.joiner.limits(self.joiner.join.build.other(), batch)?);
        let mut pairs = Pairs::default();
        for (row, &first) in firsts.iter().enumerate().filter(|(_, first)| **first != NONE) {
            match &ranges {
                Some((index, limits)) => index.find(first, limits, row, &mut pairs.held),
                None => pairs.held.extend(self.index.rows_from(first)),
            }
            pairs.probed.resize(pairs.held.len(), row as u32);
            if pairs.held.len() >= self.most_pairs {
                self.give(worker, batch, std::mem::take(&mut pairs), matched)?;
            }
        }
        self.give(worker, batch, pairs, matched)
    }

    /// Asks the conditions of some pairs, and gives those that pass.
    fn give(&self, worker: usize, batch: &Batch, pairs: Pairs, matched: &mut [bool]) -> Result<()> {
        let Joiner { join, conditions, given, emit, .. } = self.joiner;
        let (all_probed, all_held) = (UInt32Array::from(pairs.probed), UInt32Array::from(pairs.held));
        let step = 2 * self.most_pairs;
        for start in (0..all_held.len()).step_by(step) {
            let length = step.min(all_held.len() - start);
            let (mut probed, mut held) = (all_probed.slice(start, length), all_held.slice(start, length));
            if let Some((conditions, places)) = conditions {
                let passes = conditions.select(&self.gather(batch, places.iter(), &probed, &held))?;
                let passing = |rows: &UInt32Array| {
                    UInt32Array::from_iter_values(passes.set_indices().map(|own| rows.value(own)))
                };
                (probed, held) = (passing(&probed), passing(&held));
                probed.values().iter().for_each(|&row| matched[row as usize] = true);
            }
            // Reading first spares the threads from taking the flags' cache lines from each other.
            for flag in held
                .values()
                .iter()
                .map(|&row| &self.matched[row as usize])
                .filter(|flag| !flag.load(Relaxed))
            {
                flag.store(true, Relaxed);
            }
            if join.kind.pairs() {
                emit(worker, self.gather(batch, given.iter().flatten(), &probed, &held))?;
            }
        }
        Ok(())
    }

    fn gather<'p>(
        &self,
        batch: &Batch,
        places: impl Iterator<Item = &'p Place>,
        probed: &UInt32Array,
        held: &UInt32Array,
    ) -> Batch {
        let is_each_row_once = self.index.next.is_empty() && probed.len() == batch.rows;
        let column = |&(side, position): &Place| -> ArrayRef {
            match side == self.joiner.join.build {
                true => column::take(&self.rows.columns[position], held),
                false if is_each_row_once => batch.columns[position].clone(),
                false => column::take(&batch.columns[position], probed),
            }
        };
        Batch::new(places.map(column).collect(), held.len())
    }

    /// Once every row of the other side has been here.
    pub fn finish(self) -> Result<()> {
        let starts = (0..self.rows.rows).step_by(BATCH_ROWS).collect();
        self.joiner.execution.workers.for_each(starts, |worker, start| {
            let rows = BATCH_ROWS.min(self.rows.rows - start);
            let columns = self.keys.columns.iter().map(|column| column.slice(start, rows)).collect();
            let keys =
                Keys { columns, nulls: self.keys.nulls.as_ref().map(|nulls| nulls.slice(start, rows)), rows };
            let matched = BooleanBuffer::collect_bool(rows, |row| self.matched[start + row].load(Relaxed));
            self.joiner.conclude(
                worker,
                self.joiner.join.build,
                &self.rows.slice(start..start + rows),
                &keys,
                &matched,
            )
        })
    }
}
