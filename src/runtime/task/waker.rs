//! A task's waker is its [`TaskKey`] and nothing else, so cloning and dropping it are free.
//!
//! # Ownership
//! The data word is never used as a pointer, and owns nothing.

use std::task::Waker;

use super::TaskKey;
use crate::runtime::current;
use crate::runtime::remote::Message;
use crate::util::scoped::{self, Scoped};
use crate::util::shim::per_thread;

type OnClone = Box<dyn Fn()>;

per_thread! {
    static ON_CLONE: Scoped<OnClone> = Scoped::new();
}

/// Has each clone of a probe's waker call `on_clone` while `f` runs.
pub(super) fn report_clones<R>(on_clone: impl Fn() + 'static, f: impl FnOnce() -> R) -> R {
    scoped::lend(&ON_CLONE, &(Box::new(on_clone) as OnClone), f)
}

/// Wakes a task from any thread.
#[inline(always)]
pub(crate) fn wake(key: TaskKey) {
    current::with(
        #[inline(always)]
        |core| {
            if !core.is_some_and(|core| core.tasks.wake_quickly(key)) {
                wake_slowly(key);
            }
        },
    );
}

/// As [`current::send`], but with no message for a loop of this thread: every wake of a watched
/// loop comes here, and a message would add a fifth to its poll.
#[cold]
#[inline(never)]
fn wake_slowly(key: TaskKey) {
    current::with_local_loop(key.loop_index(), |core| match core {
        Some(core) => core.tasks.wake(key),
        None => current::post(key.loop_index(), Message::Wake(key)),
    });
}

#[cfg(target_pointer_width = "64")]
mod word {
    use std::ptr;
    use std::task::{RawWaker, RawWakerVTable};

    use super::{TaskKey, Waker};

    static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| ());

    fn clone(data: *const ()) -> RawWaker {
        if TaskKey(data.addr() as u64).is_for_probe() {
            return clone_in_probe(data);
        }
        RawWaker::new(data, &VTABLE)
    }

    /// The clone is the task's usual waker.
    #[cold]
    #[inline(never)]
    fn clone_in_probe(data: *const ()) -> RawWaker {
        super::scoped::with(&super::ON_CLONE, |on_clone| on_clone.map(|on_clone| on_clone()));
        RawWaker::new(data.map_addr(|word| word | 1), &VTABLE)
    }

    fn wake(data: *const ()) {
        super::wake(TaskKey(data.addr() as u64));
    }

    /// Lends the task's waker to `f`.
    #[inline(always)]
    pub(in crate::runtime::task) fn with_waker<R>(key: TaskKey, f: impl FnOnce(&Waker) -> R) -> R {
        // SAFETY: each function of the vtable accepts any word, on any thread.
        let waker = unsafe { Waker::new(ptr::without_provenance(key.0 as usize), &VTABLE) };
        f(&std::mem::ManuallyDrop::new(waker))
    }

    /// The task that `waker` wakes, if it is one of ours and not a wrapper.
    #[inline(always)]
    pub(crate) fn task_key_of(waker: &Waker) -> Option<TaskKey> {
        ptr::eq(waker.vtable(), &VTABLE).then(|| TaskKey(waker.data().addr() as u64))
    }
}

/// Where a key does not fit in a pointer, it is allocated, and a probe sees no clones.
#[cfg(not(target_pointer_width = "64"))]
mod word {
    use std::sync::Arc;

    use super::{TaskKey, Waker};

    impl std::task::Wake for TaskKey {
        fn wake(self: Arc<Self>) {
            super::wake(*self);
        }
    }

    pub(in crate::runtime::task) fn with_waker<R>(key: TaskKey, f: impl FnOnce(&Waker) -> R) -> R {
        f(&Arc::new(TaskKey(key.0 | 1)).into())
    }

    pub(crate) fn task_key_of(_: &Waker) -> Option<TaskKey> {
        None
    }
}

pub(crate) use word::task_key_of;
pub(super) use word::with_waker;
