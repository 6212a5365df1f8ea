//! A result as `name=value` folders. Its rows come sorted by its last columns, which name them, so one is open at a time.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::compute::partition;
use mrjoin_core::error::{Result, bail};
use mrjoin_core::parallel::lock;

use super::Sink;
use crate::catalog::partition_name;
use crate::failure::Ours;
use crate::values::format::formatter;

pub fn check_partition_count(count: usize) -> Result<()> {
    // Hive's own limit. More is nearly always a wrong column.
    const MOST: usize = 1000;
    if count > MOST {
        bail!(
            Output,
            "the result has more than the limit of {MOST} partitions; write it in several statements"
        );
    }
    Ok(())
}

/// Makes the sink of a partition, from a name such as `day=2026-01-01/hour=3`.
pub type Opener = Box<dyn Fn(&str) -> Result<Arc<dyn Sink>> + Send + Sync>;

pub struct Partitions {
    columns: Vec<String>,
    open: Opener,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    name: String,
    sink: Option<Arc<dyn Sink>>,
    opened: HashSet<String>,
}

impl Partitions {
    pub fn new(columns: Vec<String>, open: Opener) -> Partitions {
        Partitions { columns, open, current: Mutex::default() }
    }
}

impl Sink for Partitions {
    fn write(&self, batch: &RecordBatch) -> Result<()> {
        let stored = batch.num_columns() - self.columns.len();
        let (keys, data, mut current) = (
            &batch.columns()[stored..],
            batch.project(&Vec::from_iter(0..stored)).ours()?,
            lock(&self.current),
        );
        for run in partition(keys).ours()?.ranges() {
            let mut values = vec![Vec::new(); keys.len()];
            for (key, value) in keys.iter().zip(&mut values).filter(|(key, _)| key.is_valid(run.start)) {
                formatter(key)?(run.start, value);
            }
            let name = partition_name(self.columns.iter().zip(values));
            if name != current.name {
                if !current.opened.insert(name.clone()) {
                    bail!(Data, "different values would share the partition {name}");
                }
                check_partition_count(current.opened.len())?;
                current.sink.take().map_or(Ok(()), |sink| sink.finish())?;
                (current.sink, current.name) = (Some((self.open)(&name)?), name);
            }
            current.sink.as_ref().map_or(Ok(()), |sink| sink.write(&data.slice(run.start, run.len())))?;
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        lock(&self.current).sink.take().map_or(Ok(()), |sink| sink.finish())
    }
}
