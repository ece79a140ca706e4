//! When an operation on a descriptor is tried, and what its outcome teaches the loop.
//!
//! There is one rule: an operation is tried at once, unless an earlier one has drained that
//! direction and no poll phase has found it ready since.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use super::{Direction, Registered, Status, with_loop};
use crate::runtime::in_place::current_poll;
use crate::runtime::observe::Site;
use crate::runtime::{Core, PhaseQueue, Wait, current};
use crate::sys::Trigger;

/// Code that fills a send buffer by hand expects `writable` to stay ready until it is full, which
/// can take thousands of writes. So only one answer in this many is charged to the budget.
const WRITABLES_PER_CHARGE: u32 = 32;

/// What an operation found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The operation did its work or failed, and the next may too.
    Done,
    /// The operation did its work, and the next would block.
    Drained,
    WouldBlock,
}

/// The bytes that a stream was found to have waiting, in the two cases where they go first.
#[derive(Default)]
pub(super) struct Unread {
    /// The poll of a task that a timeout's last poll is in, and the bytes that it has yet to read.
    backlog: Option<(u32, u64)>,
    /// A write's error that is being kept back, and the bytes that were then unread.
    write_error: Option<(io::Error, u64)>,
}

/// Counts an operation. If this returns false, the task has to yield instead.
#[inline]
fn spend_budget(core: &Core) -> bool {
    core.tasks.spend_io_budget() || core.in_place.spend()
}

impl<T> Registered<T> {
    /// Whether operations in this direction wait for a poll phase without being tried.
    #[inline]
    pub(crate) fn is_drained(&self, core: &Core, direction: Direction) -> bool {
        self.with_source(core, |source| {
            let side = source.side(direction);
            side.is_drained() && side.call == core.readiness.call()
        })
    }

    #[inline]
    pub(crate) fn note(&self, core: &Core, direction: Direction, outcome: Outcome) {
        if outcome != Outcome::Done {
            self.was_ready[direction as usize].store(false, Relaxed);
        }
        self.with_source(core, |source| {
            let side = &mut source.sides[direction as usize];
            side.call = core.readiness.call();
            side.status = match (outcome, side.status) {
                (Outcome::Done, _) => Status::Unknown,
                (Outcome::WouldBlock, Status::Reported | Status::FalseAlarm) => Status::FalseAlarm,
                _ => Status::Drained,
            };
            if side.is_drained() && !source.watched[direction as usize] && !source.is_listed {
                source.is_listed = true;
                core.readiness.drained.push(source.slot);
            }
        });
        if direction == Direction::Write && outcome != Outcome::WouldBlock {
            self.note_sent(core);
        }
    }

    /// [`Self::note`] for an operation that needs no loop, such as `try_read`.
    #[inline]
    pub(crate) fn note_here(&self, direction: Direction, outcome: Outcome) {
        current::with(|core| match core {
            Some(core) => self.note(core, direction, outcome),
            None if outcome == Outcome::Done => {}
            None => self.was_ready[direction as usize].store(false, Relaxed),
        });
    }

    /// A user's read has said `WouldBlock`. That is no false alarm if the read has taken something,
    /// as one that skips messages does. `unread` is what its last such call left.
    #[cold]
    pub(crate) fn note_declined_read(&self, core: &Core, unread: &mut u64) {
        let status = self.with_source(core, |source| source.side(Direction::Read).status);
        if matches!(status, Status::Reported | Status::FalseAlarm) {
            let before = std::mem::replace(unread, self.descriptor().unread());
            // A socket of messages counts only the next, which may be as long as the last.
            if *unread != before || *unread > 0 && self.descriptor().carries_messages() {
                self.note(core, Direction::Read, Outcome::Done);
            }
        }
    }

    /// Taking an error or urgent data would block.
    pub(crate) fn note_no_exception(&self) {
        current::with(|core| {
            core.map(|core| self.with_source(core, |it| it.has_no_exception = true))
        });
    }

    /// Completes once an error or urgent data is worth looking for: at once if `is_first` and
    /// nothing says otherwise, or else when something happens to the descriptor. Ordinary data
    /// must not end every wait at once, unless `is_ordinary_too` says that it is asked for.
    pub(crate) fn poll_exception(
        &self,
        wait: &mut Wait,
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
        (is_first, is_ordinary_too): (bool, bool),
    ) -> Poll<io::Result<()>> {
        with_loop(|core| {
            if !wait.is_of(core) {
                if is_first && !self.with_source(core, |source| source.has_no_exception) {
                    let has_budget = spend_budget(core);
                    return if has_budget {
                        Poll::Ready(Ok(()))
                    } else {
                        wait.poll_next_phase(core, cx, site).map(Ok)
                    };
                }
                // Later waits follow a probe that found nothing, so an edge is sure to come.
                let trigger =
                    if is_first && is_ordinary_too { Trigger::Level } else { Trigger::Edge };
                *wait = self.start_wait_for(core, (direction, site), trigger)?;
            }
            self.poll_wait((core, wait), cx, direction).map(Ok)
        })
    }

