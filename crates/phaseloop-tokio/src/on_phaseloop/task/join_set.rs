//! phaseloop's `JoinSet`, with tokio's ways to spawn.

use std::fmt;
use std::task::{Context, Poll};

use super::{AbortHandle, Id, JoinError, LocalSet};
use crate::on_phaseloop::runtime::Handle;
use crate::on_phaseloop::{budget, delegate};

/// Tasks that are awaited in the order in which they finish. Dropping the set aborts them.
pub struct JoinSet<T>(phaseloop::JoinSet<T>);

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self(phaseloop::JoinSet::new())
    }

    /// Waits for the next task to finish, or returns `None` if there is none. It is cancel-safe.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        budget::spend().await;
        self.0.join_next().await
    }

    /// [`join_next`](Self::join_next) with the task's id.
    pub async fn join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        budget::spend().await;
        self.0.join_next_with_id().await
    }

    /// Waits for every task, and panics if one fails.
    pub async fn join_all(self) -> Vec<T> {
        self.0.join_all().await
    }

    /// Aborts every task and waits until they are gone.
    pub async fn shutdown(&mut self) {
        self.0.shutdown().await;
    }

    delegate! {
        fn len(self: &Self) -> usize;
        fn is_empty(self: &Self) -> bool;
        fn abort_all(self: &mut Self);
        fn detach_all(self: &mut Self);
        fn try_join_next(self: &mut Self) -> Option<Result<T, JoinError>>;
        fn try_join_next_with_id(self: &mut Self) -> Option<Result<(Id, T), JoinError>>;
        fn poll_join_next(self: &mut Self, cx: &mut Context<'_>)
            -> Poll<Option<Result<T, JoinError>>>;
        fn poll_join_next_with_id(self: &mut Self, cx: &mut Context<'_>)
            -> Poll<Option<Result<(Id, T), JoinError>>>;
    }
}

impl<T: 'static> JoinSet<T> {
    /// Adds a task on the current `LocalSet` or local runtime.
    #[track_caller]
    pub fn spawn_local<F: Future<Output = T> + 'static>(&mut self, task: F) -> AbortHandle {
        self.0.insert(super::spawn_local(task))
    }

    /// Adds a task on `set`.
    #[track_caller]
    pub fn spawn_local_on<F>(&mut self, task: F, set: &LocalSet) -> AbortHandle
    where
        F: Future<Output = T> + 'static,
    {
        self.0.insert(set.spawn_local(task))
    }
}

impl<T: Send + 'static> JoinSet<T> {
    /// Adds a task on the current runtime.
    #[track_caller]
    pub fn spawn<F: Future<Output = T> + Send + 'static>(&mut self, task: F) -> AbortHandle {
        self.0.insert(super::spawn(task))
    }

    /// Adds a task on `runtime`.
    #[track_caller]
    pub fn spawn_on<F>(&mut self, task: F, runtime: &Handle) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
    {
        self.0.insert(runtime.spawn(task))
    }

    /// Adds a blocking job on the current runtime.
    #[track_caller]
    pub fn spawn_blocking<F: FnOnce() -> T + Send + 'static>(&mut self, work: F) -> AbortHandle {
        self.0.insert(super::spawn_blocking(work))
    }

    /// Adds a blocking job on `runtime`.
    #[track_caller]
    pub fn spawn_blocking_on<F>(&mut self, work: F, runtime: &Handle) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
    {
        self.0.insert(runtime.spawn_blocking(work))
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, tasks: I) {
        for task in tasks {
            self.spawn(task);
        }
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for JoinSet<T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = F>>(tasks: I) -> Self {
        let mut set = Self::new();
        set.extend(tasks);
        set
    }
}
