//! Keeps a host informed that sleeps on the loop's descriptor and timeout.

use std::cell::Cell;

use super::Core;
use crate::clock::{NEVER, Tick};

#[derive(Default)]
pub(super) struct Embedder {
    has_descriptor: Cell<bool>,
    /// The time until which the host was told that it may sleep.
    promised: Cell<Option<Tick>>,
}

impl Core {
    #[cfg(unix)]
    pub(crate) fn note_embedder(&self) {
        self.embedder.has_descriptor.set(true);
        self.alert_embedder();
    }

    #[inline]
    pub(crate) fn has_embedder(&self) -> bool {
        self.embedder.has_descriptor.get()
    }

    /// When the loop next needs a turn, if its descriptor stays quiet.
    fn next_turn(&self) -> Tick {
        if !self.is_alive() {
            NEVER
        } else if self.has_work()
            || self.tasks.needs_checkpoint()
            || !self.poll_queue.is_empty()
            || self.remote.has_mail()
            || self.waits.is_advancing()
        {
            Tick::MIN
        } else {
            self.next_deadline().unwrap_or(NEVER)
        }
    }

    /// Says when the loop next needs a turn, and from now on rings the host if that comes closer.
    pub(crate) fn promise_next_turn(&self) -> Tick {
        let next = self.next_turn();
        self.embedder.promised.set(Some(next));
        next
    }

    /// A turn ends the sleep that the last promise was for.
    #[inline]
    pub(crate) fn forget_promise(&self) {
        if self.embedder.promised.take().is_some_and(|promised| promised != NEVER) {
            // The coming look for I/O then counts for a timeout that has fallen due.
            self.clock.now();
        }
    }

    /// To be called whenever control goes back to the host after the loop may have changed.
    #[inline]
    pub(crate) fn alert_embedder(&self) {
        if self.has_embedder() {
            self.ring_embedder_if_needed();
        }
    }

    fn ring_embedder_if_needed(&self) {
        let is_sooner =
            self.embedder.promised.get().is_some_and(|promised| self.next_turn() < promised);
        // The promise stands after a ring, which a `block_on` may use up before the host sleeps.
        if !self.remote.begin_polling() || is_sooner {
            self.remote.ring();
        }
    }
}
