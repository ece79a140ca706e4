//! Statics that start afresh in a forked process.
//!
//! `fork` copies memory but only one thread, and shares descriptors with the parent. So a copied
//! static may be locked for good, count on threads that are gone, or read the parent's events.
//!
//! # Ownership
//! Every value is leaked. A child never drops its copy of the parent's value, whose destructor
//! would act on what the parent still uses.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

use crate::util::shim::unpoison;

/// Grows in the child at each fork. Zero until forks are counted.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// Tells a process from its forked copies, with no system call. A handle keeps one to find out
/// whether it has been inherited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(usize);

impl Process {
    #[inline]
    pub(crate) fn current() -> Self {
        if GENERATION.load(Acquire) == 0 {
            count_forks();
        }
        Self(GENERATION.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == GENERATION.load(Relaxed)
    }
}

#[cfg(unix)]
type Handler = Option<extern "C" fn()>;

// SAFETY: this is POSIX's signature, and any such functions may be registered.
#[cfg(unix)]
unsafe extern "C" {
    pub(crate) safe fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> i32;
}

/// Threads that race here each add a handler, which is harmless. A `Once` could be copied locked.
#[cold]
fn count_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Relaxed);
        }
        pthread_atfork(None, None, Some(in_child));
    }
    let _ = GENERATION.compare_exchange(0, 1, AcqRel, Acquire);
}

/// A static whose value is `T::default()` at its first use in each process.
pub(crate) struct PerProcess<T: 'static> {
    /// Null, or leaked.
    latest: AtomicPtr<(Process, T)>,
    shares: PhantomData<&'static T>,
}

impl<T: Default + Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self { latest: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    pub(crate) fn get(&self) -> &'static T {
        loop {
            let seen = self.latest.load(Acquire);
            // SAFETY: the pointer is null or leaked.
            if let Some((owner, value)) = unsafe { seen.as_ref() }
                && owner.is_current()
            {
                return value;
            }
            let fresh = Box::into_raw(Box::new((Process::current(), T::default())));
            if self.latest.compare_exchange(seen, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: another thread was first, so nobody else has seen this box.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T: Default + Send> PerProcess<Mutex<T>> {
    pub(crate) fn lock(&self) -> MutexGuard<'static, T> {
        unpoison(self.get().lock())
    }
}
