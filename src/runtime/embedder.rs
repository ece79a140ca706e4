//! Notifies an embedder, which sleeps on the loop's descriptor and timeout.

use std::cell::Cell;

use super::Core;
use crate::clock::{NEVER, Tick};

#[derive(Default)]
pub(crate) struct Embedder {
    has_descriptor: Cell<bool>,
    /// The time until which the embedder was told that it may sleep.
    promised: Cell<Option<Tick>>,
}

impl Embedder {
    #[cfg(unix)]
    pub(crate) fn attach(&self, core: &Core) {
        self.has_descriptor.set(true);
        self.alert(core);
    }

    #[inline]
    pub(crate) fn is_attached(&self) -> bool {
        self.has_descriptor.get()
    }

    /// When the loop next needs a turn, if its descriptor does not become readable.
    fn next_turn(core: &Core) -> Tick {
        if !core.is_alive() {
            NEVER
        } else if core.has_work()
            || core.tasks.needs_checkpoint()
            || !core.poll_queue.is_empty()
            || core.remote.has_mail()
            || core.waits.is_advancing()
        {
            Tick::MIN
        } else {
            core.timers.next_deadline(core).unwrap_or(NEVER)
        }
    }

    /// Says when the loop next needs a turn, and from now on notifies the embedder of a sooner one.
    pub(crate) fn promise_next_turn(&self, core: &Core) -> Tick {
        let next = Self::next_turn(core);
        self.promised.set(Some(next));
        next
    }

    /// A turn ends the sleep that the last promise was for.
    #[inline]
    pub(crate) fn forget_promise(&self, core: &Core) {
        if self.promised.take().is_some_and(|promised| promised != NEVER) {
            // The coming poll for I/O then counts for a timeout that has fallen due.
            core.clock.now();
        }
    }

    /// To be called whenever control goes back to the embedder after the loop may have changed.
    #[inline]
    pub(crate) fn alert(&self, core: &Core) {
        if self.is_attached() {
            self.notify_if_needed(core);
        }
    }

    fn notify_if_needed(&self, core: &Core) {
        let is_sooner =
            self.promised.get().is_some_and(|promised| Self::next_turn(core) < promised);
        // The promise stands after a notification, which a `block_on` may use up before the embedder sleeps.
        if !core.remote.begin_polling() || is_sooner {
            core.remote.notify_poller();
        }
    }
}
