//! Waiting on a mailbox that is filled by reading a descriptor, which other waiters may share.
//!
//! Whichever waiter finds the descriptor readable fills everybody's mailbox. So each waits for
//! both, and none depends on another's loop being awake.

use std::io;
use std::task::{Context, Poll, ready};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Direction, HasPending, Mailbox, Registered, Wait, with_loop};

/// Dropping it lets go of the loop, and loses nothing.
#[derive(Debug, Default)]
pub(crate) struct SharedFdWait {
    news: Wait,
    readable: Wait,
}

impl SharedFdWait {
    /// See [`Wait::mark_maybe_abandoned`].
    #[allow(dead_code, reason = "only signals and watches are streams")]
    pub(crate) fn mark_maybe_abandoned(&self) {
        self.news.mark_maybe_abandoned_here();
        self.readable.mark_maybe_abandoned_here();
    }

    /// Completes in the next poll phase that finds news. `gather` reads `source` without blocking
    /// and fills the mailboxes. Without a source, somebody else has to.
    pub(crate) fn poll<T: HasPending, S>(
        &mut self,
        cx: &Context<'_>,
        (mailbox, source): (&Mailbox<T>, Option<&Registered<S>>),
        (cause, site): (Cause, Site),
        mut gather: impl FnMut() -> io::Result<()>,
    ) -> Poll<io::Result<()>> {
        let has_news = || mailbox.update(|value| value.has_pending());
        let result = with_loop(|core| {
            // News goes ahead of descriptors, so a busy socket in the same `select!` cannot hide it.
            let is_quiet = |source: &Registered<S>| source.is_quiet(core, Direction::Read);
            if !self.news.is_of(core) && !source.is_some_and(is_quiet) {
                gather()?;
            }
            if mailbox.poll(core, &mut self.news, cx, (cause, site)).is_ready() {
                return Poll::Ready(Ok(()));
            }
            let Some(source) = source else { return Poll::Pending };
            if !self.readable.is_of(core) && has_news() {
                return Poll::Pending;
            }
            loop {
                ready!(source.poll_ready(&mut self.readable, cx, (Direction::Read, site)))?;
                gather()?;
                if has_news() {
                    return Poll::Ready(Ok(()));
                }
            }
        });
        if result.is_ready() {
            *self = Self::default();
        }
        result
    }
}
