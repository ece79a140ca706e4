//! A channel for one value, such as the reply to a request.
//!
//! ```
//! use phaseloop::sync::oneshot;
//!
//! phaseloop::run(async {
//!     let (sender, receiver) = oneshot::channel();
//!     phaseloop::spawn(async move { sender.send("done") });
//!     assert_eq!(receiver.await, Ok("done"));
//!
//!     let (_, receiver) = oneshot::channel::<()>();
//!     assert!(receiver.await.is_err());
//! });
//! ```

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use self::error::{RecvError, TryRecvError};
use super::twin::Twin;
use super::waiting::{poll_fn, poll_proceed};
use crate::runtime::observe::Site;
use crate::runtime::waiters::{Awaited, Label, WaitSlot};
use crate::util::Defer;

/// The errors of a oneshot channel.
pub mod error {
    /// No value will come: the sender was dropped, or the receiver closed.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct RecvError(pub(super) ());

    error_text!(RecvError { _ => "channel closed" });

    /// Why [`try_recv`](super::Receiver::try_recv) gave no value.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum TryRecvError {
        /// None has been sent yet.
        Empty,
        /// None will come, or it has been received.
        Closed,
    }

    error_text!(TryRecvError { Self::Empty => "channel empty", Self::Closed => "channel closed" });
}

struct Channel<T> {
    value: Cell<Option<T>>,
    /// Whether either side has finished, so that no value can be added.
    is_closed: Cell<bool>,
    receiver: WaitSlot,
    sender: WaitSlot,
    created_at: Site,
}

/// The two ends of a channel for one value.
#[inline]
#[track_caller]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let created_at = Location::caller();
    let (sender, receiver) = Twin::pair(|| Channel {
        value: Cell::new(None),
        is_closed: Cell::new(false),
        receiver: WaitSlot::new(),
        sender: WaitSlot::new(),
        created_at,
    });
    (Sender(sender), Receiver(Some(receiver)))
}

/// Sends the value. Dropping it instead fails the receiver.
pub struct Sender<T>(Twin<Channel<T>>);

impl<T> Sender<T> {
    /// Sends `value`, or gives it back if the receiver has closed or gone.
    #[inline]
    pub fn send(self, value: T) -> Result<(), T> {
        if self.is_closed() {
            return Err(value);
        }
        // There is no earlier value to drop, and dropping `self` wakes the receiver.
        std::mem::forget(self.0.value.replace(Some(value)));
        Ok(())
    }

    /// Whether the receiver has closed or gone.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed.get()
    }

    /// Waits until the receiver has closed or gone.
    #[track_caller]
    pub fn closed(&mut self) -> impl Future<Output = ()> {
        let (this, site) = (&*self, Location::caller());
        let cancel = Defer(move || this.0.sender.cancel());
        poll_fn(move |cx| {
            let _ = &cancel;
            this.poll_closed_at(cx, site)
        })
    }

    /// Polls for [`Self::closed`]. Only the latest call's waker is woken.
    #[track_caller]
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_closed_at(cx, Location::caller())
    }

    fn poll_closed_at(&self, cx: &Context<'_>, site: Site) -> Poll<()> {
        if self.is_closed() {
            return poll_proceed(cx, site);
        }
        self.0.sender.wait(cx.waker(), Label::new(Awaited::Closing, site), None);
        Poll::Pending
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        self.0.is_closed.set(true);
        self.0.sender.clear();
        self.0.receiver.wake();
    }
}

/// A future of the value. Awaiting `&mut receiver` is cancel safe.
pub struct Receiver<T>(Option<Twin<Channel<T>>>);

impl<T> Receiver<T> {
    /// Refuses a value from now on. One that has been sent can still be received.
    #[inline]
    pub fn close(&mut self) {
        if let Some(channel) = &self.0 {
            channel.is_closed.set(true);
            channel.receiver.clear();
            channel.sender.wake();
        }
    }

    /// Whether the value or an error has been received, after which polling panics.
    pub fn is_terminated(&self) -> bool {
        self.0.is_none()
    }

    /// Whether no value is waiting to be received.
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|channel| {
            let value = channel.value.take();
            let is_empty = value.is_none();
            channel.value.set(value);
            is_empty
        })
    }

    /// Receives the value if it has been sent.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.0.as_ref().is_some_and(|channel| !channel.is_closed.get()) {
            return Err(TryRecvError::Empty);
        }
        self.finish().ok_or(TryRecvError::Closed)
    }

    #[inline(always)]
    fn finish(&mut self) -> Option<T> {
        self.0.take()?.value.take()
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline(always)]
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (this, site) = (self.get_mut(), Location::caller());
        let channel = this.0.as_ref().expect("called after complete");
        if !channel.is_closed.get() {
            let label = Label::new(Awaited::Oneshot, site);
            channel.receiver.wait(cx.waker(), label, Some(channel.created_at));
            return Poll::Pending;
        }
        ready!(poll_proceed(cx, site));
        Poll::Ready(this.finish().ok_or(RecvError(())))
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        self.close();
    }
}

debug_by_name!(Sender<T>, Receiver<T>);
