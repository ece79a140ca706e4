//! The shim inside `loom::model`.
//!
//! When a model fails, loom unwinds its other threads after its own state is gone, and a
//! destructor that touches loom then aborts the process. So each of loom's types is wrapped, and
//! left alone once [`has_failed`].

mod atomic;
mod failure;
mod sync;
pub(crate) mod thread;

use std::pin::Pin;
use std::task::{Context, Poll};

pub(crate) use atomic::{AtomicBool, AtomicU32, AtomicU64, load_own};
pub(crate) use failure::{catch, catch_for_loop, fail_model, supervise};
pub(crate) use sync::{Condvar, Mutex, MutexGuard, Stopwatch, note_busy, note_entry, sleep};
pub(crate) use thread::LocalKey;

use self::failure::has_failed;
use super::is_model_unwinding;

pub(crate) const MODEL: bool = true;

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        $(#[$doc])*
        static $name: $crate::util::shim::LocalKey<$type> = {
            loom::thread_local!(static KEY: $type = $value);
            $crate::util::shim::LocalKey(&KEY)
        };
    };
}
pub(crate) use per_thread;

/// All of a model's threads share one real thread. A lock that loom saw would order every waker
/// with every other, which could hide a bug, so it sees only [`note_entry`].
macro_rules! per_process {
    (fn $with:ident: $type:ty = $value:expr;) => {
        fn $with<R>(f: impl FnOnce(&$type) -> R) -> R {
            // What a failed model left here must not be dropped.
            std::thread_local!(static VALUE: &'static $type = Box::leak(Box::new($value)));
            f(VALUE.with(|value| *value))
        }
    };
}
pub(crate) use per_process;

macro_rules! spare_the_stack {
    ($future:ident) => {
        let $future = $crate::util::shim::Boxed(Some(Box::pin($future)));
    };
}
pub(crate) use spare_the_stack;

/// A future on the heap, which a failed model leaks, as it may hold loom's types.
pub(crate) struct Boxed<F>(pub(crate) Option<Pin<Box<F>>>);

impl<F: Future> Future for Boxed<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().expect("a dropped future is not polled").as_mut().poll(cx)
    }
}

impl<F> Drop for Boxed<F> {
    fn drop(&mut self) {
        let future = self.0.take();
        if is_model_unwinding() {
            std::mem::forget(future);
        }
    }
}

pub(crate) struct Tracked(Option<loom::cell::UnsafeCell<()>>);

impl Default for Tracked {
    fn default() -> Self {
        Self((!has_failed()).then(loom::cell::UnsafeCell::default))
    }
}

impl Tracked {
    #[track_caller]
    pub(crate) fn write(&self) {
        if let Some(cell) = self.0.as_ref().filter(|_| !has_failed()) {
            cell.with_mut(|_| ());
        }
    }
}
