//! How an operation waits, and when one that need not wait yields anyway.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::runtime::observe::Site;
use crate::runtime::waiters::{Label, WaitList, Waiter};
use crate::runtime::{Core, current};

/// Every `.await` that need not wait passes through here before it has any effect.
/// If this is pending, so is the operation, and its task will be polled again.
#[inline(always)]
pub(super) fn poll_proceed(cx: &Context<'_>, site: Site) -> Poll<()> {
    current::with(
        #[inline(always)]
        |core| match core {
            Some(core) if core.tasks.observers.any() || !core.tasks.spend_sync_budget() => {
                poll_proceed_slowly(core, cx, site)
            }
            _ => Poll::Ready(()),
        },
    )
}

#[cold]
#[inline(never)]
fn poll_proceed_slowly(core: &Core, cx: &Context<'_>, site: Site) -> Poll<()> {
    if core.preempt(site, cx.waker()) {
        return Poll::Pending;
    }
    if core.tasks.spend_sync_budget() || core.in_place.spend() || !core.tasks.defer_running() {
        return Poll::Ready(());
    }
    // The task is queued already, but a wrapper such as `FuturesUnordered` has to hear of it.
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// [`std::future::poll_fn`], but always inlined: a call would cost as much as a send does.
#[inline(always)]
pub(super) fn poll_fn<T>(f: impl FnMut(&mut Context<'_>) -> Poll<T>) -> impl Future<Output = T> {
    PollFn(f)
}

struct PollFn<F>(F);

/// The closure is never pinned.
impl<F> Unpin for PollFn<F> {}

impl<T, F: FnMut(&mut Context<'_>) -> Poll<T>> Future for PollFn<F> {
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        (self.get_mut().0)(cx)
    }
}

/// A place in a list, which is given up when dropped.
struct Place<'a> {
    list: &'a WaitList,
    waiter: Waiter,
}

impl Drop for Place<'_> {
    #[inline]
    fn drop(&mut self) {
        self.list.leave(&mut self.waiter);
    }
}

impl Place<'_> {
    #[inline]
    fn poll(&mut self, cx: &Context<'_>, label: Label, is_ready: bool) -> Poll<()> {
        if !is_ready {
            if self.waiter.is_idle() || self.waiter.poll(cx.waker()).is_some() {
                self.waiter = self.list.join(cx.waker(), label, 0);
            }
            return Poll::Pending;
        }
        if self.list.leave(&mut self.waiter).is_none() {
            ready!(poll_proceed(cx, label.site));
        }
        Poll::Ready(())
    }
}

/// Waits until `is_ready` returns true. Whatever makes it so must wake all of `list`.
#[inline]
pub(super) fn wait_until(
    list: &WaitList,
    label: Label,
    is_ready: impl Fn() -> bool,
) -> impl Future<Output = ()> {
    let mut place = Place { list, waiter: Waiter::IDLE };
    poll_fn(move |cx| place.poll(cx, label, is_ready()))
}
