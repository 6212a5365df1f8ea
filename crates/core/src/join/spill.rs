//! Partitions both sides to temporary files, for a held side that outgrew its budget.
//!
//! No hash can split one key. The key that filled most of the table therefore gets a partition of its own,
//! which is joined without a table. That also means each level of spilling sheds at least one key, and ends.

use std::io::{self, BufReader, BufWriter, Read, Take, Write};
use std::sync::Arc;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::key::NULL;
use super::scratch::{Scratch, Strand};
use super::{Block, Record};
use crate::error::{Context, Kind, Remedy, Result};
use crate::parallel::lock;

const FAN_OUT: usize = 64;
/// Few, for `ulimit -n`, but several, since the kernel lets one thread write to a file at a time.
const FILES: usize = 8;
const WRITE_BUFFER: usize = 64 << 10;
const BLOCK: usize = 128 << 10;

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
            strand: BufWriter::with_capacity(WRITE_BUFFER, Strand::new(files[index % FILES].clone())),
            length: 0,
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
            if pending > 2 * BLOCK {
                self.drain(scatter)?;
                pending = 0;
            }
        }
        self.drain(scatter)
    }

    fn drain(&self, scatter: &mut Scatter) -> Result<()> {
        for (partition, records) in
            self.partitions.iter().zip(&mut scatter.0).filter(|(_, records)| !records.is_empty())
        {
            on_disk(lock(partition).append(records))?;
            records.clear();
            records.shrink_to(WRITE_BUFFER);
        }
        Ok(())
    }

    /// Records that are written from now on are the streamed side's.
    pub fn end_held_side(&mut self) {
        for partition in &self.partitions {
            let mut partition = lock(partition);
            partition.held_length = partition.length;
        }
    }

    /// The partitions that have records. All are flushed at once, to free their buffers.
    pub fn finish(self) -> Result<Vec<Partition>> {
        let mut finished = Vec::new();
        for (index, partition) in self.partitions.into_iter().enumerate() {
            let PartitionWriter { strand, length, held_length } =
                partition.into_inner().expect("no thread panicked");
            if length > 0 {
                let strand = on_disk(strand.into_inner().map_err(io::IntoInnerError::into_error))?;
                finished.push(Partition {
                    strand: Arc::new(strand),
                    level: self.seed,
                    length,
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

/// Frames, each a length and whole records: first the held side's, then the streamed side's.
struct PartitionWriter {
    strand: BufWriter<Strand>,
    length: u64,
    held_length: u64,
}

impl PartitionWriter {
    fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let length = (records.len() as u64).to_le_bytes();
        self.length += (length.len() + records.len()) as u64;
        self.strand.write_all(&length)?;
        self.strand.write_all(records)
    }
}

#[derive(Clone)]
pub struct Partition {
    strand: Arc<Strand>,
    /// How many times its records were partitioned.
    pub(super) level: u64,
    length: u64,
    held_length: u64,
    pub is_one_key: bool,
}

impl Partition {
    pub fn build_side(&self) -> Blocks {
        self.blocks(0, self.held_length)
    }

    pub fn probe_side(&self) -> Blocks {
        self.blocks(self.held_length, self.length)
    }

    fn blocks(&self, start: u64, end: u64) -> Blocks {
        let reader =
            BufReader::with_capacity(WRITE_BUFFER, Cursor { strand: self.strand.clone(), offset: start });
        Blocks { frames: reader.take(end - start) }
    }
}

pub struct Blocks {
    frames: Take<BufReader<Cursor>>,
}

impl Blocks {
    pub fn is_exhausted(&self) -> bool {
        self.frames.limit() == 0
    }

    /// Refills `block`, or returns `false` at the end.
    pub fn next_block(&mut self, block: &mut Block) -> Result<bool> {
        block.bytes.clear();
        while block.bytes.len() < BLOCK && self.frames.limit() > 0 {
            let mut length = [0; 8];
            on_disk(self.frames.read_exact(&mut length))?;
            let start = block.bytes.len();
            block.bytes.resize(start + u64::from_le_bytes(length) as usize, 0);
            on_disk(self.frames.read_exact(&mut block.bytes[start..]))?;
        }
        Ok(!block.bytes.is_empty())
    }
}

/// A position of its own in a partition, since both sides of a hot key are read at once.
struct Cursor {
    strand: Arc<Strand>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.strand.read_at(buffer, self.offset).inspect(|&length| self.offset += length as u64)
    }
}
