//! A thread-local reference that is lent for the length of a call.
//!
//! # Ownership
//! The pointer is null, or comes from the reference given to the innermost [`lend`] that is
//! running on this thread. [`with`] runs inside that call and cannot let the reference escape.

use std::cell::Cell;
use std::ptr;

use crate::util::Defer;
use crate::util::shim::LocalKey;

pub(crate) struct Scoped<T>(Cell<*const T>);

impl<T> Scoped<T> {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }
}

#[inline]
pub(crate) fn lend<T, R>(key: &'static LocalKey<Scoped<T>>, value: &T, f: impl FnOnce() -> R) -> R {
    replace_during(key, value, f)
}

/// Hides what has been lent while `f` runs.
pub(crate) fn withhold<T, R>(key: &'static LocalKey<Scoped<T>>, f: impl FnOnce() -> R) -> R {
    replace_during(key, ptr::null(), f)
}

#[inline]
fn replace_during<T, R>(
    key: &'static LocalKey<Scoped<T>>,
    pointer: *const T,
    f: impl FnOnce() -> R,
) -> R {
    // The slot has no destructor, so only a model's can be gone.
    let outer = key.try_with(|slot| slot.0.replace(pointer)).unwrap_or(ptr::null());
    let _restore = Defer(|| _ = key.try_with(|slot| slot.0.set(outer)));
    f()
}

#[inline(always)]
pub(crate) fn with<T, R>(key: &'static LocalKey<Scoped<T>>, f: impl FnOnce(Option<&T>) -> R) -> R {
    // `f` stays outside the closure so that the access itself is always inlined.
    let pointer = key.try_with(|slot| slot.0.get()).unwrap_or(ptr::null());
    // SAFETY: see the ownership rule above.
    f(unsafe { pointer.as_ref() })
}
