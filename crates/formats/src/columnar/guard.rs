//! The decoders panic on some damaged files. To a user that is an error like any other.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::Decoded;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// After an error, what `decode` has touched must not be used again.
pub fn guarded<T>(decode: impl FnOnce() -> Decoded<T>) -> Decoded<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic)
            }
        }));
    });
    let before = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(before);
    result.unwrap_or_else(|_| Err("its parts do not fit together".into()))
}
