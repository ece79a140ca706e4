//! A channel that keeps only its latest value, for many tasks to watch.
//!
//! ```
//! use phaseloop::sync::watch;
//!
//! phaseloop::run(async {
//!     let (sender, mut receiver) = watch::channel("starting");
//!     phaseloop::spawn(async move {
//!         sender.send("loading").unwrap();
//!         sender.send("ready").unwrap();
//!     });
//!     receiver.changed().await.unwrap();
//!     assert_eq!(*receiver.borrow(), "ready");
//!     assert!(receiver.changed().await.is_err());
//! });
//! ```

use std::cell::{self, Cell, RefCell};
use std::ops::Deref;
use std::panic::Location;
use std::rc::Rc;
use std::{fmt, mem};

use self::error::{RecvError, SendError};
use super::waiting::{poll_fn, poll_proceed, wait_until};
use crate::runtime::waiters::{Awaited, Label, WaitList};

/// The errors of a watch channel.
pub mod error {
    /// There is no receiver. Holds the value that was not sent.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct SendError<T>(pub T);

    error_text!(SendError<T> { _ => "channel closed" });
    debug_by_name!(SendError<T>);

    /// Every sender has been dropped.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct RecvError(pub(super) ());

    error_text!(RecvError { _ => "channel closed" });
}

struct Channel<T> {
    value: RefCell<T>,
    /// Counts the changes.
    version: Cell<u64>,
    senders: Cell<usize>,
    receivers: Cell<usize>,
    /// Wait for a change, or for the last sender to go.
    watchers: WaitList,
    /// Wait for the last receiver to go.
    closers: WaitList,
}

impl<T> Channel<T> {
    fn is_closed(&self) -> bool {
        self.senders.get() == 0
    }

    #[track_caller]
    fn borrow(&self, seen: u64) -> Ref<'_, T> {
        let Ok(value) = self.value.try_borrow() else {
            panic!("a watch channel's value was borrowed inside the closure that modifies it")
        };
        Ref { value, has_changed: seen != self.version.get() }
    }

    #[track_caller]
    fn borrow_and_update(&self, seen: &mut u64) -> Ref<'_, T> {
        self.borrow(mem::replace(seen, self.version.get()))
    }

    async fn changed(&self, seen: &mut u64, label: Label) -> Result<(), RecvError> {
        wait_until(&self.watchers, label, || *seen != self.version.get() || self.is_closed()).await;
        let latest = self.version.get();
        if mem::replace(seen, latest) == latest { Err(RecvError(())) } else { Ok(()) }
    }
}

/// A channel whose first value is `init`, which the receiver counts as seen.
pub fn channel<T>(init: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(init);
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// A borrow of the value. Sending panics while one exists, so do not keep it across an `.await`.
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: cell::Ref<'a, T>,
    has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not seen this value when it borrowed it.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Changes the value. Every way of sending panics while a [`Ref`] exists.
pub struct Sender<T>(Rc<Channel<T>>);

impl<T> Sender<T> {
    /// A channel with no receiver yet.
    pub fn new(init: T) -> Self {
        Self(Rc::new(Channel {
            value: RefCell::new(init),
            version: Cell::new(0),
            senders: Cell::new(1),
            receivers: Cell::new(0),
            watchers: WaitList::new(),
            closers: WaitList::new(),
        }))
    }

    /// Replaces the value, unless there is no receiver.
    #[track_caller]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Replaces the value even if there is no receiver, and returns the old one.
    #[track_caller]
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|old| mem::swap(old, &mut value));
        value
    }

    /// Changes the value in place, even if there is no receiver.
    #[track_caller]
    pub fn send_modify<F: FnOnce(&mut T)>(&self, modify: F) {
        self.send_if_modified(|value| {
            modify(value);
            true
        });
    }

    /// Like [`Self::send_modify`], but tells the receivers only if `modify` returns true.
    #[track_caller]
    pub fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let Ok(mut value) = self.0.value.try_borrow_mut() else {
            panic!(
                "a watch channel's value was sent while it is borrowed: drop each `watch::Ref` \
                 before sending, and before an `.await`"
            )
        };
        let is_modified = modify(&mut value);
        drop(value);
        if is_modified {
            self.0.version.set(self.0.version.get() + 1);
            self.0.watchers.wake_all();
        }
        is_modified
    }

    /// The latest value.
    #[track_caller]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.0.borrow(self.0.version.get())
    }

    /// Whether there is no receiver.
    pub fn is_closed(&self) -> bool {
        self.receiver_count() == 0
    }

    /// Waits until there is no receiver.
    #[track_caller]
    pub fn closed(&self) -> impl Future<Output = ()> {
        let label = Label::new(Awaited::Closing, Location::caller());
        wait_until(&self.0.closers, label, || self.is_closed())
    }

    /// A new receiver, which counts the latest value as seen.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.0, self.0.version.get())
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers.get()
    }

    /// How many senders there are.
    pub fn sender_count(&self) -> usize {
        self.0.senders.get()
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.update(|count| count + 1);
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.senders.update(|count| count - 1);
        if self.0.is_closed() {
            self.0.watchers.wake_all();
        }
    }
}

