//! What was last seen of a descriptor's readiness, which saves system calls and turns.
//!
//! These are only hints. One that wrongly says ready costs a `WouldBlock`; one that wrongly says
//! dry costs a wait, which the next poll phase ends.

use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use super::{Direction, Registered, Source, with_loop};
use crate::runtime::observe::Site;
use crate::runtime::{Core, Wait, current};

const UNKNOWN: u32 = 0;
const READY: u32 = 2;

/// Code that fills a send buffer by hand expects `writable` to stay ready until it is full, which
/// can take thousands of writes. So only one answer in this many is charged to the budget.
const WRITABLES_PER_CHARGE: u32 = 32;

/// The waits that were started for one direction since the poller last reported it.
#[derive(Default)]
pub(super) struct Silence {
    waits: u8,
    /// Only those of one call into the loop count, since a call may end before its poll phase.
    call: u32,
}

impl Silence {
    /// After this many, a descriptor is [quiet](Registered::is_quiet).
    const LONG: u8 = 4;

    #[inline]
    pub(super) fn count_wait(&mut self, core: &Core) {
        let call = core.readiness.call.get();
        let waits = if self.call == call { self.waits } else { 0 };
        // Now and then there is one more attempt, in case tasks are starving the poll phase.
        *self = Self { waits: waits.checked_add(1).unwrap_or(Self::LONG - 1), call };
    }

    #[inline]
    fn is_long(&self, core: &Core) -> bool {
        self.waits >= Self::LONG && self.call == core.readiness.call.get()
    }
}

/// `UNKNOWN`, `READY`, or an odd number for the round in which the descriptor ran dry.
#[derive(Default)]
pub(super) struct Hint(AtomicU32);

#[inline]
fn dry_now(core: &Core) -> u32 {
    core.readiness.round.get() << 1 | 1
}

impl<T> Registered<T> {
    pub(crate) fn assume_ready(&self, direction: Direction) {
        self.hints[direction as usize].0.store(READY, Relaxed);
    }

    fn was_ready(&self, direction: Direction) -> bool {
        self.hints[direction as usize].0.load(Relaxed) == READY
    }

    /// Says that the next attempt would block.
    #[inline]
    pub(crate) fn note_dry(&self, direction: Direction) {
        let hint = current::with(|core| core.map_or(UNKNOWN, dry_now));
        self.hints[direction as usize].0.store(hint, Relaxed);
    }

    /// [`Self::note_dry`] for a caller that has the running loop at hand.
    #[inline]
    pub(crate) fn set_dry(&self, core: &Core, direction: Direction) {
        self.hints[direction as usize].0.store(dry_now(core), Relaxed);
    }

    /// Whether it has run dry since the loop last polled.
    #[inline]
    pub(crate) fn is_dry(&self, core: &Core, direction: Direction) -> bool {
        self.hints[direction as usize].0.load(Relaxed) == dry_now(core)
    }

    /// Whether it is in the poller, which has not reported it for several waits. A `select!` in a
    /// loop starts a new one at each pass, and should not ask the system each time.
    #[inline]
    pub(crate) fn is_quiet(&self, core: &Core, direction: Direction) -> bool {
        let is_quiet = |source: &mut Source| {
            source.watched[direction as usize]
                && source.sides[direction as usize].silence.is_long(core)
        };
        matches!(direction, Direction::Read)
            && matches!(self.with_source(core, is_quiet), Ok(true))
            && !core.clock.is_paused()
            && !core.timers.has_due(core.looked_at.get())
    }

    /// Once true, this stays true until [`Self::note_dry`].
    pub(crate) fn seems_ready(&self, direction: Direction) -> bool {
        if self.was_ready(direction) {
            return true;
        }
        let is_dry = current::with(|core| core.is_some_and(|core| self.is_dry(core, direction)));
        !is_dry && self.ask_system(direction)
    }

    fn ask_system(&self, direction: Direction) -> bool {
        let interest = [direction == Direction::Read, direction == Direction::Write];
        let is_ready = self.descriptor().is_ready(interest);
        if is_ready {
            self.assume_ready(direction);
        }
        is_ready
    }

    /// Completes at once if it [seems ready](Self::seems_ready), or else in the poll phase that
    /// finds it so.
    pub(crate) fn poll_seems_ready(
        &self,
        wait: &mut Wait,
        cx: &Context<'_>,
        (direction, site): (Direction, Site),
    ) -> Poll<io::Result<()>> {
        with_loop(|core| {
            if !wait.is_of(core)
                && (self.was_ready(direction) || !self.is_quiet(core, direction))
                && self.seems_ready(direction)
                && core.spend_on_ready(direction)
            {
                return Poll::Ready(Ok(()));
            }
            loop {
                ready!(self.poll_ready(wait, cx, (direction, site)))?;
                // A paused clock fires waits to learn whether they are still wanted.
                if !core.clock.is_paused() || self.ask_system(direction) {
                    self.assume_ready(direction);
                    return Poll::Ready(Ok(()));
                }
            }
        })
    }
}

impl Core {
    fn spend_on_ready(&self, direction: Direction) -> bool {
        if direction == Direction::Write {
            let count = &self.readiness.writable_at_once;
            count.set((count.get() + 1) % WRITABLES_PER_CHARGE);
            if count.get() > 0 {
                return true;
            }
        }
        self.tasks.spend_io_budget()
    }
}
