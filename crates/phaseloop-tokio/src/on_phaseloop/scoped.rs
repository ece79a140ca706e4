//! The wrapper that gives a future the context in which tokio would poll and drop it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use phaseloop::JoinHandle;
use phaseloop::facade_support::Relay;

use super::context::{self, Entered, Id, RUNTIME, TASK, Task};
use super::real::Real;
use super::runtime::Handle;

/// A spawn is a microtask, and a chain of those would starve the loop. So each task of a chain's
/// 61st generation starts in the check phase: tokio looks at its timers as often.
const CHAIN_LENGTH: u64 = 61;

/// What a future belongs to: a runtime or a `LocalSet`.
pub(super) trait Owner: Unpin {
    fn around<R>(&mut self, f: impl FnOnce() -> R) -> R;

    /// [`around`](Self::around) for a destructor, which may run off the owner's loops.
    fn around_drop(&mut self, f: impl FnOnce()) {
        self.around(f);
    }

    fn real(&self) -> Real;

    /// Whether the future must not be polled again.
    fn has_ended(&self) -> bool {
        false
    }
}

impl Owner for Option<Entered> {
    fn around<R>(&mut self, f: impl FnOnce() -> R) -> R {
        context::lend(&RUNTIME, self, f)
    }

    fn real(&self) -> Real {
        self.as_ref().map_or_else(Real::shared, |entered| entered.handle.real())
    }
}

/// A runtime, for as long as it counts a task as alive.
pub(super) struct Member {
    runtime: Handle,
    /// `None` unless the task holds an `EnterGuard`, since its loop knows the runtime.
    entered: Option<Entered>,
}

impl Member {
    #[inline]
    pub(super) fn of(runtime: Handle) -> Self {
        runtime.count_tasks(1);
        Self { runtime, entered: None }
    }
}

impl Owner for Member {
    fn around<R>(&mut self, f: impl FnOnce() -> R) -> R {
        self.entered.around(f)
    }

    fn around_drop(&mut self, f: impl FnOnce()) {
        self.entered.take().or_else(|| self.runtime.entered()).around(f);
    }

    fn real(&self) -> Real {
        self.runtime.real()
    }

    // A loop finishes the checkpoint in which its main future ends, but tokio stops at once.
    fn has_ended(&self) -> bool {
        self.runtime.has_shut_down()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.runtime.count_tasks(-1);
    }
}

pub(super) struct Scoped<F, O: Owner> {
    /// Boxed, so that a large future is not copied down the stack.
    future: Option<Pin<Box<F>>>,
    owner: O,
    task: Option<Task>,
    first: Option<phaseloop::Yield>,
}

impl<F> Scoped<F, Option<Entered>> {
    /// The future of a `block_on`, which is not a task.
    pub(super) fn root(runtime: &Handle, future: Pin<Box<F>>) -> Self {
        Self { future: Some(future), owner: runtime.entered(), task: None, first: None }
    }
}

impl<F, O: Owner> Scoped<F, O> {
    /// A task that the caller must [identify](Task::identify).
    #[track_caller]
    pub(super) fn task(owner: O, future: F) -> (Self, Task) {
        let task = Task::child().relayed();
        (Self::new(owner, task.clone(), future), task)
    }

    /// A task that any loop may run, and its handle.
    #[track_caller]
    pub(super) fn relay(owner: O, future: F) -> (Relay<Self>, JoinHandle<F::Output>)
    where
        F: Future,
    {
        let mut scoped = Self::new(owner, Task::child(), future);
        Relay::with_id(|id| {
            scoped.task.iter_mut().for_each(|task| task.id = Id::Known(id));
            scoped
        })
    }

    #[track_caller]
    pub(super) fn new(owner: O, task: Task, future: F) -> Self {
        let first = task.generation.is_multiple_of(CHAIN_LENGTH).then(phaseloop::yield_now);
        Self { future: Some(Box::pin(future)), owner, task: Some(task), first }
    }
}

impl<F: Future, O: Owner> Future for Scoped<F, O> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Self { future, owner, task, first } = self.get_mut();
        if owner.has_ended() {
            return Poll::Pending;
        }
        if let Some(first) = first {
            ready!(Pin::new(first).poll(cx));
        }
        let real = owner.real();
        let poll = || {
            let Some(unfinished) = future else { return Poll::Pending };
            let output = ready!(unfinished.as_mut().poll(cx));
            // Here the contexts are in place already.
            drop(future.take());
            Poll::Ready(output)
        };
        owner.around(|| context::lend(&TASK, task, || real.as_one_poll(poll)))
    }
}

impl<F, O: Owner> Drop for Scoped<F, O> {
    fn drop(&mut self) {
        let Some(future) = self.future.take() else { return };
        let _real = self.owner.real().enter();
        self.owner.around_drop(|| context::lend(&TASK, &mut self.task, || drop(future)));
    }
}
