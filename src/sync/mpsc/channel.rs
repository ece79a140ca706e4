//! The state that both kinds of channel, and all their handles, share.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::error::{SendError, TryRecvError, TrySendError};
use crate::runtime::observe::Site;
use crate::runtime::waiters::{Awaited, Label, WaitList, WaitSlot, Waiter};
use crate::sync::permits::{Permits, TryAcquireError};
use crate::sync::waiting::poll_proceed;

/// What an empty queue keeps of the memory that a burst needed: the greater of these two.
const KEPT_BYTES: usize = 256 << 10;
const KEPT_VALUES: usize = 64;

pub(super) struct Channel<T> {
    /// No value is dropped while this is borrowed, since a destructor may use the channel.
    queue: RefCell<VecDeque<T>>,
    /// One for each place that is neither filled nor reserved. Closed by the receiver.
    pub(super) room: Permits,
    pub(super) capacity: usize,
    pub(super) receiver: WaitSlot,
    /// Wait for the receiver to close.
    pub(super) closers: WaitList,
    pub(super) senders: Cell<usize>,
    pub(super) weak_senders: Cell<usize>,
}

impl<T> UnwindSafe for Channel<T> {}
impl<T> RefUnwindSafe for Channel<T> {}

impl<T> Channel<T> {
    pub(super) fn new(capacity: usize) -> Rc<Self> {
        Rc::new(Self {
            queue: RefCell::default(),
            room: Permits::new(capacity),
            capacity,
            receiver: WaitSlot::new(),
            closers: WaitList::new(),
            senders: Cell::new(0),
            weak_senders: Cell::new(0),
        })
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.queue.borrow().len()
    }

    /// Reserves `count` places, and returns `value` with the outcome.
    #[inline(always)]
    pub(super) fn try_reserve<V>(&self, count: usize, value: V) -> Result<V, TrySendError<V>> {
        match self.room.try_take(count) {
            Ok(()) => Ok(value),
            Err(TryAcquireError::NoPermits) => Err(TrySendError::Full(value)),
            Err(TryAcquireError::Closed) => Err(TrySendError::Closed(value)),
        }
    }

    /// Fills a place that has been reserved.
    #[inline(always)]
    pub(super) fn push(&self, value: T) {
        self.queue.borrow_mut().push_back(value);
        self.receiver.wake();
    }

    /// Gives back places that were reserved and not filled.
    pub(super) fn unreserve(&self, count: usize) {
        self.room.release(count);
        self.wake_if_finished();
    }

    pub(super) fn wake_if_finished(&self) {
        if self.is_finished() {
            self.receiver.wake();
        }
    }

    /// For an empty queue, whether it will stay so. A closed channel still honours reservations.
    #[inline(always)]
    fn is_finished(&self) -> bool {
        self.senders.get() == 0 || (self.room.is_closed() && self.room.available() == self.capacity)
    }

    #[inline(always)]
    fn pop(&self) -> Option<T> {
        let value = self.queue.borrow_mut().pop_front()?;
        self.room.release(1);
        Some(value)
    }

    /// For an empty queue.
    #[inline(always)]
    fn shrink(&self) {
        let kept = KEPT_VALUES.max(KEPT_BYTES / size_of::<T>().max(1));
        let mut queue = self.queue.borrow_mut();
        if size_of::<T>() > 0 && queue.capacity() > kept {
            queue.shrink_to(kept);
        }
    }

    #[inline]
    pub(super) fn try_recv(&self) -> Result<T, TryRecvError> {
        self.pop().ok_or_else(|| {
            self.shrink();
            if self.is_finished() { TryRecvError::Disconnected } else { TryRecvError::Empty }
        })
    }

    /// Ready once there is a value to take, or none will come.
    #[inline(always)]
    fn poll_readable(&self, cx: &Context<'_>, site: Site) -> Poll<()> {
        if self.len() == 0 {
            ready!(self.poll_finished(cx, site));
        }
        poll_proceed(cx, site)
    }

    #[inline(never)]
    fn poll_finished(&self, cx: &Context<'_>, site: Site) -> Poll<()> {
        self.shrink();
        if self.is_finished() {
            self.receiver.clear();
            return Poll::Ready(());
        }
        self.receiver.wait(cx.waker(), Label::new(Awaited::Message, site), None);
        Poll::Pending
    }

    #[inline(always)]
    pub(super) fn poll_recv(&self, cx: &Context<'_>, site: Site) -> Poll<Option<T>> {
        ready!(self.poll_readable(cx, site));
        Poll::Ready(self.pop())
    }

    pub(super) fn poll_recv_many(
        &self,
        cx: &Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
        site: Site,
    ) -> Poll<usize> {
        ready!(if limit == 0 { poll_proceed(cx, site) } else { self.poll_readable(cx, site) });
        let count = limit.min(self.len());
        buffer.extend(self.queue.borrow_mut().drain(..count));
        self.room.release(count);
        Poll::Ready(count)
    }

    pub(super) fn close(&self) {
        self.room.close();
        self.closers.wake_all();
    }

    /// The receiver has gone.
    pub(super) fn abandon(&self) {
        self.receiver.clear();
        self.close();
        let unread = self.queue.take();
        self.room.release(unread.len());
    }
}

/// A sender's wait for room.
pub(super) struct Reserving<'a, T> {
    pub(super) channel: &'a Channel<T>,
    count: usize,
    waiter: Waiter,
    site: Site,
}

impl<'a, T> Reserving<'a, T> {
    #[inline(always)]
    pub(super) fn new(channel: &'a Channel<T>, count: usize, site: Site) -> Self {
        Self { channel, count, waiter: Waiter::IDLE, site }
    }

    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &Context<'_>) -> Poll<Result<(), SendError<()>>> {
        let label = Label::new(Awaited::Capacity, self.site);
        self.channel.room.poll_take(&mut self.waiter, self.count, cx, label).map_err(|_| {
            self.channel.wake_if_finished();
            SendError(())
        })
    }

    #[cold]
    fn cancel(&mut self) {
        self.channel.room.cancel(&mut self.waiter, self.count);
        self.channel.wake_if_finished();
    }
}

impl<T> Drop for Reserving<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.waiter.is_idle() {
            self.cancel();
        }
    }
}
