use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::runtime::current;
use crate::runtime::observe::TaskId;
use crate::runtime::task::{JoinHandle, Promise, TaskKey};
use crate::util::shim;

pin_project_lite::pin_project! {
    /// Runs a future for a `JoinHandle` that was made before its task. Dropping it cancels that.
    #[allow(missing_debug_implementations)]
    pub struct Relay<F: Future> {
        #[pin]
        future: Option<F>,
        promise: Option<Promise<F::Output>>,
        // The task that aborts wake.
        runner: TaskKey,
    }

    impl<F: Future> PinnedDrop for Relay<F> {
        // The future goes before the handle is cancelled, and its panic reaches that.
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if let Err(payload) = shim::catch(|| this.future.set(None))
                && let Some(promise) = this.promise.take()
            {
                promise.fulfil(Err(payload));
            }
        }
    }
}

impl<F: Future> Relay<F> {
    /// Any task may poll the relay, and another may take over from it.
    #[track_caller]
    pub fn new(future: F) -> (Self, JoinHandle<F::Output>) {
        Self::with_id(|_| future)
    }

    /// [`new`](Self::new) for a future that is made from the id of its handle.
    #[track_caller]
    pub fn with_id(make: impl FnOnce(TaskId) -> F) -> (Self, JoinHandle<F::Output>) {
        let (promise, handle) = Promise::new(Location::caller());
        (
            Self { future: Some(make(handle.id())), promise: Some(promise), runner: TaskKey::NONE },
            handle,
        )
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
        let runner = current::with(|core| core.map_or(TaskKey::NONE, |core| core.tasks.running()));
        if std::mem::replace(this.runner, runner) != runner {
            promise.forward_aborts(runner);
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
