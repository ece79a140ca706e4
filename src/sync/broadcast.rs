//! A channel on which every receiver gets every value.
//!
//! Sending never waits. A receiver that falls more than the capacity behind is told how many values
//! it has missed, and goes on from the oldest that is left.
//!
//! ```
//! use phaseloop::sync::broadcast::{self, error::RecvError};
//!
//! phaseloop::run(async {
//!     let (sender, mut quick) = broadcast::channel(2);
//!     let mut slow = sender.subscribe();
//!     for number in 1..=3 {
//!         sender.send(number).unwrap();
//!         assert_eq!(quick.recv().await, Ok(number));
//!     }
//!     assert_eq!(slow.recv().await, Err(RecvError::Lagged(1)));
//!     assert_eq!(slow.recv().await, Ok(2));
//! });
//! ```

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::Location;
use std::rc::Rc;

use self::error::{RecvError, SendError, TryRecvError};
use super::waiting::wait_until;
use crate::runtime::waiters::{Awaited, Label, WaitList};

/// The errors of a broadcast channel.
pub mod error {
    /// There is no receiver. Holds the value that was not sent.
    #[derive(Debug, PartialEq, Eq)]
    pub struct SendError<T>(pub T);

    error_text!(SendError<T: std::fmt::Debug> { _ => "channel closed" });

    /// Why [`recv`](super::Receiver::recv) gave no value.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum RecvError {
        /// Every sender has gone, and every value has been received.
        Closed,
        /// This many values were overwritten. The next call gives the oldest that is left.
        Lagged(u64),
    }

    error_text!(RecvError {
        Self::Closed => "channel closed",
        Self::Lagged(missed) => "channel lagged by {missed}",
    });

    /// Why [`try_recv`](super::Receiver::try_recv) gave no value.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum TryRecvError {
        /// Every value has been received, and more may come.
        Empty,
        /// Every sender has gone, and every value has been received.
        Closed,
        /// This many values were overwritten. The next call gives the oldest that is left.
        Lagged(u64),
    }

    error_text!(TryRecvError {
        Self::Empty => "channel empty",
        Self::Closed => "channel closed",
        Self::Lagged(missed) => "channel lagged by {missed}",
    });
}

struct Message<T> {
    value: T,
    /// The receivers that have yet to get it. Each of them has yet to get the later ones too, so
    /// only the oldest message can reach zero.
    readers: Cell<usize>,
}

struct Channel<T> {
    /// No value is dropped while this is borrowed, since a destructor may use the channel.
    messages: RefCell<VecDeque<Message<T>>>,
    capacity: usize,
    /// Counts the values that have been sent.
    sent: Cell<u64>,
    senders: Cell<usize>,
    weak_senders: Cell<usize>,
    receivers: Cell<usize>,
    /// Wait for a value, or for the last sender to go.
    listeners: WaitList,
    /// Wait for the last receiver to go.
    closers: WaitList,
}

impl<T> Channel<T> {
    /// The number of the oldest message that is left.
    fn oldest(&self) -> u64 {
        self.sent.get() - self.messages.borrow().len() as u64
    }
}

/// A channel that keeps the latest `capacity` values, rounded up to a power of two.
///
/// # Panics
/// If `capacity` is zero, or over `usize::MAX / 2`.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// Sends values to all the receivers.
pub struct Sender<T>(Rc<Channel<T>>);

impl<T> Sender<T> {
    /// A [`channel`] with no receiver yet.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(capacity > 0, "broadcast channel capacity cannot be zero");
        assert!(capacity <= usize::MAX / 2, "broadcast channel capacity exceeded `usize::MAX / 2`");
        Self::of(&Rc::new(Channel {
            messages: RefCell::default(),
            capacity: capacity.next_power_of_two(),
            sent: Cell::new(0),
            senders: Cell::new(0),
            weak_senders: Cell::new(0),
            receivers: Cell::new(0),
            listeners: WaitList::new(),
            closers: WaitList::new(),
        }))
    }

    fn of(channel: &Rc<Channel<T>>) -> Self {
        channel.senders.update(|count| count + 1);
        Self(channel.clone())
    }

    /// Sends `value` and returns the number of receivers, unless there is none.
    pub fn send(&self, value: T) -> Result<usize, SendError<T>> {
        let readers = self.receiver_count();
        if readers == 0 {
            return Err(SendError(value));
        }
        let mut messages = self.0.messages.borrow_mut();
        let _overwritten = (messages.len() == self.0.capacity).then(|| messages.pop_front());
        messages.push_back(Message { value, readers: Cell::new(readers) });
        drop(messages);
        self.0.sent.update(|count| count + 1);
        self.0.listeners.wake_all();
        Ok(readers)
    }

    /// A new receiver, of the values that are sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::of(&self.0)
    }

    /// A handle that does not keep the channel open.
    #[must_use = "this leaves the sender as it is"]
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender::of(&self.0)
    }

    /// How many of the values that are kept some receiver has yet to get.
    pub fn len(&self) -> usize {
        self.0.messages.borrow().len()
    }

    /// Whether every receiver has got every value.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers.get()
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Waits until there is no receiver.
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        let label = Label::new(Awaited::Closing, Location::caller());
        wait_until(&self.0.closers, label, || self.receiver_count() == 0)
    }

    sender_counts!(strong_count, weak_count);
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self::of(&self.0)
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.senders.update(|count| count - 1);
        if self.strong_count() == 0 {
            self.0.listeners.wake_all();
        }
    }
}

