//! Everything that threads share comes through here: std's types, or stand-ins that loom can see
//! under `--cfg loom` or `--cfg phaseloop_loom`. `real.rs` says what each item is for.

#[cfg(any(loom, phaseloop_loom))]
mod model;
#[cfg(not(any(loom, phaseloop_loom)))]
mod real;

#[cfg(any(loom, phaseloop_loom))]
pub(crate) use model::*;
#[cfg(not(any(loom, phaseloop_loom)))]
pub(crate) use real::*;

/// What happens to an entry of a table.
pub(crate) enum Access {
    Inserted,
    AboutToBeUsed,
}

/// Whether a model is unwinding. Cleanup that would take a lock or drop what users own is then
/// skipped: the lock may never be released, and their destructors may use loom.
#[inline(always)]
pub(crate) fn is_model_unwinding() -> bool {
    MODEL && std::thread::panicking()
}

/// Fails in a model, which cannot see real I/O and must do the same in every run.
#[inline(always)]
pub(crate) fn allow_real_io() -> std::io::Result<()> {
    if MODEL {
        let message = "a loom model has no real I/O: use a channel in its place";
        return Err(std::io::Error::new(std::io::ErrorKind::Unsupported, message));
    }
    Ok(())
}

/// A payload's own destructor may panic, and so on without end.
pub(crate) fn drop_payload(payload: Box<dyn std::any::Any + Send>) {
    if let Err(again) = catch(|| drop(payload)) {
        std::mem::forget(again);
    }
}

/// Locks a mutex. No user code runs under our locks, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    unpoison(mutex.lock())
}

pub(crate) fn unpoison<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}
