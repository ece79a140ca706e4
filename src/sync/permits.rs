//! The fair count of permits behind [`Semaphore`](super::Semaphore), the locks and `mpsc`'s capacity.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::waiting::{poll_fn, poll_proceed};
use crate::runtime::observe::Site;
use crate::runtime::waiters::{Hold, Label, WaitList, Waiter};
use crate::util::Defer;

pub(super) const MAX_PERMITS: usize = usize::MAX >> 3;

/// The [`Semaphore`](super::Semaphore) has been closed.
#[derive(Debug)]
pub struct AcquireError(());

error_text!(AcquireError { _ => "semaphore closed" });

/// Why a [`Semaphore`](super::Semaphore) gave no permit at once.
#[derive(Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// The semaphore has been closed.
    Closed,
    /// Too few permits are available.
    NoPermits,
}

error_text!(TryAcquireError {
    Self::Closed => "semaphore closed",
    Self::NoPermits => "no permits available",
});

/// A released permit goes straight to the first waiter, even one that needs more. So none is
/// available while anybody waits, and nobody can overtake. A waiter's note is what it is still owed.
pub(super) struct Permits {
    available: Cell<usize>,
    waiters: WaitList,
    is_closed: Cell<bool>,
}

impl Permits {
    pub(super) const fn new(count: usize) -> Self {
        Self { available: Cell::new(count), waiters: WaitList::new(), is_closed: Cell::new(false) }
    }

    #[inline]
    pub(super) fn available(&self) -> usize {
        self.available.get()
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    pub(super) fn close(&self) {
        self.is_closed.set(true);
        self.waiters.wake_all();
    }

    /// Takes up to `count` of the available permits, and returns how many that was.
    #[inline]
    pub(super) fn take_up_to(&self, count: usize) -> usize {
        let taken = count.min(self.available());
        self.available.set(self.available() - taken);
        taken
    }

    #[inline]
    pub(super) fn try_take(&self, count: usize) -> Result<(), TryAcquireError> {
        if self.is_closed() {
            return Err(TryAcquireError::Closed);
        }
        self.available.set(self.available().checked_sub(count).ok_or(TryAcquireError::NoPermits)?);
        Ok(())
    }

    #[inline]
    pub(super) fn release(&self, count: usize) {
        self.available.set(self.available() + count);
        if !self.waiters.is_empty() {
            self.serve_waiters();
        }
    }

    /// The permits are set aside meanwhile, since a waker may ask for some on the spot.
    #[inline(never)]
    fn serve_waiters(&self) {
        let left = Cell::new(self.available.replace(0));
        // Also if a waker panics.
        let _unclaimed = Defer(|| self.available.set(self.available() + left.get()));
        let pay = |owed: &mut usize| {
            let paid = left.get().min(*owed);
            left.set(left.get() - paid);
            *owed -= paid;
            *owed == 0
        };
        while self.waiters.wake_first(pay) && left.get() > 0 {}
    }

    /// Takes `count` permits in `waiter`'s turn. Until this is ready, dropping the waiter needs
    /// [`Self::cancel`].
    #[inline(always)]
    pub(super) fn poll_take(
        &self,
        waiter: &mut Waiter,
        count: usize,
        cx: &Context<'_>,
        label: Label,
    ) -> Poll<Result<(), AcquireError>> {
        if self.is_closed() {
            return self.poll_closed(waiter, count, cx, label.site).map(Err);
        }
        if !waiter.is_idle() {
            return waiter.poll(cx.waker()).map_or(Poll::Pending, |_| Poll::Ready(Ok(())));
        }
        if self.available() < count {
            *waiter = self.waiters.join(cx.waker(), label, count - self.available.replace(0));
            return Poll::Pending;
        }
        ready!(poll_proceed(cx, label.site));
        self.available.set(self.available() - count);
        Poll::Ready(Ok(()))
    }

    #[cold]
    fn poll_closed(
        &self,
        waiter: &mut Waiter,
        count: usize,
        cx: &Context<'_>,
        site: Site,
    ) -> Poll<AcquireError> {
        if !self.cancel(waiter, count) {
            ready!(poll_proceed(cx, site));
        }
        Poll::Ready(AcquireError(()))
    }

    /// Passes on what a waiter for `count` permits has been given. Returns false if it was idle.
    #[inline(always)]
    pub(super) fn cancel(&self, waiter: &mut Waiter, count: usize) -> bool {
        self.waiters.leave(waiter).map(|owed| self.release(count - owed)).is_some()
    }
}

/// A semaphore or a lock.
pub(super) trait HasPermits {
    fn permits(&self) -> &Permits;
}

impl HasPermits for Permits {
    #[inline(always)]
    fn permits(&self) -> &Permits {
        self
    }
}

/// A reference or an `Rc`, through which a guard reaches its lock.
pub(super) trait Source {
    /// Whether such a guard can be handed to another task.
    const IS_MOVABLE: bool;

