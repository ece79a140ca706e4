//! Small futures.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Wakes itself and is pending once.
#[inline]
pub fn self_wake() -> impl Future<Output = ()> {
    let mut woken = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut woken, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Polls `future` once with the task's own waker, and checks that it has to wait.
pub fn start<F: Future>(mut future: Pin<&mut F>) -> impl Future<Output = ()> {
    poll_fn(move |cx| {
        assert!(future.as_mut().poll(cx).is_pending(), "ready too soon");
        Poll::Ready(())
    })
}

/// Converts a future's output. Unlike an `async` block or `FutureExt::map`, it adds no state.
pub fn map<F: Future, T>(future: F, convert: impl Fn(F::Output) -> T) -> impl Future<Output = T> {
    Map { future, convert }
}

pin_project_lite::pin_project! {
    struct Map<F, C> {
        #[pin]
        future: F,
        convert: C,
    }
}

impl<F: Future, T, C: Fn(F::Output) -> T> Future for Map<F, C> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.project();
        this.future.poll(cx).map(this.convert)
    }
}
