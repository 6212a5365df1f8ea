//! Cleaning up, whether the program returns, fails or is interrupted.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use mrjoin_core::error::{Context, Kind, Result};
use mrjoin_core::parallel::lock;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

type Undo = Box<dyn FnOnce() + Send>;

/// By age. A signal takes this lock for good, so nothing is begun or committed while it cleans up.
static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

/// A signal waits for this lock, and then keeps it too.
static SHIELD: Mutex<()> = Mutex::new(());

thread_local! {
    static HAS_SHIELD: Cell<bool> = const { Cell::new(false) };
}

/// From now on a signal that ends the program runs the pending clean-ups first, youngest first.
pub fn watch() -> Result<()> {
    // With SIGXFSZ caught, a file that passes `ulimit -f` is a failed write like any other.
    let fatal =
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !mrjoin_core::machine::ignores(signal));
    let mut signals = Signals::new(fatal.chain([SIGXFSZ])).context(Kind::Setup, "watching for signals")?;
    std::thread::spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            let (_shield, mut pending) = (lock(&SHIELD), lock(&PENDING));
            while let Some((_, undo)) = pending.pop_last() {
                undo();
            }
            // Dying of the signal, unlike exiting, makes a shell stop its script too.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// Runs steps that a signal must not come between. They may shield steps of their own.
pub fn shielded<T>(steps: impl FnOnce() -> T) -> T {
    if HAS_SHIELD.get() {
        return steps();
    }
    let _shield = lock(&SHIELD);
    HAS_SHIELD.set(true);
    let result = steps();
    HAS_SHIELD.set(false);
    result
}

/// Undoes something when it is dropped, or at a signal.
pub struct Cleanup(u64);

impl Cleanup {
    /// Runs `begin`, so that no signal comes between it and the registering of `undo`.
    pub fn after<T>(
        begin: impl FnOnce() -> Result<T>,
        undo: impl FnOnce() + Send + 'static,
    ) -> Result<(T, Cleanup)> {
        let mut pending = lock(&PENDING);
        let begun = begin()?;
        let id = pending.last_key_value().map_or(0, |(id, _)| id + 1);
        pending.insert(id, Box::new(undo));
        Ok((begun, Cleanup(id)))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let mut pending = lock(&PENDING);
        if let Some(undo) = pending.remove(&self.0) {
            undo();
        }
    }
}