/// A [`Sender`] that does not keep the channel open.
///
/// ```
/// let sender = phaseloop::sync::broadcast::Sender::<u8>::new(1);
/// let weak = sender.downgrade();
/// assert!(weak.upgrade().is_some());
/// drop(sender);
/// assert!(weak.upgrade().is_none());
/// ```
pub struct WeakSender<T>(Rc<Channel<T>>);

weak_sender!(WeakSender of Sender);

/// Receives each value that is sent after its creation.
pub struct Receiver<T>(
    Rc<Channel<T>>,
    /// The number of the next message to receive.
    u64,
);

impl<T> Receiver<T> {
    fn of(channel: &Rc<Channel<T>>) -> Self {
        channel.receivers.update(|count| count + 1);
        Self(channel.clone(), channel.sent.get())
    }

    /// How many values this has yet to get, counting those that it has missed.
    pub fn len(&self) -> usize {
        (self.0.sent.get() - self.1) as usize
    }

    /// Whether this has got every value.
    pub fn is_empty(&self) -> bool {
        self.0.sent.get() == self.1
    }

    /// Whether every sender has gone. Values may be left to receive.
    pub fn is_closed(&self) -> bool {
        self.sender_strong_count() == 0
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    sender_counts!(sender_strong_count, sender_weak_count);
}

impl<T: Clone> Receiver<T> {
    /// A new receiver, of the values that are sent from now on.
    pub fn resubscribe(&self) -> Self {
        Self::of(&self.0)
    }

    /// Waits for the next value. This is cancel safe.
    #[track_caller]
    pub fn recv(&mut self) -> impl Future<Output = Result<T, RecvError>> {
        let label = Label::new(Awaited::Broadcast, Location::caller());
        async move {
            wait_until(&self.0.listeners, label, || !self.is_empty() || self.is_closed()).await;
            self.try_recv().map_err(|error| match error {
                TryRecvError::Lagged(missed) => RecvError::Lagged(missed),
                TryRecvError::Empty | TryRecvError::Closed => RecvError::Closed,
            })
        }
    }

    /// The next value, if it has been sent. The last receiver to get it takes it without a clone.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.is_empty() {
            return Err(if self.is_closed() { TryRecvError::Closed } else { TryRecvError::Empty });
        }
        let Self(channel, next) = self;
        let oldest = channel.oldest();
        let Some(index) = next.checked_sub(oldest) else {
            return Err(TryRecvError::Lagged(oldest - std::mem::replace(next, oldest)));
        };
        *next += 1;
        let messages = channel.messages.borrow();
        let Message { value, readers } = &messages[index as usize];
        readers.update(|count| count - 1);
        if readers.get() > 0 {
            return Ok(value.clone());
        }
        drop(messages);
        let oldest = channel.messages.borrow_mut().pop_front();
        Ok(oldest.expect("only the oldest message can reach zero").value)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let Self(channel, next) = self;
        let received = next.saturating_sub(channel.oldest()) as usize;
        let mut messages = channel.messages.borrow_mut();
        messages.range(received..).for_each(|message| message.readers.update(|count| count - 1));
        let read = messages.partition_point(|message| message.readers.get() == 0);
        let _read: Vec<_> = messages.drain(..read).collect();
        drop(messages);
        channel.receivers.update(|count| count - 1);
        if channel.receivers.get() == 0 {
            channel.closers.wake_all();
        }
    }
}

debug_by_name!(Sender<T>, Receiver<T>);