/// Reads the value, and remembers which one it has seen.
pub struct Receiver<T> {
    channel: Rc<Channel<T>>,
    seen: u64,
}

impl<T> Receiver<T> {
    fn new(channel: &Rc<Channel<T>>, seen: u64) -> Self {
        channel.receivers.update(|count| count + 1);
        Self { channel: channel.clone(), seen }
    }

    /// The latest value, without marking it as seen.
    #[track_caller]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.channel.borrow(self.seen)
    }

    /// The latest value, which is marked as seen.
    #[track_caller]
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        self.channel.borrow_and_update(&mut self.seen)
    }

    /// Whether the latest value is unseen. Fails if every sender has gone, seen or not.
    pub fn has_changed(&self) -> Result<bool, RecvError> {
        if self.is_closed() {
            return Err(RecvError(()));
        }
        Ok(self.seen != self.channel.version.get())
    }

    /// Whether every sender has gone.
    pub fn is_closed(&self) -> bool {
        self.channel.is_closed()
    }

    /// Marks the latest value as unseen.
    pub fn mark_changed(&mut self) {
        self.seen = self.seen.wrapping_sub(1);
    }

    /// Marks the latest value as seen.
    pub fn mark_unchanged(&mut self) {
        self.seen = self.channel.version.get();
    }

    /// Waits for an unseen value, and marks it as seen. Fails if there is none and every sender
    /// has gone. This is cancel safe.
    #[track_caller]
    pub fn changed(&mut self) -> impl Future<Output = Result<(), RecvError>> {
        self.channel.changed(&mut self.seen, Label::new(Awaited::Change, Location::caller()))
    }

    /// Waits for a value that `f` accepts, starting with the latest, seen or not. Each value that
    /// `f` is shown is marked as seen. Fails if every sender goes first. This is cancel safe.
    #[track_caller]
    pub fn wait_for(
        &mut self,
        mut f: impl FnMut(&T) -> bool,
    ) -> impl Future<Output = Result<Ref<'_, T>, RecvError>> {
        let label = Label::new(Awaited::Change, Location::caller());
        let Self { channel, seen } = self;
        let channel = &**channel;
        async move {
            poll_fn(|cx| poll_proceed(cx, label.site)).await;
            loop {
                {
                    let value = channel.borrow_and_update(seen);
                    if f(&value) {
                        return Ok(value);
                    }
                }
                channel.changed(seen, label).await?;
            }
        }
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.channel, &other.channel)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self::new(&self.channel, self.seen)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.channel.receivers.update(|count| count - 1);
        if self.channel.receivers.get() == 0 {
            self.channel.closers.wake_all();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("value", &self.0.value).finish_non_exhaustive()
    }
}

impl<T: fmt::Debug> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("value", &self.channel.value).finish_non_exhaustive()
    }
}
