//! Gathers batches before they are parted many ways, since a part of a few rows costs as much as one of hundreds.

use std::sync::Mutex;

use mrjoin_core::parallel::lock;

use crate::Batch;

const MOST_BYTES: usize = 16 << 20;

/// Any thread may add a batch. Rows keep the order in which they came.
pub struct Lump {
    most_rows: usize,
    most_bytes: usize,
    /// With their rows and bytes.
    batches: Mutex<(Vec<Batch>, usize, usize)>,
}

impl Lump {
    pub fn new(most_rows: usize, most_bytes: usize) -> Lump {
        Lump { most_rows, most_bytes: most_bytes.min(MOST_BYTES), batches: Mutex::default() }
    }

    /// Returns all its rows once they are enough.
    pub fn add(&self, batch: &Batch) -> Option<Batch> {
        let (batch, mut all) = (batch.compact(), lock(&self.batches));
        let (batches, rows, bytes) = &mut *all;
        (*rows, *bytes) = (*rows + batch.rows, *bytes + batch.bytes());
        batches.push(batch);
        if *rows < self.most_rows && *bytes < self.most_bytes {
            return None;
        }
        let (batches, ..) = std::mem::take(&mut *all);
        drop(all);
        Some(Batch::concat(&batches))
    }

    pub fn rest(&self) -> Option<Batch> {
        let (batches, ..) = std::mem::take(&mut *lock(&self.batches));
        (!batches.is_empty()).then(|| Batch::concat(&batches))
    }
}
