//! The threads of a statement.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::parallel::lock;
use mrjoin_values::Batch;

/// Binding and evaluation recurse as deep as a statement nests. Only what is touched of a stack is ever memory, but
/// YARN limits addresses too.
const PLANNERS_STACK: usize = 128 << 20;
const WORKERS_STACK: usize = 32 << 20;

/// Takes a batch from the worker with this number. No two threads have one number at a time.
pub type Emit<'a> = dyn Fn(usize, Batch) -> Result<()> + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Workers(pub usize);

pub fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(PLANNERS_STACK).spawn_scoped(scope, work);
        thread.context(Kind::Memory, "starting a thread")?.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

impl Workers {
    /// A state for each.
    pub fn each<T>(self, make: impl Fn() -> T) -> Vec<Mutex<T>> {
        (0..self.0).map(|_| Mutex::new(make())).collect()
    }

    /// Has each worker do `work`, which is told when another has failed.
    pub fn run(self, work: &(dyn Fn(usize, &AtomicBool) -> Result<()> + Sync)) -> Result<()> {
        let has_failed = &AtomicBool::new(false);
        let work = |worker| work(worker, has_failed).inspect_err(|_| has_failed.store(true, Relaxed));
        thread::scope(|scope| {
            let spawn = |worker| {
                thread::Builder::new().stack_size(WORKERS_STACK).spawn_scoped(scope, move || work(worker))
            };
            let others = (1..self.0)
                .map(spawn)
                .collect::<Result<Vec<_>, _>>()
                .context(Kind::Memory, "starting threads")?;
            let mut ends = vec![work(0)];
            ends.extend(
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic))),
            );
            // That a LIMIT has enough rows must not hide an error.
            ends.into_iter()
                .filter_map(Result::err)
                .min_by_key(|error| error.kind == Kind::ClosedPipe)
                .map_or(Ok(()), Err)
        })
    }

    pub fn for_each<T: Send>(
        self,
        items: Vec<T>,
        work: impl Fn(usize, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let (workers, items) = (Workers(self.0.min(items.len())), Mutex::new(items.into_iter()));
        let next = || lock(&items).next();
        workers.run(&|worker, has_failed| {
            while let Some(item) = next().filter(|_| !has_failed.load(Relaxed)) {
                work(worker, item)?;
            }
            Ok(())
        })
    }
}

/// The states of [`Workers::each`], once the work is done.
pub fn states<T>(each: Vec<Mutex<T>>) -> Vec<T> {
    each.into_iter().map(|state| state.into_inner().expect("no thread panicked")).collect()
}
