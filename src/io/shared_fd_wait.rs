//! Waiting on a mailbox that is filled by reading a descriptor, which other waiters may share.
//!
//! Whichever waiter finds the descriptor readable fills everybody's mailbox. So each waits for
//! both, and none depends on another's loop being awake.

use std::io;
use std::task::{Context, Poll, ready};

use super::WakesAfterOnePoll;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::scope::context;
use crate::runtime::{Direction, HasPending, Mailbox, Outcome, Registered, Wait, with_loop};

/// Dropping this wait lets go of the loop, and loses nothing.
#[derive(Debug, Default)]
pub(crate) struct SharedFdWait {
    mail: Wait,
    readable: Wait,
}

/// A source's wait, for as long as one future has it.
pub(crate) struct LentWait<'a> {
    wait: &'a mut SharedFdWait,
    polls: usize,
}

impl LentWait<'_> {
    pub(crate) fn for_a_poll(&mut self) -> &mut SharedFdWait {
        self.polls += 1;
        self.wait
    }
}

impl Drop for LentWait<'_> {
    fn drop(&mut self) {
        if self.polls == 1 && context::<WakesAfterOnePoll>().is_some() {
            self.wait.mark_maybe_abandoned();
        } else {
            *self.wait = SharedFdWait::default();
        }
    }
}

impl SharedFdWait {
    pub(crate) fn lend(&mut self) -> LentWait<'_> {
        LentWait { wait: self, polls: 0 }
    }

    /// See [`Wait::mark_maybe_abandoned`].
    pub(crate) fn mark_maybe_abandoned(&self) {
        self.mail.mark_maybe_abandoned_here();
        self.readable.mark_maybe_abandoned_here();
    }

    /// Completes in the next poll phase that finds something pending in `mailbox`.
    ///
    /// `gather` drains `source` without blocking, and fills the mailboxes. Without a source,
    /// somebody else has to.
    pub(crate) fn poll<T: HasPending, S>(
        &mut self,
        cx: &Context<'_>,
        (mailbox, source): (&Mailbox<T>, Option<&Registered<S>>),
        (cause, site): (Cause, Site),
        mut gather: impl FnMut() -> io::Result<()>,
    ) -> Poll<io::Result<()>> {
        let result = with_loop(|core| {
            // Returns whether the mailbox has anything afterwards.
            let mut gather = || {
                gather()?;
                let has_pending = mailbox.update(|value| value.has_pending());
                let outcome = if has_pending { Outcome::Drained } else { Outcome::WouldBlock };
                source.inspect(|source| source.note(core, Direction::Read, outcome));
                io::Result::Ok(has_pending)
            };
            // A mailbox goes ahead of descriptors, so a busy socket in the same `select!` cannot
            // hide what is in it.
            let is_drained = |source: &Registered<S>| source.is_drained(core, Direction::Read);
            let has_pending =
                !self.mail.is_of(core) && !source.is_some_and(is_drained) && gather()?;
            if mailbox.poll(core, &mut self.mail, cx, (cause, site)).is_ready() {
                return Poll::Ready(Ok(()));
            }
            let Some(source) = source.filter(|_| !has_pending) else { return Poll::Pending };
            ready!(source.poll_ready(&mut self.readable, cx, (Direction::Read, site)))?;
            if gather()? {
                return Poll::Ready(Ok(()));
            }
            self.readable = source.start_wait(core, Direction::Read, site)?;
            self.readable.poll(core, cx).map(Ok)
        });
        if result.is_ready() {
            *self = Self::default();
        }
        result
    }
}
