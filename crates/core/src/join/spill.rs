//! Partitions both sides to temporary files, for a held side that outgrew its budget.
//!
//! No hash can split one key. The key that filled most of the table therefore gets a partition of its own,
//! which is joined without a table. That also means each level of spilling sheds at least one key, and ends.

use std::io;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::frames::{FrameReader, FrameWriter};
use super::key::NULL;
use super::scratch::{Scratch, Strand};
use super::{Block, Record};
use crate::error::{Context, Kind, Remedy, Result};
use crate::parallel::{lock, lock_soon};

const FAN_OUT: usize = 64;
/// Few, for `ulimit -n`, but several, since the kernel lets one thread write to a file at a time.
const FILES: usize = 8;
/// What a thread gathers for all partitions before it takes their locks.
const SCATTERED: usize = 256 << 10;

fn on_disk<T>(result: io::Result<T>) -> Result<T> {
    result.or_else(|error| {
        let failure =
            Err(error).context(Kind::Output, format_args!("spilling to {}", std::env::temp_dir().display()));
        failure.map_err(|error| error.remedied_by(Remedy::MoreRoomToSpill))
    })
}

pub struct Spill {
    /// Each level hashes differently, or it would not split its parent's partition.
    seed: u64,
    hot_key: Vec<u8>,
    /// The hot key's partition is the last.
    partitions: Vec<Mutex<PartitionWriter>>,
}

/// A thread's records on their way to each partition, so that it takes a lock for many at once.
#[derive(Default)]
pub struct Scatter(Vec<Vec<u8>>);

impl Spill {
    pub fn new<'a>(level: u64, keys: impl Iterator<Item = &'a [u8]>) -> Spill {
        let files: Vec<_> = (0..FILES).map(|_| Arc::new(Scratch::default())).collect();
        let writer = |index: usize| PartitionWriter {
            frames: FrameWriter::new(Strand::new(files[index % FILES].clone())),
            held_length: 0,
        };
        let partitions = (0..=FAN_OUT).map(writer).map(Mutex::new).collect();
        Spill { seed: level, hot_key: majority(keys).to_vec(), partitions }
    }

    pub fn write<'a>(&self, records: impl Iterator<Item = Record<'a>>, scatter: &mut Scatter) -> Result<()> {
        scatter.0.resize_with(self.partitions.len(), Vec::new);
        let mut pending = 0;
        for record in records {
            let hashed = xxh3_64_with_seed(record.key, self.seed) as usize % FAN_OUT;
            record.write_to(&mut scatter.0[if record.key == self.hot_key { FAN_OUT } else { hashed }]);
            pending += record.size();
            if pending > SCATTERED {
                self.drain(scatter)?;
                pending = 0;
            }
        }
        self.drain(scatter)
    }

    /// Busy partitions come last, or one thread would queue behind another at each in turn.
    fn drain(&self, scatter: &mut Scatter) -> Result<()> {
        for waits in [false, true] {
            for (partition, records) in
                self.partitions.iter().zip(&mut scatter.0).filter(|(_, records)| !records.is_empty())
            {
                let writer = if waits { Some(lock_soon(partition)) } else { partition.try_lock().ok() };
                if let Some(mut writer) = writer {
                    on_disk(writer.frames.append(records))?;
                    records.clear();
                    records.shrink_to(SCATTERED / 4);
                }
            }
        }
        Ok(())
    }

    /// Records that are written from now on are the streamed side's.
    pub fn end_held_side(&mut self) -> Result<()> {
        for partition in &self.partitions {
            let mut partition = lock(partition);
            partition.held_length = on_disk(partition.frames.end_frame())?;
        }
        Ok(())
    }

    /// The partitions that have records. All are flushed at once, to free their buffers.
    pub fn finish(self) -> Result<Vec<Partition>> {
        let mut finished = Vec::new();
        for (index, partition) in self.partitions.into_iter().enumerate() {
            let PartitionWriter { frames, held_length } = partition.into_inner().expect("no thread panicked");
            let strand = Arc::new(on_disk(frames.finish())?);
            if strand.length() > 0 {
                finished.push(Partition {
                    strand,
                    level: self.seed,
                    held_length,
                    is_one_key: index == FAN_OUT,
                });
            }
        }
        Ok(finished)
    }
}

/// The key that more than half of `keys` are, if there is one, and otherwise any (Boyer and Moore's vote).
fn majority<'a>(keys: impl Iterator<Item = &'a [u8]>) -> &'a [u8] {
    let vote = |(leader, lead): (&'a [u8], u64), key| match lead {
        0 => (key, 1),
        _ if key == leader => (leader, lead + 1),
        _ => (leader, lead - 1),
    };
    keys.fold((NULL, 0), vote).0
}

/// First the held side's records, then the streamed side's.
struct PartitionWriter {
    frames: FrameWriter,
    held_length: u64,
}

#[derive(Clone)]
pub struct Partition {
    strand: Arc<Strand>,
    /// How many times its records were partitioned.
    pub(super) level: u64,
    held_length: u64,
    pub is_one_key: bool,
}

impl Partition {
    pub fn build_side(&self) -> Blocks {
        Blocks(FrameReader::new(self.strand.clone(), 0, self.held_length))
    }

    pub fn probe_side(&self) -> Blocks {
        Blocks(FrameReader::new(self.strand.clone(), self.held_length, self.strand.length()))
    }
}

pub struct Blocks(FrameReader);

impl Blocks {
    pub fn is_exhausted(&self) -> bool {
        self.0.is_exhausted()
    }

    /// Refills `block`, or empties it and returns `false` at the end.
    pub fn next_block(&mut self, block: &mut Block) -> Result<bool> {
        if self.is_exhausted() {
            block.bytes.clear();
            return Ok(false);
        }
        on_disk(self.0.read(block)).map(|()| true)
    }
}
