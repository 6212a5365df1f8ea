//! The memory of the library's operators. A refusal is how they are told to spill, so it goes only to those that can.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::common::resources_err;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use mrjoin_core::error::error;

use crate::failure::{Fallible, carried};

#[derive(Debug)]
pub struct Pool {
    budget: usize,
    threads: usize,
    /// The sorts and aggregates, which share the budget equally.
    spillers: AtomicUsize,
    reserved: AtomicUsize,
}

#[derive(PartialEq)]
enum Role {
    Spills,
    /// It reads as many sorted runs at once as it is given room for.
    Merges,
    /// It holds only batches on their way, and can deadlock if it spills them.
    Exchanges,
    /// Refused in the usual way, it would run its input again, and ours can be run only once.
    NestedLoop,
    Holds,
}

impl Role {
    fn of(consumer: &MemoryConsumer) -> Role {
        match consumer.name() {
            name if name.starts_with("RepartitionExec") => Role::Exchanges,
            name if name.starts_with("NestedLoopJoin") => Role::NestedLoop,
            name if name.starts_with("ExternalSorterMerge") => Role::Merges,
            _ if consumer.can_spill() => Role::Spills,
            _ => Role::Holds,
        }
    }
}

impl Pool {
    pub fn new(budget: usize, threads: usize) -> Pool {
        Pool { budget, threads, spillers: AtomicUsize::new(0), reserved: AtomicUsize::new(0) }
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "mrjoin"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(usize::from(Role::of(consumer) == Role::Spills), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(usize::from(Role::of(consumer) == Role::Spills), Relaxed);
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        self.reserved.fetch_add(additional, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, shrink: usize) {
        self.reserved.fetch_sub(shrink, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Fallible<()> {
        let role = Role::of(reservation.consumer());
        let limit = match role {
            Role::Spills => self.budget / self.spillers.load(Relaxed).max(self.threads),
            Role::Merges => self.budget / self.threads,
            Role::Exchanges => usize::MAX,
            Role::NestedLoop | Role::Holds => self.budget,
        };
        // With nothing to spill, an operator could only fail. It gets what one batch needs.
        if reservation.size() == 0 || reservation.size() + additional <= limit {
            self.grow(reservation, additional);
            Ok(())
        } else if role == Role::NestedLoop {
            Err(carried(error!(
                Memory,
                "a side of a join without an equality is larger than its sample showed; raise --memory"
            )))
        } else {
            resources_err!("{} needs more than its share", reservation.consumer().name())
        }
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
