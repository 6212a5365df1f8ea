//! Shows Hadoop how far a direct mapper is, so that it can tell a slow one and start a rival.
//!
//! To Hadoop, a task's progress is the share of its split that has gone to its standard input. A direct
//! mapper's split is one line, so padding follows it, which the mapper takes at the pace of its real reading.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const LINE: usize = 8 << 10;
const LINES: usize = 64;

/// What Streaming's buffer, the pipe and our own buffer hold, and so counts as taken from the start.
const IN_FLIGHT: usize = (128 + 64 + 16) << 10;

/// The lines of padding after each task's own. A lone task has no others to be compared with.
pub fn padding(tasks: u64) -> usize {
    if tasks > 1 { LINES } else { 0 }
}

pub struct Pace {
    total: u64,
    done: AtomicU64,
}

impl Pace {
    pub fn new(total: u64) -> Pace {
        Pace { total: total.max(1), done: AtomicU64::new(0) }
    }

    pub fn advance(&self, bytes: u64) {
        let due = |done: u64| {
            (u128::from(done.min(self.total)) * (LINE * LINES - IN_FLIGHT) as u128 / u128::from(self.total))
                as u64
        };
        let before = self.done.fetch_add(bytes, Relaxed);
        take(due(before + bytes) - due(before));
    }

    /// Keeps to `done`, which tells how far the task is, until `work` ends.
    #[cfg(feature = "sql")]
    pub fn follow<T>(&self, done: impl Fn() -> u64 + Send, work: impl FnOnce() -> T) -> T {
        let (working, ended) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(std::time::Duration::from_millis(500))
                    == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
                {
                    self.advance(done().saturating_sub(self.done.load(Relaxed)));
                }
            });
            let _working = working;
            work()
        })
    }

    pub fn finish(&self) {
        take(u64::MAX);
    }
}

fn take(bytes: u64) {
    // The padding means nothing, so neither does its loss.
    let _ = io::copy(&mut io::stdin().take(bytes), &mut io::sink());
}
