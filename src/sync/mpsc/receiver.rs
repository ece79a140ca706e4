use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::channel::Channel;
use super::error::TryRecvError;
use crate::sync::waiting::poll_fn;

/// Receives from a bounded [`channel`](super::channel()). It is also a [`Stream`].
///
/// ```
/// phaseloop::run(async {
///     let (sender, mut receiver) = phaseloop::sync::mpsc::channel(8);
///     (1..=3).for_each(|number| sender.try_send(number).unwrap());
///     let mut batch = Vec::new();
///     assert_eq!(receiver.recv_many(&mut batch, 2).await, 2);
///     assert_eq!((batch, receiver.len()), (vec![1, 2], 1));
/// });
/// ```
pub struct Receiver<T>(pub(super) Rc<Channel<T>>);

impl<T> Receiver<T> {
    /// How many places are neither filled nor reserved.
    pub fn capacity(&self) -> usize {
        self.0.room.available()
    }

    /// The capacity that the channel was created with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

/// Receives from an [`unbounded_channel`](super::unbounded_channel). It is also a [`Stream`].
pub struct UnboundedReceiver<T>(pub(super) Rc<Channel<T>>);

/// The channel, for the length of one wait, which a dump stops showing when this is dropped.
struct Receiving<'a, T>(&'a Channel<T>);

impl<T> Receiving<'_, T> {
    /// A method, so that a closure captures all of `self`.
    #[inline(always)]
    fn channel(&self) -> &Channel<T> {
        self.0
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.receiver.cancel();
    }
}

macro_rules! receiver_methods {
    ($name:ident) => {
        impl<T> $name<T> {
            /// Waits for the next value. `None` means that none is left and none will come.
            /// This is cancel safe.
            #[inline]
            #[track_caller]
            pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
                let (receiving, site) = (Receiving(&self.0), Location::caller());
                poll_fn(
                    #[inline(always)]
                    move |cx| receiving.channel().poll_recv(cx, site),
                )
            }

            /// Waits for a value, moves up to `limit` of those that are queued to the end of
            /// `buffer`, and returns how many. Zero means that none is left and none will come,
            /// or that `limit` is zero. This is cancel safe.
            #[track_caller]
            pub fn recv_many(
                &mut self,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> impl Future<Output = usize> {
                let (receiving, site) = (Receiving(&self.0), Location::caller());
                poll_fn(move |cx| receiving.channel().poll_recv_many(cx, buffer, limit, site))
            }

            /// The next value, if one is queued.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.0.try_recv()
            }

            /// Polls for [`Self::recv`]. Only the latest call's waker is woken.
            #[inline]
            #[track_caller]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.0.poll_recv(cx, Location::caller())
            }

            /// Polls for [`Self::recv_many`]. Only the latest call's waker is woken.
            #[track_caller]
            pub fn poll_recv_many(
                &mut self,
                cx: &mut Context<'_>,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> Poll<usize> {
                self.0.poll_recv_many(cx, buffer, limit, Location::caller())
            }

            /// Fails every send, now and from now on. What is queued, and what is sent through
            /// permits that exist, can still be received.
            pub fn close(&mut self) {
                self.0.close();
            }

            /// Whether [`Self::close`] has been called or every sender has gone.
            pub fn is_closed(&self) -> bool {
                self.0.room.is_closed() || self.sender_strong_count() == 0
            }

            /// How many values are queued.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether no value is queued.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            sender_counts!(sender_strong_count, sender_weak_count);
        }

        impl<T> Stream for $name<T> {
            type Item = T;

            #[track_caller]
            fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.get_mut().poll_recv(cx)
            }
        }

        impl<T> Drop for $name<T> {
            fn drop(&mut self) {
                self.0.abandon();
            }
        }

        debug_by_name!($name<T>);
    };
}

receiver_methods!(Receiver);
receiver_methods!(UnboundedReceiver);
