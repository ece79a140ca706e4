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
use std::task::{Context, Poll};

use super::JoinError;
use super::cell::{DETACHED, Joiner, Outcome, TAKEN, Task, is_published};
use crate::observe::TaskId;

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

    /// Puts `word` in place of the joiner `seen`. If the task finishes first, returns the
    /// published word instead.
    #[inline]
    fn replace_joiner(&mut self, seen: u64, word: u64) -> Option<u64> {
        let exchanged = self.task.header().joiner.compare_exchange(seen, word, AcqRel, Acquire);
        let ours = if exchanged.is_ok() { seen } else { word };
        // SAFETY: either we took the old word out, or never put the new one in.
        if let Some(waker) = unsafe { Joiner::into_box(ours) } {
            super::contain(|| drop(waker));
        }
        exchanged.err()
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

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut word = self.task.header().joiner.load(Acquire);
        if !is_published(word) {
            let ours = Joiner::encode(cx.waker());
            // Two boxes are equal only if the task has just freed the first.
            if ours == word && ours & 1 == 1 {
                return Poll::Pending;
            }
            let Some(published) = self.replace_joiner(word, ours) else { return Poll::Pending };
            word = published;
        }
        let outcome = outcome_of(word).expect("a JoinHandle was polled after it had completed");
        self.task.header().joiner.store(TAKEN, Release);
        // SAFETY: the published result is ours, and is marked so as not to be read again.
        let result = unsafe { self.task.read_result(outcome) };
        Poll::Ready(result.map_err(|panic| JoinError::new(self.id(), panic)))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let mut word = self.task.header().joiner.load(Acquire);
        if !is_published(word) {
            let Some(published) = self.replace_joiner(word, DETACHED) else { return };
            word = published;
        }
        // SAFETY: the published result is ours, and the shared reference with it.
        unsafe {
            let result = outcome_of(word).map(|outcome| self.task.read_result::<T>(outcome));
            self.task.release();
            if result.is_some() {
                super::contain(|| drop(result));
            }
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
