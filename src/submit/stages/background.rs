//! A job that is followed on a thread of its own.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mrjoin_core::error::Result;
use mrjoin_stages::{Finished, Running};

use crate::submit::launch::Launcher;

/// Asks until there is an answer, the more seldom the longer that takes.
pub fn poll<T>(mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask()? {
            return Ok(answer);
        }
        std::thread::sleep((began.elapsed() / 100).clamp(Duration::from_millis(10), Duration::from_secs(1)));
    }
}

/// Dropping it kills the job, and waits for that.
pub struct Background<T> {
    thread: Option<JoinHandle<T>>,
    is_called_off: Arc<AtomicBool>,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(launcher: &Launcher, work: impl FnOnce(&Launcher) -> T + Send + 'static) -> Background<T> {
        let (launcher, is_called_off) = launcher.that_can_be_called_off();
        Background { thread: Some(std::thread::spawn(move || work(&launcher))), is_called_off }
    }

    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn join(mut self) -> T {
        self.thread.take().expect("only this takes it").join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.is_called_off.store(true, Relaxed);
        self.thread.take().into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Running for Background<Result<Finished>> {
    fn is_done(&self) -> bool {
        self.has_ended()
    }

    fn wait(self: Box<Self>) -> Result<Finished> {
        self.join()
    }
}
