//! The budget that a statement's operators share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Pool {
    limit: usize,
    used: AtomicUsize,
}

/// Some of the pool, until it is dropped.
pub struct Reservation {
    pool: Arc<Pool>,
    bytes: usize,
    pub most: usize,
}

impl Pool {
    /// The rest of `memory` is for batches on their way, and for the copies that growing and sorting take.
    pub fn new(memory: u64) -> Arc<Pool> {
        Arc::new(Pool { limit: (memory / 3 * 2).max(1 << 20) as usize, used: AtomicUsize::new(0) })
    }

    /// One that may grow to this fraction of the pool, so that no operator starves the next.
    pub fn reserve(self: &Arc<Pool>, one_in: usize) -> Reservation {
        Reservation { pool: self.clone(), bytes: 0, most: self.limit / one_in }
    }
}

impl Reservation {
    /// A small part of its most is granted even if the pool is used up, since no operator can work with nothing.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let others = self.pool.used.load(Relaxed) - self.bytes;
        let is_granted = bytes <= self.bytes.max(self.most / 8)
            || (bytes <= self.most && others + bytes <= self.pool.limit);
        if is_granted {
            self.pool.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
        is_granted
    }

    pub fn try_grow(&mut self, bytes: usize) -> bool {
        self.try_resize(self.bytes + bytes)
    }

    pub fn shrink(&mut self, bytes: usize) {
        self.try_resize(self.bytes - bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.try_resize(0);
    }
}
