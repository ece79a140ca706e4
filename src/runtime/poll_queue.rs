//! The poll phase's events: how they are fetched, and how far they have been delivered.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

use super::observe::Span;
use super::remote::{MailWatch, Message};
use super::{Core, PhaseQueue};
use crate::clock::Tick;
use crate::sys::overrides;

/// The events that the loop has fetched and has yet to deliver.
///
/// The queue also keeps the promise that a timeout never beats data that has arrived: see
/// [`Self::may_time_out`].
pub(crate) struct PollQueue {
    ready_events: RefCell<VecDeque<Message>>,
    /// Whatever had arrived by this time has been fetched.
    polled_at: Cell<Tick>,
    /// What `polled_at` was when the queue was last delivered to its end.
    delivered_at: Cell<Tick>,
    /// Whatever had arrived by this time has been delivered and read.
    settled_at: Cell<Tick>,
    /// See [`Self::note_unfinished_read`].
    has_unfinished_read: Cell<bool>,
    /// Counts poll phases, and wraps.
    round: Cell<u32>,
    mail_watch: MailWatch,
}

impl Default for PollQueue {
    #[inline]
    fn default() -> Self {
        Self {
            ready_events: RefCell::default(),
            polled_at: Cell::new(0),
            delivered_at: Cell::new(Tick::MIN),
            settled_at: Cell::new(Tick::MIN),
            has_unfinished_read: Cell::new(false),
            round: Cell::new(0),
            mail_watch: MailWatch::default(),
        }
    }
}

impl PollQueue {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ready_events.borrow().len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.ready_events.borrow().is_empty()
    }

    #[inline]
    pub(crate) fn push(&self, event: Message) {
        self.ready_events.borrow_mut().push_back(event);
    }

    pub(crate) fn extend(&self, events: impl IntoIterator<Item = Message>) {
        events.into_iter().for_each(|event| self.push(event));
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<Message> {
        self.ready_events.borrow_mut().pop_front()
    }

    pub(crate) fn take_all(&self) -> VecDeque<Message> {
        self.ready_events.take()
    }

    /// Shows `visit` each event, and returns false as soon as `visit` does.
    pub(crate) fn all(&self, visit: impl FnMut(&Message) -> bool) -> bool {
        self.ready_events.borrow().iter().all(visit)
    }

    /// `keep` must not reject an event that owns users' code.
    pub(crate) fn retain(&self, keep: impl FnMut(&Message) -> bool) {
        self.ready_events.borrow_mut().retain(keep);
    }

    pub(super) fn shrink(&self) {
        self.ready_events.borrow_mut().shrink_to_fit();
    }

    #[inline(always)]
    pub(crate) fn begin_phase(&self) {
        self.round.set(self.round.get().wrapping_add(1));
        self.has_unfinished_read.set(false);
    }

    pub(super) fn round(&self) -> u32 {
        self.round.get()
    }

    /// Ends a poll phase that has delivered every event.
    #[inline(always)]
    pub(crate) fn finish_phase(&self) {
        let (latest, before) = (self.polled_at.get(), self.delivered_at.get());
        self.delivered_at.set(latest);
        self.settled_at.set(if self.has_unfinished_read.get() { before } else { latest });
    }

    /// A read has stopped before the system said that nothing is left. The end of a reply may be
    /// behind it, so timeouts wait for one more poll phase.
    #[inline]
    pub(crate) fn note_unfinished_read(&self) {
        self.has_unfinished_read.set(true);
    }

    /// Whether all that had arrived by `deadline` has had its turn.
    #[inline(always)]
    pub(crate) fn may_time_out(&self, deadline: Tick) -> bool {
        deadline <= self.settled_at.get()
    }

    /// Whatever had arrived by this time has been fetched.
    #[inline(always)]
    pub(crate) fn polled_at(&self) -> Tick {
        self.polled_at.get()
    }

    /// Moves a paused clock. That takes no real time, so the last poll counts for the new time.
    #[inline]
    pub(crate) fn jump_clock(&self, core: &Core, time: Tick) {
        core.clock.jump_to(time);
        core.simulation().inspect(|simulation| simulation.poll(core));
        self.polled_at.set(core.clock.latest());
    }

    /// Fetches what is ready, without waiting.
    #[inline(never)]
    pub(crate) fn poll_nonblocking(&self, core: &Core) {
        self.poll_nonblocking_inline(core);
    }

    #[inline(always)]
    pub(crate) fn poll_nonblocking_inline(&self, core: &Core) {
        self.polled_at.set(core.clock.latest());
        while let Some(key) = core.queue(PhaseQueue::Poll).pop() {
            self.push(Message::Fire(key));
        }
        if core.readiness.prepare_to_poll(core) || core.embedder.is_attached() {
            core.readiness.poll(core, Some(Duration::ZERO));
        }
        core.simulation().inspect(|simulation| simulation.poll(core));
        if core.remote.has_mail() {
            core.remote.collect(|message| self.push(message));
        }
    }

    /// Blocks the thread for at most `timeout`, perhaps less, and fetches what is then ready.
    pub(crate) fn poll_blocking(&self, core: &Core, timeout: Option<Duration>) {
        let push = |message| {
            self.mail_watch.note(&message);
            self.push(message);
        };
        self.polled_at.set(core.clock.latest());
        let sleep = || {
            let timeout = self.mail_watch.before_sleep(&core.remote, timeout);
            let has_descriptors =
                core.readiness.prepare_to_poll(core) || core.embedder.is_attached();
            // Parking is cheaper, but keeps time less well. It also serves when the process
            // has no descriptor to spare for a poller.
            if (timeout.is_some() || has_descriptors) && core.poller().is_ok() {
                if core.remote.begin_polling() {
                    core.readiness.poll(core, timeout);
                } else if has_descriptors {
                    core.readiness.poll(core, Some(Duration::ZERO));
                }
                core.remote.collect(push);
            } else {
                core.remote.park(timeout, push);
            }
        };
        core.tasks.observers.during(Span::Sleep, || overrides::blocking(sleep));
    }
}
