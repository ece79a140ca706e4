//! A `JoinHandle` whose result does not come from a task in an arena: a pool job's, or that of a
//! future sent from another thread.
//!
//! # Ownership
//! The block is a heap allocation that never holds a future. The `Promise` is its producer in
//! the sense of `cell.rs`, on any thread, and publishes exactly once.

use std::alloc;
use std::future::Pending;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use super::cell::{Header, Home, Outcome, Task, Vtables};
use super::error::Panic;
use super::{JoinHandle, TaskKey};
use crate::runtime::observe::Site;

/// The sending side of a [`JoinHandle`]. Dropping it cancels the handle.
pub(crate) struct Promise<T> {
    task: Task,
    /// Invariant, as it both takes a `T` and may drop one.
    output: PhantomData<*mut T>,
}

// SAFETY: all that crosses threads is the output.
unsafe impl<T: Send> Send for Promise<T> {}

impl<T> Promise<T> {
    pub(crate) fn new(site: Site) -> (Self, JoinHandle<T>) {
        static SERIAL: AtomicU64 = AtomicU64::new(1);

        let vtable = &Vtables::<Pending<T>>::PROMISE;
        let Home::Heap(layout) = vtable.home else { unreachable!("a promise is on the heap") };
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the layout is not empty and starts with a header. The handle is the only one.
        unsafe {
            let block = NonNull::new(alloc::alloc(layout).cast::<Header>())
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            block.write(Header::new(vtable, TaskKey::NONE, serial, site));
            (Self { task: Task(block), output: PhantomData }, JoinHandle::new(Task(block)))
        }
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.task.header().is_aborted()
    }

    /// Has an abort wake `runner`, which must check [`Self::is_aborted`] at each poll.
    pub(crate) fn forward_aborts(&self, runner: TaskKey) {
        self.task.header().forward_aborts(runner);
    }

    /// Publishes an output or a panic, and wakes whoever awaits the handle.
    pub(crate) fn fulfil(self, result: std::thread::Result<T>) {
        let task = ManuallyDrop::new(self).task;
        let result = result.map_err(|payload| Panic::caught(task.header(), payload));
        // SAFETY: we are the producer, the body is empty, and our destructor will not run.
        unsafe { task.publish(task.write_result(result)) };
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        // SAFETY: we are the producer, and a cancelled task has no result to write.
        unsafe { self.task.publish(Outcome::Cancelled) };
    }
}
