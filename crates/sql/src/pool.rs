//! The memory of the library's operators.

use std::fmt;

use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryPool, MemoryReservation};
use mrjoin_core::error::error;

use crate::failure::{Fallible, carried};

/// Short of memory, the library's nested-loop join would run its input again, and ours can be run only once.
/// So to that join a refusal is an error like any other.
#[derive(Debug)]
pub struct Pool(pub FairSpillPool);

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.0.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.0.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.0.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.0.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Fallible<()> {
        match self.0.try_grow(reservation, additional) {
            Err(_) if reservation.consumer().name().starts_with("NestedLoopJoin") => Err(carried(error!(
                Memory,
                "a side of a join without an equality is larger than its sample showed; raise --memory"
            ))),
            outcome => outcome,
        }
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
