//! Makes a panic fail the model with a report, and not with an abort.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::panicking;

use super::sync::PATIENCE;
use crate::util::Defer;

std::thread_local! {
    /// Whether a loom operation has unwound, since the last that did not.
    static IS_BROKEN: Cell<bool> = const { Cell::new(false) };
}

/// Runs a loom operation that may switch threads, and so may unwind when another fails.
pub(super) fn step<R>(operation: impl FnOnce() -> R) -> R {
    let is_done = Cell::new(false);
    let _note = Defer(|| IS_BROKEN.set(!is_done.get()));
    let result = operation();
    is_done.set(true);
    result
}

/// Loom is still usable while a failed assertion unwinds. There is no way to ask it but to try.
pub(super) fn has_failed() -> bool {
    IS_BROKEN.set(panicking() && (IS_BROKEN.get() || catch_unwind(loom::thread::current).is_err()));
    IS_BROKEN.get()
}

/// A caught panic would make a failing model pass.
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> std::thread::Result<R> {
    Ok(f())
}

pub(crate) fn catch_for_loop<R>(f: impl FnOnce() -> R) -> std::thread::Result<R> {
    match catch_unwind(AssertUnwindSafe(f)) {
        // Another thread failed first, and loom is tearing this one down.
        Err(payload) if panicking() => resume_unwind(payload),
        result => result,
    }
}

pub(crate) fn fail_model(payload: Box<dyn Any + Send>) -> Box<dyn Any + Send> {
    resume_unwind(payload)
}

/// A thread that is left unfinished would drop its `loom::sync::Arc`s outside the model.
pub(crate) fn supervise<R>(run: impl FnOnce() -> R) -> R {
    catch_for_loop(run).unwrap_or_else(|payload| {
        if !IS_BROKEN.get() {
            let _ = catch_for_loop(|| (0..PATIENCE).for_each(|_| step(loom::thread::yield_now)));
        }
        resume_unwind(payload)
    })
}
