//! A value that any thread may change, and that one waiter hears of in the poll phase.

use std::sync::Arc;
use std::task::{Context, Poll};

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

/// It belongs to no loop. News stays until it is taken, so a wait may be dropped at any time.
pub(crate) struct Mailbox<T>(Mutex<State<T>>);

struct State<T> {
    value: T,
    /// The latest wait, which may have been withdrawn since.
    waiter: Option<(Arc<Remote>, WaitKey)>,
}

impl<T: HasPending> Mailbox<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(State { value, waiter: None }))
    }

    /// Lends `f` the value, and tells the waiter if there is news afterwards.
    pub(crate) fn update<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let mut state = lock(&self.0);
        let result = f(&mut state.value);
        if state.value.has_pending()
            && let Some((remote, key)) = state.waiter.take()
        {
            drop(state);
            remote.post(Message::Fire(key));
        }
        result
    }

    /// Completes in the next poll phase that finds news.
    pub(crate) fn poll(
        &self,
        core: &Core,
        wait: &mut Wait,
        cx: &Context<'_>,
        reason: (Cause, Site),
    ) -> Poll<()> {
        wait.poll_or_start(core, cx, reason, |key| {
            let mut state = lock(&self.0);
            if state.value.has_pending() {
                core.enqueue(PhaseQueue::Poll, key);
            } else {
                state.waiter = Some((core.remote.clone(), key));
            }
        })
    }
}

impl<T: HasPending + Default> Default for Mailbox<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}
