use std::cell::Cell;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use super::waiting::poll_proceed;
use crate::runtime::observe::Site;
use crate::runtime::waiters::{Awaited, Label, WaitList, Waiter};

// A waiter's note says which call picked it, so that a cancelled waiter can repeat the call.
// Until then it is `Notify::unpicked`.
const PICKED_FIRST: usize = 1;
const PICKED_LAST: usize = 2;

/// Wakes tasks without sending them anything.
///
/// ```
/// use std::rc::Rc;
/// use phaseloop::sync::Notify;
///
/// phaseloop::run(async {
///     let notify = Rc::new(Notify::new());
///     let waiter = phaseloop::spawn(notify.clone().notified_owned());
///     phaseloop::yield_now().await;
///     assert!(!waiter.is_finished());
///     notify.notify_one();
///     waiter.await.unwrap();
/// });
/// ```
pub struct Notify {
    waiters: WaitList,
    /// Whether a `notify_one` found nobody waiting.
    is_stored: Cell<bool>,
    /// Counts the calls of `notify_waiters`.
    round: Cell<u64>,
}

impl Notify {
    /// One with no notification stored.
    pub const fn new() -> Self {
        Self { waiters: WaitList::new(), is_stored: Cell::new(false), round: Cell::new(0) }
    }

    /// The same as [`Self::new`].
    pub const fn const_new() -> Self {
        Self::new()
    }

    /// Waits for a notification. The future hears [`Self::notify_waiters`] from now on, and joins
    /// the line for [`Self::notify_one`] at its first poll. If it is dropped after that has picked
    /// it, the notification goes to the next in line.
    #[inline]
    #[track_caller]
    pub fn notified(&self) -> Notified<'_> {
        Notified { listener: Listener::new(self, Location::caller()), notify: self }
    }

    /// [`Self::notified`], for a future that can move to another task.
    #[inline]
    #[track_caller]
    pub fn notified_owned(self: Rc<Self>) -> OwnedNotified {
        OwnedNotified { listener: Listener::new(&self, Location::caller()), notify: self }
    }

    /// Wakes the oldest waiter. If there is none, the next wait ends at once; such notifications
    /// do not add up.
    pub fn notify_one(&self) {
        self.pick(PICKED_FIRST);
    }

    /// Like [`Self::notify_one`], but wakes the newest waiter.
    pub fn notify_last(&self) {
        self.pick(PICKED_LAST);
    }

    /// Completes every [`Notified`] that exists, and stores nothing for later ones.
    pub fn notify_waiters(&self) {
        self.round.set(self.round.get() + 1);
        // A waker may add a waiter on the spot, which belongs to the new round.
        let is_older = |note: &mut usize| *note != self.unpicked();
        while !self.waiters.is_empty() && self.waiters.wake_first(is_older) {}
    }

    /// The note of a waiter that has joined in this round.
    #[inline(always)]
    fn unpicked(&self) -> usize {
        (self.round.get() as usize) << 2
    }

    fn pick(&self, which: usize) {
        let mut has_picked = false;
        while !has_picked {
            // One whom `notify_waiters` is about to wake does not use this notification up.
            let mark = |note: &mut usize| {
                has_picked = *note == self.unpicked();
                if has_picked {
                    *note = which;
                }
                true
            };
            let has_woken = match which {
                PICKED_FIRST => self.waiters.wake_first(mark),
                _ => self.waiters.wake_last(mark),
            };
            if !has_woken {
                return self.is_stored.set(true);
            }
        }
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self::new()
    }
}

impl UnwindSafe for Notify {}
impl RefUnwindSafe for Notify {}

/// What [`Notified`] and [`OwnedNotified`] have in common.
struct Listener {
    waiter: Waiter,
    round: u64,
    site: Site,
    is_done: bool,
}

impl Listener {
    #[inline]
    fn new(notify: &Notify, site: Site) -> Self {
        Self { waiter: Waiter::IDLE, round: notify.round.get(), site, is_done: false }
    }

    /// Without a context, this neither yields nor replaces the waker.
    fn poll(&mut self, notify: &Notify, cx: Option<&Context<'_>>) -> Poll<()> {
        let waker = cx.map_or(Waker::noop(), Context::waker);
        let is_new_round = self.round != notify.round.get();
        if !self.waiter.is_idle() {
            if cx.is_none() && !self.waiter.is_woken() {
                return Poll::Pending;
            }
            if self.waiter.poll(waker).is_none() {
                return Poll::Pending;
            }
            self.is_done = true;
        } else if !self.is_done && (is_new_round || notify.is_stored.get()) {
            if let Some(cx) = cx {
                ready!(poll_proceed(cx, self.site));
            }
            if !is_new_round {
                notify.is_stored.set(false);
            }
            self.is_done = true;
        }
        if self.is_done {
            return Poll::Ready(());
        }
        let label = Label::new(Awaited::Notification, self.site);
        self.waiter = notify.waiters.join(waker, label, notify.unpicked());
        Poll::Pending
    }

    #[inline]
    fn cancel(&mut self, notify: &Notify) {
        if let Some(which @ (PICKED_FIRST | PICKED_LAST)) = notify.waiters.leave(&mut self.waiter) {
            notify.pick(which);
        }
    }
}

/// The future of [`Notify::notified`].
///
/// ```
/// use std::pin::pin;
///
/// let notify = phaseloop::sync::Notify::new();
/// let mut notified = pin!(notify.notified());
/// assert!(!notified.as_mut().enable());
/// notify.notify_one();
/// assert!(notified.enable());
/// ```
#[must_use = "futures do nothing unless awaited"]
pub struct Notified<'a> {
    notify: &'a Notify,
    listener: Listener,
}

/// The future of [`Notify::notified_owned`].
#[must_use = "futures do nothing unless awaited"]
pub struct OwnedNotified {
    notify: Rc<Notify>,
    listener: Listener,
}

macro_rules! notified_methods {
    ($name:ty) => {
        impl $name {
            /// Joins the line without being polled, and returns whether it has been notified.
            pub fn enable(self: Pin<&mut Self>) -> bool {
                let this = self.get_mut();
                this.listener.poll(&this.notify, None).is_ready()
            }
        }

        impl Future for $name {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                let this = self.get_mut();
                this.listener.poll(&this.notify, Some(cx))
            }
        }

        impl Drop for $name {
            #[inline]
            fn drop(&mut self) {
                self.listener.cancel(&self.notify);
            }
        }
    };
}

notified_methods!(Notified<'_>);
notified_methods!(OwnedNotified);
debug_by_name!(Notify, Notified<'a>, OwnedNotified);