    fn permits(&self) -> &Permits;
}

impl<L: HasPermits + ?Sized> Source for &L {
    const IS_MOVABLE: bool = false;

    #[inline(always)]
    fn permits(&self) -> &Permits {
        L::permits(self)
    }
}

impl<L: HasPermits + ?Sized> Source for Rc<L> {
    const IS_MOVABLE: bool = true;

    #[inline(always)]
    fn permits(&self) -> &Permits {
        L::permits(self)
    }
}

/// Permits that have been taken, and are released when this is dropped.
pub(super) struct Held<S: Source> {
    pub(super) source: S,
    pub(super) count: usize,
    record: Hold,
}

impl<S: Source> Held<S> {
    /// For permits that the caller has taken already.
    #[inline]
    pub(super) fn new(source: S, count: usize, label: Label) -> Self {
        let record = source.permits().waiters.hold(label, S::IS_MOVABLE);
        Self { source, count, record }
    }

    #[inline]
    pub(super) fn try_take(source: S, count: usize, label: Label) -> Result<Self, TryAcquireError> {
        source.permits().try_take(count)?;
        Ok(Self::new(source, count, label))
    }

    /// Waits for the permits, and gives `finish` the outcome.
    #[inline]
    pub(super) fn take<R>(
        source: S,
        count: usize,
        label: Label,
        finish: impl Fn(Result<Self, AcquireError>) -> R,
    ) -> impl Future<Output = R> {
        let mut request = Request { source: Some(source), count, waiter: Waiter::IDLE };
        poll_fn(
            #[inline(always)]
            move |cx| request.poll(cx, label).map(&finish),
        )
    }

    /// Releases all but one permit, which from now on counts as held for `label`.
    pub(super) fn keep_one(&mut self, label: Label) {
        let permits = self.source.permits();
        self.record = permits.waiters.hold(label, S::IS_MOVABLE);
        permits.release(mem::replace(&mut self.count, 1) - 1);
    }
}

impl<S: Source> Drop for Held<S> {
    #[inline]
    fn drop(&mut self) {
        self.source.permits().release(self.count);
    }
}

struct Request<S: Source> {
    source: Option<S>,
    count: usize,
    waiter: Waiter,
}

impl<S: Source> Request<S> {
    #[inline(always)]
    fn poll(&mut self, cx: &Context<'_>, label: Label) -> Poll<Result<Held<S>, AcquireError>> {
        let permits = self.source.as_ref().expect(POLLED_AFTER_END).permits();
        let record = if self.waiter.is_idle() || permits.is_closed() {
            let taken = ready!(permits.poll_take(&mut self.waiter, self.count, cx, label));
            taken.map(|()| permits.waiters.hold(label, S::IS_MOVABLE))
        } else {
            Ok(ready!(self.waiter.poll_hold(cx.waker(), S::IS_MOVABLE)))
        };
        let source = self.source.take().expect(POLLED_AFTER_END);
        Poll::Ready(record.map(|record| Held { source, count: self.count, record }))
    }
}

impl<S: Source> Drop for Request<S> {
    #[inline]
    fn drop(&mut self) {
        if let Some(source) = &self.source {
            source.permits().cancel(&mut self.waiter, self.count);
        }
    }
}

pub(super) const POLLED_AFTER_END: &str = "a future was polled after it had completed";
