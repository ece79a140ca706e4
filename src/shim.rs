//! Everything that threads share comes through here: std's types, or loom's under
//! `--cfg loom` or `--cfg phaseloop_loom`. The rest of the crate never asks which.

#[cfg(not(any(loom, phaseloop_loom)))]
mod imp {
    use std::panic::AssertUnwindSafe;
    use std::sync::atomic::Ordering;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
    pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
    pub(crate) use std::thread::{self, LocalKey};

    /// Whether this is a loom model, which has neither a real clock nor real I/O.
    pub(crate) const MODEL: bool = false;

    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        };
    }
    pub(crate) use per_thread;

    /// Runs user code, and returns the payload if it panics.
    #[inline(always)]
    pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> thread::Result<R> {
        std::panic::catch_unwind(AssertUnwindSafe(f))
    }

    /// Reads an atomic that no other thread writes.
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
}

#[cfg(any(loom, phaseloop_loom))]
mod imp {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
    pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};
    pub(crate) use loom::thread::{self, LocalKey};

    pub(crate) const MODEL: bool = true;

    macro_rules! per_thread {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            loom::thread_local!($(#[$doc])* static $name: $type = $value);
        };
    }
    pub(crate) use per_thread;

    /// A caught panic would make a failing model pass.
    pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> std::thread::Result<R> {
        Ok(f())
    }

    pub(crate) fn load_own(atomic: &AtomicU64) -> u64 {
        atomic.load(std::sync::atomic::Ordering::Relaxed)
    }

    #[derive(Default)]
    pub(crate) struct Tracked(loom::cell::UnsafeCell<()>);

    impl Tracked {
        pub(crate) fn write(&self) {
            self.0.with_mut(|_| ());
        }
    }
}

pub(crate) use imp::*;

/// Locks a mutex. No user code runs under our locks, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    unpoison(mutex.lock())
}

pub(crate) fn unpoison<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}