    /// Tries `operation` unless the direction is drained, and again in each poll phase that finds
    /// the descriptor ready, until it does not say `WouldBlock`.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        waiting: (&Core, &mut Wait),
        cx: &Context<'_>,
        origin: (Direction, Site),
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_draining(waiting, cx, origin, operation, |_| false)
    }

    /// [`Self::poll_io`] for an operation whose output may show that it has drained the descriptor.
    #[inline]
    pub(crate) fn poll_draining<R>(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
        operation: impl FnMut(&T) -> io::Result<R>,
        drains: impl Fn(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        if !wait.is_of(core) && self.is_drained(core, direction) {
            *wait = self.start_wait(core, direction, site)?;
        }
        self.poll_attempt((core, wait), cx, (direction, site), operation, drains)
    }

    /// Tries `operation` once `wait` is over, or at once if it is not under way.
    #[inline]
    pub(crate) fn poll_attempt<R>(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
        mut operation: impl FnMut(&T) -> io::Result<R>,
        drains: impl Fn(&R) -> bool,
    ) -> Poll<io::Result<R>> {
        let note_unfinished = || {
            if direction == Direction::Read {
                core.poll_queue.note_unfinished_read();
            }
        };
        if wait.is_of(core) {
            ready!(self.poll_wait((core, wait), cx, direction));
        } else if !spend_budget(core) {
            note_unfinished();
            ready!(wait.poll_next_phase(core, cx, site));
        }
        loop {
            match operation(self.get()) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.note(core, direction, Outcome::WouldBlock);
                    *wait = self.start_wait(core, direction, site)?;
                    ready!(wait.poll(core, cx));
                }
                Ok(output) if drains(&output) => {
                    self.note(core, direction, Outcome::Drained);
                    note_unfinished();
                    return Poll::Ready(Ok(output));
                }
                result => {
                    self.note(core, direction, Outcome::Done);
                    return Poll::Ready(result);
                }
            }
        }
    }

    /// Lets a timeout's last poll read all that had arrived, however small its reads are.
    #[cold]
    pub(crate) fn note_last_poll_read(&self, core: &Core, count: usize) {
        self.with_source(core, |source| {
            let (backlog, poll) =
                (&mut source.unread.get_or_insert_default().backlog, current_poll(core));
            match backlog {
                Some((known, left)) if *known == poll => {
                    if let Some(rest) = left.checked_sub(count as u64) {
                        *left = rest;
                        core.in_place.refund();
                    }
                }
                _ => *backlog = Some((poll, self.descriptor().unread())),
            }
        });
    }

    /// Keeps a write's error back for as long as readers are taking what the peer sent before it
    /// closed. A client that is still uploading would otherwise fail without seeing the answer.
    ///
    /// The caller tries the write again when `wait` is over, and so comes back here.
    #[cold]
    pub(crate) fn poll_write_error(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        error: io::Error,
        site: Site,
    ) -> Poll<io::Error> {
        let unread = self.descriptor().unread();
        let is_final = self.with_source(core, |source| {
            let kept = &mut source.unread.get_or_insert_default().write_error;
            // Only the first failure names the cause: after a reset, later ones say "broken pipe".
            let (error, before) = kept.take().unwrap_or((error, u64::MAX));
            if unread == 0 || unread >= before {
                return Some(error);
            }
            *kept = Some((error, unread));
            let reading = source.side(Direction::Read);
            reading.status = Status::Unknown;
            reading.waiting.drain(..).for_each(|key| core.enqueue(PhaseQueue::Poll, key));
            None
        });
        if is_final.is_none() {
            let _always_pending = wait.poll_next_phase(core, cx, site);
        }
        is_final.map_or(Poll::Pending, Poll::Ready)
    }

    pub(crate) fn assume_ready(&self, direction: Direction) {
        self.was_ready[direction as usize].store(true, Relaxed);
    }

    /// Asks the system, unless it has said yes and no operation has blocked since.
    pub(crate) fn seems_ready(&self, direction: Direction) -> bool {
        let is_ready = self.was_ready[direction as usize].load(Relaxed)
            || self.descriptor().is_ready(direction.interest());
        if is_ready {
            self.assume_ready(direction);
        }
        is_ready
    }

    /// Waits until the descriptor [seems ready](Self::seems_ready).
    pub(crate) fn poll_seems_ready(
        &self,
        wait: &mut Wait,
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
    ) -> Poll<io::Result<()>> {
        with_loop(|core| {
            let was_ready = self.was_ready[direction as usize].load(Relaxed);
            if !wait.is_of(core) && (was_ready || !self.is_drained(core, direction)) {
                if !self.seems_ready(direction) {
                    self.note(core, direction, Outcome::Drained);
                } else if spend_on_readiness(core, direction) {
                    return Poll::Ready(Ok(()));
                }
            }
            ready!(self.poll_ready(wait, cx, (direction, site)))?;
            self.assume_ready(direction);
            Poll::Ready(Ok(()))
        })
    }
}

fn spend_on_readiness(core: &Core, direction: Direction) -> bool {
    if direction == Direction::Write {
        let count = &core.readiness.writable_at_once;
        count.set((count.get() + 1) % WRITABLES_PER_CHARGE);
        if count.get() > 0 {
            return true;
        }
    }
    spend_budget(core)
}
