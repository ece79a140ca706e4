//! A value that any thread may change, and that one waiter hears of in the poll phase.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::in_place::Repeats;
use super::{Core, PhaseQueue, Wait, WaitKey};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::remote::{Message, Remote};
use crate::util::shim::{Mutex, lock};

/// What a [`Mailbox`] holds.
pub(crate) trait HasPending {
    /// Whether the waiter should resume. Only the waiter may make this false again.
    fn has_pending(&self) -> bool;
}

impl HasPending for bool {
    fn has_pending(&self) -> bool {
        *self
    }
}

/// A mailbox belongs to no loop. What is pending stays until it is taken, so a wait may be dropped
/// at any time.
pub(crate) struct Mailbox<T>(Mutex<State<T>>);

struct State<T> {
    value: T,
    /// The latest wait, which may have been withdrawn since.
    waiter: Option<(Arc<Remote>, WaitKey)>,
    pending_polls: Repeats,
}

impl<T: HasPending> Mailbox<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(State { value, waiter: None, pending_polls: Repeats::default() }))
    }

    /// Lends `f` the value, and tells the waiter if anything is pending afterwards.
    pub(crate) fn update<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        self.update_while_polling(None, f)
    }

    /// Like [`Self::update`], for what the poll phase of `polling` has just found. A waiter on
    /// that loop resumes in this same phase, so that no timeout overtakes it.
    pub(crate) fn update_while_polling<R>(
        &self,
        polling: Option<&Core>,
        f: impl FnOnce(&mut T) -> R,
    ) -> R {
        let mut state = lock(&self.0);
        let result = f(&mut state.value);
        if state.value.has_pending()
            && let Some((remote, key)) = state.waiter.take()
        {
            drop(state);
            match polling.filter(|core| core.id == remote.id) {
                Some(core) => core.poll_queue.push(Message::Fire(key)),
                None => remote.post(Message::Fire(key)),
            }
        }
        result
    }

    /// Completes in the next poll phase that finds something pending, or else
    /// [in place](super::in_place).
    pub(crate) fn poll(
        &self,
        core: &Core,
        wait: &mut Wait,
        cx: &Context<'_>,
        reason: (Cause, Site),
    ) -> Poll<()> {
        let mut started = None;
        if wait.poll_or_start(core, cx, reason, |key| started = Some(key)).is_ready() {
            return Poll::Ready(());
        }
        let mut state = lock(&self.0);
        let has_pending = state.value.has_pending();
        if core.in_place.completes(core, &mut state.pending_polls, || has_pending) {
            drop(state);
            *wait = Wait::DONE;
            return Poll::Ready(());
        }
        match started {
            Some(key) if has_pending => core.enqueue(PhaseQueue::Poll, key),
            Some(key) => state.waiter = Some((core.remote.clone(), key)),
            None => {}
        }
        Poll::Pending
    }
}

impl<T: HasPending + Default> Default for Mailbox<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}
