use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use crate::runtime::observe::TaskId;
use crate::runtime::task::{AbortHandle, JoinError, JoinHandle};
use crate::util::shim::unpoison;

/// Tasks that are awaited in the order in which they finish. Dropping the set aborts them.
///
/// ```
/// use phaseloop::time::{Duration, pause, sleep};
///
/// phaseloop::run(async {
///     pause();
///     let mut set = phaseloop::JoinSet::new();
///     for seconds in [3, 1, 2] {
///         set.spawn(async move {
///             sleep(Duration::from_secs(seconds)).await;
///             seconds
///         });
///     }
///     assert_eq!(set.join_all().await, [1, 2, 3]);
/// });
/// ```
pub struct JoinSet<T> {
    members: BTreeMap<u64, Member<T>>,
    next_key: u64,
    finished: Arc<Mutex<Finished>>,
}

struct Member<T> {
    handle: JoinHandle<T>,
    /// Waits here only if the task finished on another thread while it was being added. The lock
    /// is never taken: it makes the set `Sync`, as a handle is.
    result: Option<Mutex<Result<T, JoinError>>>,
    waker: Waker,
}

/// The members that have finished, and who wants to know.
#[derive(Default)]
struct Finished {
    keys: VecDeque<u64>,
    waker: Option<Waker>,
}

struct MemberWaker {
    key: u64,
    finished: Arc<Mutex<Finished>>,
}

impl Wake for MemberWaker {
    fn wake(self: Arc<Self>) {
        let mut finished = unpoison(self.finished.lock());
        finished.keys.push_back(self.key);
        let waker = finished.waker.take();
        drop(finished);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<T> Member<T> {
    /// Returns whether the result is there.
    fn poll(&mut self) -> bool {
        if self.result.is_none()
            && let Poll::Ready(result) =
                Pin::new(&mut self.handle).poll(&mut Context::from_waker(&self.waker))
        {
            self.result = Some(Mutex::new(result));
        }
        self.result.is_some()
    }
}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self { members: BTreeMap::new(), next_key: 0, finished: Arc::default() }
    }

    /// How many tasks have yet to be joined, finished or not.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Adds a task that has been started in any way, such as by [`next_tick`](crate::next_tick).
    pub fn insert(&mut self, handle: JoinHandle<T>) -> AbortHandle {
        let (key, abort) = (self.next_key, handle.abort_handle());
        self.next_key += 1;
        let waker = Waker::from(Arc::new(MemberWaker { key, finished: self.finished.clone() }));
        let mut member = Member { handle, result: None, waker };
        // Taking a result early would count its panic as seen.
        if member.handle.is_finished() || member.poll() {
            member.waker.wake_by_ref();
        }
        self.members.insert(key, member);
        abort
    }

    /// Adds a task started by [`spawn`](crate::spawn).
    #[track_caller]
    pub fn spawn(&mut self, future: impl Future<Output = T> + 'static) -> AbortHandle {
        self.insert(crate::spawn(future))
    }

    /// Adds a job started by [`spawn_blocking`](crate::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking(&mut self, work: impl FnOnce() -> T + Send + 'static) -> AbortHandle
    where
        T: Send + 'static,
    {
        self.insert(crate::spawn_blocking(work))
    }

    /// Waits for the next task to finish, or returns `None` if there is none. It is cancel-safe.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// [`join_next`](Self::join_next) with the task's id. A `JoinError` has that too.
    pub async fn join_next_with_id(&mut self) -> Option<Result<(TaskId, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// Takes a task that has already finished.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        self.try_join_next_with_id().map(without_id)
    }

    /// [`try_join_next`](Self::try_join_next) with the task's id.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(TaskId, T), JoinError>> {
        loop {
            let key = unpoison(self.finished.lock()).keys.pop_front()?;
            if self.members.get_mut(&key).is_some_and(Member::poll) {
                let Member { handle, result, .. } = self.members.remove(&key)?;
                return Some(unpoison(result?.into_inner()).map(|output| (handle.id(), output)));
            }
        }
    }

    /// Polls for [`join_next`](Self::join_next). Only the latest waker is woken.
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_join_next_with_id(cx).map(|next| next.map(without_id))
    }

    /// Polls for [`join_next_with_id`](Self::join_next_with_id).
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(TaskId, T), JoinError>>> {
        loop {
            let next = self.try_join_next_with_id();
            if next.is_some() || self.is_empty() {
                return Poll::Ready(next);
            }
            // Declared before the lock, since a waker's destructor may run any code.
            let mut waker = Some(cx.waker().clone());
            let mut finished = unpoison(self.finished.lock());
            if finished.keys.is_empty() {
                std::mem::swap(&mut finished.waker, &mut waker);
                return Poll::Pending;
            }
        }
    }

    /// Waits for every task, and returns the outputs in the order of finishing.
    ///
    /// # Panics
    /// If a task panics or is cancelled. The others are then aborted.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            match result.map_err(JoinError::try_into_panic) {
                Ok(output) => outputs.push(output),
                Err(Ok(payload)) => std::panic::resume_unwind(payload),
                Err(Err(cancelled)) => panic!("{cancelled}"),
            }
        }
        outputs
    }

    /// Aborts every task. They stay in the set until they are joined.
    pub fn abort_all(&mut self) {
        self.members.values().for_each(|member| member.handle.abort());
    }

    /// Aborts every task and waits until they are gone, whatever their results.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    /// Empties the set, and leaves its tasks running.
    pub fn detach_all(&mut self) {
        self.members.clear();
    }
}

fn without_id<T>(result: Result<(TaskId, T), JoinError>) -> Result<T, JoinError> {
    result.map(|(_, output)| output)
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        self.abort_all();
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

// A result is never pinned.
impl<T> Unpin for JoinSet<T> {}
