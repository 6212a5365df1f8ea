//! A result as `name=value` folders, which its last columns name.
//!
//! Rows wait in memory, so that a small partition is one file that is written at once. When too many wait, the
//! partition that has most of them is written out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, AsArray, UInt32Array};
use mrjoin_core::error::{Result, bail};
use mrjoin_core::parallel::{self, lock};
use mrjoin_values::{Batch, Lump, keys};

use super::Sink;
use crate::partition;

/// More stay closed, and go on in a further file.
const MOST_OPEN: usize = 48;

pub fn check_partition_count(count: usize, most: usize) -> Result<()> {
    // More than Hive's own limit is nearly always a wrong column.
    if count > most {
        bail!(
            Output,
            "the result has more than the limit of {most} partitions; SET hive.exec.max.dynamic.partitions to allow more"
        );
    }
    Ok(())
}

/// Makes a sink for a partition such as `day=2026-01-01/hour=3`. The number counts that partition's files.
pub type Opener<'a> = dyn Fn(&str, usize) -> Result<Arc<dyn Sink>> + Send + Sync + 'a;

pub struct Partitions<'a> {
    /// Their values are strings, and an empty one is NULL.
    pub columns: &'a [String],
    pub open: &'a Opener<'a>,
    pub most: usize,
    pub memory: usize,
    /// How many files are finished at a time. On HDFS that is mostly waiting.
    pub finishers: usize,
    pub lump: Lump,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    partitions: HashMap<String, Partition>,
    waiting_bytes: usize,
    open: usize,
}

#[derive(Default)]
struct Partition {
    waiting: Vec<Batch>,
    waiting_bytes: usize,
    files: Arc<Mutex<Files>>,
    has_open_file: bool,
}

#[derive(Default)]
struct Files {
    begun: usize,
    open: Option<Arc<dyn Sink>>,
}

impl Partitions<'_> {
    /// Each partition's name, and its rows.
    fn split(&self, batch: &Batch) -> Vec<(String, Batch)> {
        let stored = batch.columns.len() - self.columns.len();
        let (data, values) = (batch.select(&Vec::from_iter(0..stored)), &batch.columns[stored..]);
        let ranks = keys::comparable_rows(values, values.iter().map(|_| Default::default()));
        let mut groups = foldhash::HashMap::<_, Vec<u32>>::default();
        (0..batch.rows).for_each(|row| groups.entry(ranks.row(row)).or_default().push(row as u32));
        let part = |rows: Vec<u32>| {
            let first = rows[0] as usize;
            let own = values.iter().map(|column| {
                if column.is_valid(first) { column.as_binary_view().value(first) } else { b"" }
            });
            let name = partition::name(self.columns.iter().zip(own));
            (
                name,
                if rows.len() == batch.rows { data.clone() } else { data.take(&UInt32Array::from(rows)) }
                    .compact(),
            )
        };
        groups.into_values().map(part).collect()
    }

    fn write_out(
        &self,
        name: &str,
        batches: Vec<Batch>,
        files: &Mutex<Files>,
        stays_open: bool,
    ) -> Result<()> {
        let mut files = lock(files);
        if files.open.is_none() && !batches.is_empty() {
            files.open = Some((self.open)(name, files.begun)?);
            files.begun += 1;
        }
        let Some(sink) = files.open.take() else { return Ok(()) };
        Batch::coalesced(batches).try_for_each(|batch| sink.write(&batch))?;
        if stays_open { files.open.insert(sink).flush() } else { sink.finish() }
    }

    fn add(&self, batch: &Batch) -> Result<()> {
        let parts = self.split(batch);
        let mut state = lock(&self.state);
        for (name, part) in parts {
            let bytes = part.bytes() + 200 * part.columns.len();
            let partition = state.partitions.entry(name).or_default();
            partition.waiting.push(part);
            partition.waiting_bytes += bytes;
            state.waiting_bytes += bytes;
        }
        check_partition_count(state.partitions.len(), self.most)?;
        while state.waiting_bytes > self.memory {
            let has_room = state.open < MOST_OPEN;
            let (name, fullest) =
                state.partitions.iter_mut().max_by_key(|(_, own)| own.waiting_bytes).expect("some rows wait");
            let (name, batches, files) =
                (name.clone(), std::mem::take(&mut fullest.waiting), fullest.files.clone());
            let (bytes, opens) =
                (std::mem::take(&mut fullest.waiting_bytes), has_room && !fullest.has_open_file);
            fullest.has_open_file |= opens;
            let stays_open = fullest.has_open_file;
            state.waiting_bytes -= bytes;
            state.open += usize::from(opens);
            drop(state);
            self.write_out(&name, batches, &files, stays_open)?;
            state = lock(&self.state);
        }
        Ok(())
    }
}

impl Sink for Partitions<'_> {
    fn write(&self, batch: &Batch) -> Result<()> {
        self.lump.add(batch).map_or(Ok(()), |lump| self.add(&lump))
    }

    fn finish(&self) -> Result<()> {
        self.lump.rest().map_or(Ok(()), |rest| self.add(&rest))?;
        let all = std::mem::take(&mut *lock(&self.state)).partitions;
        parallel::try_for_each(self.finishers, all.into_iter(), |(name, own)| {
            self.write_out(&name, own.waiting, &own.files, false)
        })
    }
}
