use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::driver::{Core, current};
use crate::remote::{Message, Remote};
use crate::shim;
use crate::task::{JoinHandle, Promise, Start};

/// Reaches a loop from any thread. It does not hold the loop: see [`keep_alive`](crate::keep_alive).
///
/// ```
/// phaseloop::run(async {
///     let handle = phaseloop::Handle::current();
///     let task = std::thread::spawn(move || handle.spawn(async { 1 + 1 })).join().unwrap();
///     assert_eq!(task.await.unwrap(), 2);
/// });
/// ```
#[derive(Clone)]
pub struct Handle {
    remote: Arc<Remote>,
}

impl Handle {
    pub(super) fn of(core: &Core) -> Self {
        Self { remote: core.remote.clone() }
    }

    /// The handle of the loop that is running on this thread.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    pub fn current() -> Self {
        current::expect("`Handle::current`", Self::of)
    }

    /// The handle of the loop that is running on this thread, if there is one.
    pub fn try_current() -> Option<Self> {
        current::with(|core| core.map(Self::of))
    }

    /// Spawns a task on the loop. From inside that loop this is [`spawn`](crate::spawn); from
    /// anywhere else the task starts in the poll phase. If the loop is gone, it is cancelled.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send,
    {
        if current::with(|core| core.is_some_and(|core| core.id == self.remote.id)) {
            return crate::spawn(future);
        }
        let site = Location::caller();
        let (promise, handle) = Promise::new(site);
        let relay = Relay { future: Some(future), promise: Some(promise), is_known: false };
        let start = move |core: &Core| drop(core.tasks.spawn(relay, site, Start::Eagerly));
        self.remote.post(Message::Call(Box::new(start)));
        handle
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.remote.id).finish()
    }
}

pin_project_lite::pin_project! {
    /// Runs a future as a task, for a `JoinHandle` that was made on another thread.
    struct Relay<F: Future> {
        // Declared first, so that it is gone before the handle is cancelled.
        #[pin]
        future: Option<F>,
        promise: Option<Promise<F::Output>>,
        // Whether aborts know which task to wake.
        is_known: bool,
    }
}

impl<F: Future> Future for Relay<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let (Some(future), Some(promise)) = (this.future.as_mut().as_pin_mut(), &*this.promise)
        else {
            return Poll::Ready(());
        };
        if !std::mem::replace(this.is_known, true) {
            promise.forward_aborts(current::expect("a task", |core| core.tasks.running()));
        }
        if promise.is_aborted() {
            return Poll::Ready(());
        }
        let result = match shim::catch(|| future.poll(cx)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(payload) => Err(payload),
        };
        let dropped = shim::catch(|| this.future.set(None));
        if let Some(promise) = this.promise.take() {
            promise.fulfil(result.and_then(|output| dropped.map(|()| output)));
        }
        Poll::Ready(())
    }
}
