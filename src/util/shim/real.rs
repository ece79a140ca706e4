//! The shim outside a model, where it adds nothing to std.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::thread::{self, LocalKey};
use std::time::Duration;
/// Measures [`sleep`]s. In a model only one that times out takes any time.
pub(crate) use std::time::Instant as Stopwatch;

use super::unpoison;

/// Whether this is a loom model, which has neither a real clock nor real I/O.
pub(crate) const MODEL: bool = false;

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
    };
}
pub(crate) use per_thread;

/// Declares a function that lends out a static. Models that run side by side each have their own.
macro_rules! per_process {
    (fn $with:ident: $type:ty = $value:expr;) => {
        fn $with<R>(f: impl FnOnce(&'static $type) -> R) -> R {
            static VALUE: $type = $value;
            f(&VALUE)
        }
    };
}
pub(crate) use per_process;

/// In a model, whose stacks are 32 KiB, moves the future in this variable to the heap.
macro_rules! spare_the_stack {
    ($future:ident) => {};
}
pub(crate) use spare_the_stack;

/// Runs user code, and returns the payload if it panics. In a model the panic goes on.
#[inline(always)]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> thread::Result<R> {
    std::panic::catch_unwind(AssertUnwindSafe(f))
}

/// Catches in a model too. The payload must reach [`fail_model`] on the loop's thread.
pub(crate) use catch as catch_for_loop;

/// Returns the payload, except in a model, which it fails.
#[inline(always)]
pub(crate) fn fail_model(payload: Box<dyn Any + Send>) -> Box<dyn Any + Send> {
    payload
}

/// Runs a loop. If that fails a model, the other threads get to finish first.
#[inline(always)]
pub(crate) fn supervise<R>(run: impl FnOnce() -> R) -> R {
    run()
}

/// A loop's sleep: until `is_idle` is false, or at most `timeout`.
#[inline(always)]
pub(crate) fn sleep<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
    is_idle: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    match timeout {
        Some(timeout) => unpoison(condvar.wait_timeout_while(guard, timeout, is_idle)).0,
        None => unpoison(condvar.wait_while(guard, is_idle)),
    }
}

/// Notes that a loop checks for mail without sleeping. A model has to let them run.
#[inline(always)]
pub(crate) fn note_busy() {}

/// Notes a use of this entry of a [`per_process`] table, so that a model tries it in each order.
#[inline(always)]
pub(crate) fn note_entry(_: u16, _: super::Access) {}

/// Reads an atomic that nobody writes while it is shared.
#[inline(always)]
pub(crate) fn load_own(atomic: &AtomicU64) -> u64 {
    atomic.load(Ordering::Relaxed)
}

/// Stands for memory reached through raw pointers, so that loom sees each use of it.
#[derive(Default)]
pub(crate) struct Tracked(());

impl Tracked {
    #[inline(always)]
    pub(crate) fn write(&self) {}
}
