//! Rows that wait, in one partition or in many: in memory while there is room, and then in one temporary file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, UInt32Array};
use mrjoin_core::error::{Error, Kind, Remedy, Result};
use mrjoin_core::parallel::lock;
use mrjoin_values::{BATCH_BYTES, BATCH_ROWS, Batch, keys};

use crate::blocks;
use crate::memory::Reservation;

/// What a column costs beside its values.
const COLUMN_OVERHEAD: usize = 200;

/// It has no name, so nothing is left of it however the process ends.
#[derive(Default)]
pub struct SpillFile {
    file: Mutex<Option<Arc<File>>>,
    end: AtomicU64,
}

#[derive(Clone)]
pub struct Chunk {
    place: Place,
    pub rows: usize,
    /// In memory.
    pub bytes: usize,
}

#[derive(Clone)]
enum Place {
    Held(Batch),
    Spilled { file: Arc<File>, offset: u64, length: usize },
}

fn failure(cause: std::io::Error) -> Error {
    let place = format!("spilling to {}", std::env::temp_dir().display());
    Error::from_io(cause, Kind::Output).at(place).remedied_by(Remedy::MoreRoomToSpill)
}

impl SpillFile {
    pub fn write(&self, batch: &Batch) -> Result<Chunk> {
        let file = match &mut *lock(&self.file) {
            Some(file) => file.clone(),
            none => none.insert(Arc::new(tempfile::tempfile().map_err(failure)?)).clone(),
        };
        let bytes = blocks::encode(batch);
        let offset = self.end.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(&bytes, offset).map_err(failure)?;
        Ok(Chunk {
            place: Place::Spilled { file, offset, length: bytes.len() },
            rows: batch.rows,
            bytes: bytes.len(),
        })
    }
}

impl Chunk {
    pub fn read(&self) -> Result<Batch> {
        match &self.place {
            Place::Held(batch) => Ok(batch.clone()),
            Place::Spilled { file, offset, length } => {
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *offset).map_err(failure)?;
                blocks::decode(bytes)
            }
        }
    }

    pub fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Spilled { .. })
    }
}

/// A partition keeps its rows in the order in which they came.
pub struct Spool {
    partitions: Vec<Mutex<Partition>>,
    memory: Mutex<Reservation>,
    file: SpillFile,
    chunk_bytes: usize,
}

#[derive(Default)]
struct Partition {
    chunks: Vec<Chunk>,
    /// Batches that are too small for a chunk so far, with their rows and bytes.
    waiting: (Vec<Batch>, usize, usize),
}

impl Spool {
    pub(crate) fn new(partitions: usize, memory: Reservation) -> Spool {
        Spool {
            chunk_bytes: (memory.most / 2 / partitions).clamp(16 << 10, BATCH_BYTES),
            partitions: (0..partitions).map(|_| Mutex::default()).collect(),
            memory: Mutex::new(memory),
            file: SpillFile::default(),
        }
    }

    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    pub fn push(&self, partition: usize, batch: &Batch) -> Result<()> {
        let (batch, mut partition) = (batch.compact(), lock(&self.partitions[partition]));
        let (batches, rows, bytes) = &mut partition.waiting;
        *rows += batch.rows;
        *bytes += batch.bytes() + COLUMN_OVERHEAD * batch.columns.len();
        batches.push(batch);
        if 2 * *rows >= BATCH_ROWS || *bytes >= self.chunk_bytes { self.seal(&mut partition) } else { Ok(()) }
    }

    /// The partition of each row, by its canonical keys. Each `level` parts the rows that the one before kept together.
    pub fn places(&self, keys: &[ArrayRef], rows: usize, level: u64) -> Vec<u32> {
        self.places_by(keys::hashes(keys, rows), level)
    }

    pub fn places_by(&self, hashes: Vec<u64>, level: u64) -> Vec<u32> {
        let place =
            |hash: u64| (((keys::mix(hash, level) >> 32) * self.partitions.len() as u64) >> 32) as u32;
        hashes.into_iter().map(place).collect()
    }

    pub fn scatter(&self, batch: &Batch, places: &[u32]) -> Result<()> {
        let mut rows = vec![Vec::new(); self.partitions.len()];
        places.iter().zip(0..).for_each(|(&place, row)| rows[place as usize].push(row));
        let mut parts = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
        parts.try_for_each(|(partition, rows)| self.push(partition, &batch.take(&UInt32Array::from(rows))))
    }

    fn seal(&self, partition: &mut Partition) -> Result<()> {
        let (batches, rows, _) = std::mem::take(&mut partition.waiting);
        if rows > 0 {
            let batch = Batch::concat(&batches);
            let bytes = batch.bytes();
            let has_room = lock(&self.memory).try_grow(bytes);
            partition.chunks.push(if has_room {
                Chunk { place: Place::Held(batch), rows, bytes }
            } else {
                self.file.write(&batch)?
            });
        }
        Ok(())
    }

    pub fn bytes_in(&self, partition: usize) -> usize {
        lock(&self.partitions[partition]).chunks.iter().map(|chunk| chunk.bytes).sum()
    }

    pub fn chunks(&self, partition: usize) -> Result<Vec<Chunk>> {
        let mut partition = lock(&self.partitions[partition]);
        self.seal(&mut partition).map(|()| partition.chunks.clone())
    }

    /// Like `chunks`, for the last time. Their memory is then the caller's to reserve.
    pub fn take(&self, partition: usize) -> Result<Vec<Chunk>> {
        let mut partition = lock(&self.partitions[partition]);
        self.seal(&mut partition)?;
        let held = partition.chunks.iter().filter(|chunk| !chunk.is_spilled());
        lock(&self.memory).shrink(held.map(|chunk| chunk.bytes).sum());
        Ok(std::mem::take(&mut partition.chunks))
    }
}
