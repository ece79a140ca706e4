//! libuv's async handle: a way for any thread to get a callback in the poll phase.

use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::{HasPending, Mailbox, Wait, current};

/// Makes a sender for any thread, and a stream whose items arrive in the poll phase.
///
/// Sends coalesce: one item answers all the sends before it, and what a thread wrote before a
/// send is visible after that item. The stream ends once every sender is gone. Unlike a channel,
/// it holds the loop while it is awaited.
///
/// ```
/// phaseloop::run(async {
///     let (sender, mut wakeups) = phaseloop::wakeup();
///     std::thread::spawn(move || sender.send());
///     assert_eq!(wakeups.recv().await, Some(()));
///     assert_eq!(wakeups.recv().await, None);
/// });
/// ```
#[track_caller]
pub fn wakeup() -> (WakeupSender, Wakeups) {
    let mailbox = Arc::new(Mailbox::new(State { sent: false, senders: 1 }));
    (WakeupSender(mailbox.clone()), Wakeups { mailbox, wait: Wait::IDLE, site: Location::caller() })
}

struct State {
    sent: bool,
    senders: usize,
}

impl HasPending for State {
    fn has_pending(&self) -> bool {
        self.sent || self.senders == 0
    }
}

/// The sending half of [`wakeup`], which has an example.
pub struct WakeupSender(Arc<Mailbox<State>>);

impl WakeupSender {
    /// Makes the stream yield an item. It does nothing if the stream is gone.
    ///
    /// It takes a lock, so it must not be called from a signal handler.
    pub fn send(&self) {
        self.0.update(|state| state.sent = true);
    }
}

impl Clone for WakeupSender {
    fn clone(&self) -> Self {
        self.0.update(|state| state.senders += 1);
        Self(self.0.clone())
    }
}

impl Drop for WakeupSender {
    fn drop(&mut self) {
        if !crate::util::shim::is_model_unwinding() {
            self.0.update(|state| state.senders -= 1);
        }
    }
}

/// The stream of [`wakeup`], which has an example.
#[must_use = "streams do nothing unless polled"]
pub struct Wakeups {
    mailbox: Arc<Mailbox<State>>,
    wait: Wait,
    site: Site,
}

impl Wakeups {
    /// Waits for a send, or gives `None` once every sender is gone. Dropping the future lets go
    /// of the loop and loses nothing.
    #[track_caller]
    pub fn recv(&mut self) -> impl Future<Output = Option<()>> {
        let (mut wait, site) = (std::mem::take(&mut self.wait), Location::caller());
        poll_fn(move |cx| poll_send(&self.mailbox, &mut wait, cx, site))
    }

    /// Polls for a send. Only the latest waker is woken.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let send = poll_send(&self.mailbox, &mut self.wait, cx, self.site);
        self.wait.mark_maybe_abandoned_here();
        send
    }
}

fn poll_send(
    mailbox: &Mailbox<State>,
    wait: &mut Wait,
    cx: &Context<'_>,
    site: Site,
) -> Poll<Option<()>> {
    ready!(current::expect("a wakeup", |core| mailbox.poll(core, wait, cx, (Cause::Wakeup, site))));
    Poll::Ready(mailbox.update(|state| std::mem::take(&mut state.sent)).then_some(()))
}

impl futures_core::Stream for Wakeups {
    type Item = ();

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.get_mut().poll_recv(cx)
    }
}

impl fmt::Debug for WakeupSender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WakeupSender").finish_non_exhaustive()
    }
}

impl fmt::Debug for Wakeups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wakeups").finish_non_exhaustive()
    }
}
