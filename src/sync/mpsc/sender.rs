use std::panic::Location;
use std::rc::Rc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::channel::{Channel, Reserving};
use super::error::{SendError, SendTimeoutError, TrySendError};
use super::permit::{OwnedPermit, Permit, PermitIterator};
use crate::runtime::observe::Site;
use crate::runtime::waiters::{Awaited, Label};
use crate::sync::permits::POLLED_AFTER_END;
use crate::sync::waiting::{poll_fn, wait_until};
use crate::time;

/// Sends to a bounded [`channel`](super::channel()).
///
/// ```
/// use phaseloop::sync::mpsc::{self, error::TrySendError};
///
/// let (sender, receiver) = mpsc::channel(1);
/// assert_eq!(sender.try_send(1), Ok(()));
/// assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
/// drop(receiver);
/// assert_eq!(sender.try_send(3), Err(TrySendError::Closed(3)));
/// ```
pub struct Sender<T>(pub(super) Rc<Channel<T>>);

impl<T> Sender<T> {
    /// Waits for room, and sends `value`. Fails if the receiver closes or goes first.
    ///
    /// Cancelling this drops the value unsent. To keep it, [`reserve`](Self::reserve) first.
    #[inline]
    #[track_caller]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        let mut reserving = Reserving::new(&self.0, 1, Location::caller());
        let mut value = Some(value);
        poll_fn(
            #[inline(always)]
            move |cx| {
                let reserved = ready!(reserving.poll(cx));
                let value = value.take().expect(POLLED_AFTER_END);
                if reserved.is_err() {
                    return Poll::Ready(Err(SendError(value)));
                }
                reserving.channel.push(value);
                Poll::Ready(Ok(()))
            },
        )
    }

    /// Sends `value` if there is room.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.0.try_reserve(1, value).map(|value| self.0.push(value))
    }

    /// Like [`Self::send`], but gives the value back if there is no room within `timeout` of the
    /// first poll.
    #[track_caller]
    pub fn send_timeout(
        &self,
        value: T,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), SendTimeoutError<T>>> {
        let reserve = self.reserve();
        async move {
            match time::timeout(timeout, reserve).await {
                Ok(Ok(permit)) => permit.send(value),
                Ok(Err(_)) => return Err(SendTimeoutError::Closed(value)),
                Err(_) => return Err(SendTimeoutError::Timeout(value)),
            }
            Ok(())
        }
    }

    /// Waits for room for one value. Cancelling this loses only its place in line.
    #[track_caller]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        let mut reserving = Reserving::new(&self.0, 1, Location::caller());
        poll_fn(move |cx| reserving.poll(cx).map_ok(|()| Permit(&self.0)))
    }

    /// Waits for room for `n` values. Fails at once if the channel could never hold so many.
    #[track_caller]
    pub fn reserve_many(
        &self,
        n: usize,
    ) -> impl Future<Output = Result<PermitIterator<'_, T>, SendError<()>>> {
        let mut reserving = Reserving::new(&self.0, n, Location::caller());
        poll_fn(move |cx| {
            if n > self.max_capacity() {
                return Poll::Ready(Err(SendError(())));
            }
            reserving.poll(cx).map_ok(|()| PermitIterator { channel: &self.0, left: n })
        })
    }

    /// [`Self::reserve`], for a permit that can move to another task.
    #[track_caller]
    pub fn reserve_owned(self) -> impl Future<Output = Result<OwnedPermit<T>, SendError<()>>> {
        self.reserve_owned_at(Location::caller())
    }

    async fn reserve_owned_at(self, site: Site) -> Result<OwnedPermit<T>, SendError<()>> {
        let mut reserving = Reserving::new(&self.0, 1, site);
        poll_fn(move |cx| reserving.poll(cx)).await?;
        Ok(OwnedPermit(Some(self)))
    }

    /// Reserves room for one value if there is any.
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.0.try_reserve(1, ()).map(|()| Permit(&self.0))
    }

    /// Reserves room for `n` values if there is so much.
    pub fn try_reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        if n > self.max_capacity() {
            return Err(TrySendError::Full(()));
        }
        self.0.try_reserve(n, ()).map(|()| PermitIterator { channel: &self.0, left: n })
    }

    /// [`Self::try_reserve`], for a permit that can move to another task.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        self.0.clone().try_reserve(1, self).map(|sender| OwnedPermit(Some(sender)))
    }

    /// How many places are neither filled nor reserved.
    pub fn capacity(&self) -> usize {
        self.0.room.available()
    }

    /// The capacity that the channel was created with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

/// Sends to an [`unbounded_channel`](super::unbounded_channel).
pub struct UnboundedSender<T>(Rc<Channel<T>>);

impl<T> UnboundedSender<T> {
    /// Sends `message`, unless the receiver has closed or gone.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let message =
            self.0.try_reserve(1, message).map_err(|error| SendError(error.into_inner()))?;
        self.0.push(message);
        Ok(())
    }
}

/// A [`Sender`] that does not keep the channel open.
///
/// ```
/// let (sender, receiver) = phaseloop::sync::mpsc::channel::<u8>(1);
/// let weak = sender.downgrade();
/// drop(sender);
/// assert!(receiver.is_closed() && weak.upgrade().is_none());
/// ```
pub struct WeakSender<T>(Rc<Channel<T>>);

/// An [`UnboundedSender`] that does not keep the channel open.
pub struct WeakUnboundedSender<T>(Rc<Channel<T>>);

macro_rules! sender_methods {
    ($name:ident, $weak:ident) => {
        impl<T> $name<T> {
            pub(super) fn of(channel: &Rc<Channel<T>>) -> Self {
                channel.senders.update(|count| count + 1);
                Self(channel.clone())
            }

            /// Waits until the receiver has closed or gone. This is cancel safe.
            #[track_caller]
            pub fn closed(&self) -> impl Future<Output = ()> {
                let label = Label::new(Awaited::Closing, Location::caller());
                wait_until(&self.0.closers, label, || self.is_closed())
            }

            /// Whether the receiver has closed or gone.
            pub fn is_closed(&self) -> bool {
                self.0.room.is_closed()
            }

            /// Whether both belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                Rc::ptr_eq(&self.0, &other.0)
            }

            /// A handle that does not keep the channel open.
            #[must_use = "this leaves the sender as it is"]
            pub fn downgrade(&self) -> $weak<T> {
                $weak::of(&self.0)
            }

            sender_counts!(strong_count, weak_count);
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self::of(&self.0)
            }
        }

        impl<T> Drop for $name<T> {
            fn drop(&mut self) {
                self.0.senders.update(|count| count - 1);
                if self.strong_count() == 0 {
                    self.0.receiver.wake();
                }
            }
        }

        debug_by_name!($name<T>);
        weak_sender!($weak of $name);
    };
}

sender_methods!(Sender, WeakSender);
sender_methods!(UnboundedSender, WeakUnboundedSender);
