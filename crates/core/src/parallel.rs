//! Fork and join.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;

use crate::error::Result;

/// Calls `step` on each worker, a thread each, until it returns `false`. One error stops them all.
pub fn repeat<W: Send>(workers: &mut [W], step: impl Fn(&mut W) -> Result<bool> + Sync) -> Result<()> {
    let failed = AtomicBool::new(false);
    let work = |worker: &mut W| {
        let mut more = true;
        while more {
            more = step(worker).inspect_err(|_| failed.store(true, Relaxed))? && !failed.load(Relaxed);
        }
        Ok(())
    };
    let (first, others) = workers.split_first_mut().expect("there is at least one worker");
    thread::scope(|scope| {
        let threads: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| work(worker))).collect();
        let ours = work(first);
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .fold(ours, Result::and)
    })
}

pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}
