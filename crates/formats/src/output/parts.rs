//! A result as the part files of a folder that is not yet in place.

use std::sync::Mutex;

use mrjoin_core::error::Result;
use mrjoin_core::files::Location;
use mrjoin_core::parallel::{self, lock};
use mrjoin_core::rows::Codec;
use mrjoin_values::{BATCH_ROWS, Lump};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::partitions::Partitions;
use super::{Output, Sink};

#[derive(Clone, Serialize, Deserialize)]
pub struct PartFormat {
    pub output: Output,
    /// The names of the further columns, after the output's, whose values name partitions.
    pub dynamic: Vec<String>,
    pub most_partitions: usize,
    pub suffix: String,
    pub codec: Option<Codec>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    /// Below the folder that was written.
    pub path: String,
    pub bytes: u64,
    /// Such as `day=2026-01-01`; empty if there are none.
    pub partition: String,
}

impl PartFormat {
    /// Has `fill` write rows to files whose names start with `name`. Each partition has a folder that is named by a
    /// hash, so Hadoop never sees the user's values.
    pub fn write(
        &self,
        folder: &Location,
        name: &str,
        threads: usize,
        memory: u64,
        fill: &mut dyn FnMut(&dyn Sink) -> Result<()>,
    ) -> Result<Vec<Written>> {
        folder.make_folder()?;
        let (files, memory) = (Mutex::new(Vec::new()), memory as usize);
        let open = |partition: &str, number: usize| {
            let below = format!("{:032x}", xxh3_128(partition.as_bytes()));
            let name = if number == 0 {
                format!("{name}{}", self.suffix)
            } else {
                format!("{name}-{number}{}", self.suffix)
            };
            // Each of many partitions would otherwise have threads and buffers of its own.
            let writer = folder.join(&below).create_part(
                &name,
                self.codec,
                if self.dynamic.is_empty() { threads } else { 1 },
            )?;
            let path = format!("{below}/{name}{}", self.codec.map_or("", Codec::suffix));
            lock(&files).push(Written { path, bytes: 0, partition: partition.into() });
            self.output.sink(&folder.parent().to_string(), writer, memory / (8 * threads))
        };
        let mut complete = |sink: &dyn Sink| fill(sink).and_then(|()| sink.finish());
        if self.dynamic.is_empty() {
            complete(&*open("", 0)?)?;
        } else {
            let finishers = threads.max(folder.calls_at_a_time());
            let (columns, most, state) = (&self.dynamic[..], self.most_partitions, Mutex::default());
            complete(&Partitions {
                columns,
                open: &open,
                most,
                memory: (memory / 4).min(1 << 30),
                finishers,
                lump: Lump::new(8 * BATCH_ROWS, memory / (16 * threads)),
                state,
            })?;
        }
        let mut files = files.into_inner().expect("no thread panicked");
        parallel::try_for_each(folder.calls_at_a_time(), files.iter_mut(), |file| {
            folder.join(&file.path).status().map(|status| file.bytes = status.map_or(0, |status| status.size))
        })?;
        Ok(files)
    }
}
