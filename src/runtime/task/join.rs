//! The handles to a task.
//!
//! # Ownership
//! See `cell.rs`. A handle reads only the header's atomic and constant fields, and the result
//! once that is published, so it works on any thread and after its loop is gone.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Context, Poll, Waker};

use super::JoinError;
use super::cell::{DETACHED, Joiner, Outcome, Role, TAKEN, Task, is_published};
use crate::runtime::observe::TaskId;

/// A future for a task's output. Dropping it leaves the task running.
///
/// If `T` is `Send`, the handle may be awaited, aborted or dropped on any thread.
///
/// ```
/// phaseloop::run(async {
///     let sum = phaseloop::spawn(async { 1 + 2 });
///     assert_eq!(sum.await.unwrap(), 3);
///
///     let endless = phaseloop::spawn(std::future::pending::<()>());
///     endless.abort();
///     assert!(endless.await.unwrap_err().is_cancelled());
/// });
/// ```
pub struct JoinHandle<T> {
    task: Task,
    output: PhantomData<T>,
}

// SAFETY: all that crosses threads is the output; the future stays with its loop.
unsafe impl<T: Send> Send for JoinHandle<T> {}
// SAFETY: a shared handle reaches only atomics and constants.
unsafe impl<T: Send> Sync for JoinHandle<T> {}
impl<T> Unpin for JoinHandle<T> {}
impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// # Safety
    /// The task is new, has no other `JoinHandle`, and its output is a `T`.
    #[inline(always)]
    pub(super) unsafe fn new(task: Task) -> Self {
        Self { task, output: PhantomData }
    }

    #[inline]
    pub(crate) fn set_role(&mut self, role: Role) {
        self.task.header().add_flags(role as u32);
    }

    /// Cancels the task, unless it has finished. It is never polled again, and is dropped by the
    /// end of the current checkpoint, but never inside this call.
    ///
    /// A [blocking job](crate::spawn_blocking) can be cancelled only until it starts.
    pub fn abort(&self) {
        self.task.header().abort();
    }

    /// A handle that can abort the task but not await it.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle::new(self.task)
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.task.header().is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        self.task.header().id()
    }
}

/// The handle's side of `joiner`, apart from the usual case and whatever the output's type.
/// Only the `JoinHandle` calls these, with the word that it has just `seen` there.
impl Task {
    /// Puts `word` in place of `seen`. If the task finishes first, returns the published word.
    #[inline(always)]
    fn replace_joiner(self, seen: u64, word: u64) -> Option<u64> {
        let exchanged = self.header().joiner.compare_exchange(seen, word, AcqRel, Acquire);
        let ours = if exchanged.is_ok() { seen } else { word };
        // SAFETY: either we took the old word out, or never put the new one in.
        if let Some(waker) = unsafe { Joiner::into_box(ours) } {
            super::contain(|| drop(waker));
        }
        exchanged.err()
    }

    /// Returns the published word, or else has `waker` woken when there is one.
    fn join(self, seen: u64, waker: &Waker) -> Option<u64> {
        if is_published(seen) {
            return Some(seen);
        }
        let ours = Joiner::encode(waker);
        // Two boxes are equal only if the task has just freed the first.
        if ours == seen && ours & 1 == 1 {
            return None;
        }
        self.replace_joiner(seen, ours)
    }

    /// For a task that has published anything but an output.
    #[cold]
    fn take_error(self, seen: u64) -> JoinError {
        let outcome = outcome_of(seen).expect("a JoinHandle was polled after it had completed");
        self.header().joiner.store(TAKEN, Release);
        // SAFETY: the published result is ours, and is marked so as not to be read again.
        let panic = unsafe { self.read_result::<()>(outcome) }.err().flatten();
        JoinError::new(self.header().id(), panic)
    }

    /// Gives up a result that has not been taken. The handle is not used again.
    fn detach(self, seen: u64) {
        let published =
            if is_published(seen) { Some(seen) } else { self.replace_joiner(seen, DETACHED) };
        if let Some(outcome) = published.and_then(outcome_of) {
            // SAFETY: the published result is ours, and the shared reference with it.
            unsafe { self.discard(outcome) };
        }
    }
}

/// `None` if the result was taken.
#[inline(always)]
fn outcome_of(published: u64) -> Option<Outcome> {
    [Outcome::Returned, Outcome::Panicked, Outcome::Cancelled]
        .into_iter()
        .find(|outcome| *outcome as u64 == published)
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        const RETURNED: u64 = Outcome::Returned as u64;

        let task = self.task;
        let seen = task.header().joiner.load(Acquire);
        if seen != RETURNED {
            match task.join(seen, cx.waker()) {
                None => return Poll::Pending,
                Some(RETURNED) => {}
                Some(published) => return Poll::Ready(Err(task.take_error(published))),
            }
        }
        task.header().joiner.store(TAKEN, Release);
        // SAFETY: the published output is ours, and is marked so as not to be read again.
        Poll::Ready(Ok(unsafe { task.body::<T>().read() }))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.task.header().joiner.load(Acquire) {
            // SAFETY: the shared reference came to us with the result.
            TAKEN => unsafe { self.task.release() },
            seen => self.task.detach(seen),
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("id", &self.id()).finish()
    }
}

/// Permission to abort a task, from any thread. Dropping it does nothing to the task.
///
/// ```
/// phaseloop::run(async {
///     let task = phaseloop::spawn(std::future::pending::<()>());
///     let stop = task.abort_handle();
///     std::thread::spawn(move || stop.abort());
///     assert!(task.await.unwrap_err().is_cancelled());
/// });
/// ```
pub struct AbortHandle(Task);

// SAFETY: it reaches only the header's atomics and constants.
unsafe impl Send for AbortHandle {}
// SAFETY: as above.
unsafe impl Sync for AbortHandle {}
impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}

impl AbortHandle {
    fn new(task: Task) -> Self {
        task.header().add_reference();
        Self(task)
    }

    /// See [`JoinHandle::abort`].
    pub fn abort(&self) {
        self.0.header().abort();
    }

    /// See [`JoinHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.0.header().is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> TaskId {
        self.0.header().id()
    }
}

impl Clone for AbortHandle {
    fn clone(&self) -> Self {
        Self::new(self.0)
    }
}

impl Drop for AbortHandle {
    fn drop(&mut self) {
        // SAFETY: `new` added this reference.
        unsafe { self.0.release() };
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").field("id", &self.id()).finish()
    }
}
