//! Tasks, with tokio's bounds, so that what compiles here compiles on tokio too.

pub mod join_set;
mod local;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

pub use join_set::JoinSet;
pub use local::{LocalEnterGuard, LocalSet, spawn_local};
pub use phaseloop::{AbortHandle, JoinError, JoinHandle, TaskId as Id};
// What needs no runtime, such as `LocalKey` and `coop`, as far as this version of tokio has it.
pub use real_tokio::task::*;

use super::context::{self, TASK};
use super::runtime::{Handle, RuntimeFlavor, worker_index};

/// Starts a task on the current runtime.
///
/// # Panics
/// If there is none.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    Handle::current().into_spawned(future)
}

/// Runs `work` on a thread of the current runtime's pool.
///
/// # Panics
/// If there is no current runtime.
#[track_caller]
pub fn spawn_blocking<F, R>(work: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    Handle::current().spawn_blocking(work)
}

/// Runs `work`, which may block and may call `block_on`. The tasks that are already on this
/// thread's loop wait until it returns.
///
/// # Panics
/// As in tokio, on a current-thread runtime or in a `LocalSet`.
#[track_caller]
pub fn block_in_place<F: FnOnce() -> R, R>(work: F) -> R {
    if !context::in_loop() {
        return work();
    }
    let runtime = Handle::current();
    let may_block =
        runtime.runtime_flavor() == RuntimeFlavor::MultiThread || worker_index().is_none();
    assert!(
        may_block && !local::is_inside(),
        "cannot call `block_in_place` from a `current_thread` runtime or from within a `LocalSet`"
    );
    runtime.block_in_place(work)
}

/// Lets other tasks, I/O and timers go on, and resumes in the check phase.
#[track_caller]
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync {
    let mut turn = phaseloop::yield_now();
    async move {
        if !context::in_loop() {
            return real_tokio::task::yield_now().await;
        }
        // As in tokio, any second poll ends it, so that the yields of a `join!` end together.
        let mut has_yielded = false;
        poll_fn(|cx| match std::mem::replace(&mut has_yielded, true) {
            true => Poll::Ready(()),
            false => Pin::new(&mut turn).poll(cx),
        })
        .await
    }
}

/// The id of the running task.
///
/// # Panics
/// Outside a task, as in the future of `block_on`.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` needs a spawned task: use `task::try_id` elsewhere")
}

/// The id of the running task, if there is one.
pub fn try_id() -> Option<Id> {
    context::get(&TASK)?.id()
}
