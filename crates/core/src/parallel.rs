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

/// Calls `work` for each item, on this many threads.
pub fn for_each<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    if threads <= 1 {
        return items.for_each(work);
    }
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    repeat(&mut vec![(); threads], |()| Ok(next().map(&work).is_some())).expect("no step fails");
}

/// Like `for_each`, for work that can fail. The first error ends it.
pub fn try_for_each<T>(
    threads: usize,
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let (threads, items) = (threads.min(items.len()).max(1), Mutex::new(items));
    let next = || lock(&items).next();
    repeat(&mut vec![(); threads], |()| next().map(&work).transpose().map(|done| done.is_some()))
}

/// Like `try_for_each`, with each item's result, in their order.
pub fn try_map<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::from_iter(items.iter().map(|_| None));
    try_for_each(threads, items.iter().zip(&mut results), |(item, result)| {
        work(item).map(|own| *result = Some(own))
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// For a lock that threads take in turn for some microseconds, which is less than it costs to sleep and wake.
pub fn lock_soon<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let attempt = |_| mutex.try_lock().inspect_err(|_| (0..8).for_each(|_| std::hint::spin_loop())).ok();
    (0..256).find_map(attempt).unwrap_or_else(|| lock(mutex))
}

pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}
