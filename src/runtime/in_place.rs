//! The two cases in which a source that is due completes in place, without waiting for its phase.
//!
//! - **Fairness.** A task that polls a source over and over may never return to the loop, as in a
//!   `select!` loop over a channel that is always ready.
//! - **The last poll** of a future whose timeout has fired. No phase is left to wait for, and what
//!   has arrived must still win.

use std::cell::{Cell, RefCell};

use super::{Core, WaitKey, current};
use crate::clock::Tick;

/// A source checks for itself each time that one poll of a task has found it pending this often.
const REPEATS_PER_CHECK: u32 = 64;

/// The operations that a last poll may complete out of turn. A source that is always ready must
/// not keep the timeout from ending.
const LAST_POLL_BUDGET: u32 = 1024;

/// Tells one poll of a task from the next. Code that runs in `enter` is a poll of its own.
#[inline(always)]
pub(super) fn current_poll(core: &Core) -> u32 {
    core.tasks.polls().wrapping_add(core.readiness.call())
}

/// How often something has happened within one poll of a task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Repeats {
    poll: u32,
    count: u32,
}

impl Repeats {
    #[inline(always)]
    fn bump(&mut self, core: &Core) -> u32 {
        let poll = current_poll(core);
        let before = if self.poll == poll { self.count } else { 0 };
        *self = Self { poll, count: before.wrapping_add(1) };
        self.count
    }
}

#[derive(Default)]
pub(crate) struct InPlace {
    /// Zero outside a last poll.
    last_poll_budget: Cell<u32>,
    timer_polls: Cell<Repeats>,
    tracked_timers: RefCell<TrackedTimers>,
}

/// A timer has no room for a count of its own, and a loop may make a new timer at each pass.
#[derive(Default)]
struct TrackedTimers {
    /// By the slot of each timer's wait.
    kept: Vec<Repeats>,
    /// The timers that were found pending and then dropped.
    dropped: Repeats,
    latest: Option<WaitKey>,
}

/// Marks the last poll of a future whose timeout has fired, for as long as it lives.
pub(crate) struct LastPoll {
    outer_budget: u32,
}

impl LastPoll {
    #[cold]
    pub(crate) fn begin() -> Self {
        Self { outer_budget: Self::replace_budget(LAST_POLL_BUDGET) }
    }

    fn replace_budget(budget: u32) -> u32 {
        current::with(|core| core.map_or(0, |core| core.in_place.last_poll_budget.replace(budget)))
    }
}

impl Drop for LastPoll {
    #[cold]
    fn drop(&mut self) {
        Self::replace_budget(self.outer_budget);
    }
}

impl InPlace {
    #[inline]
    pub(crate) fn is_last_poll(&self) -> bool {
        self.last_poll_budget.get() > 0
    }

    /// Charges an operation to the last poll, or returns false if this is none.
    #[inline]
    pub(crate) fn spend(&self) -> bool {
        let left = self.last_poll_budget.get();
        self.last_poll_budget.set(left.saturating_sub(1));
        left > 0
    }

    /// Gives a last poll back the operation that was just charged.
    pub(crate) fn refund(&self) {
        self.last_poll_budget.set(LAST_POLL_BUDGET.min(self.last_poll_budget.get() + 1));
    }

    /// Counts a poll that found a source pending, and says whether the source completes anyway.
    #[inline]
    pub(crate) fn completes(
        &self,
        core: &Core,
        repeats: &mut Repeats,
        is_due: impl FnOnce() -> bool,
    ) -> bool {
        if self.is_last_poll() {
            return is_due() && self.spend();
        }
        repeats.bump(core).is_multiple_of(REPEATS_PER_CHECK) && core.settings.fairness && is_due()
    }

    /// [`Self::completes`] for a timer. Nothing arrives through a timer, so last polls do not count.
    #[inline(always)]
    pub(crate) fn timer_completes(&self, core: &Core, slot: u32, deadline: Tick) -> bool {
        let mut polls = self.timer_polls.get();
        let needs_clock = polls.bump(core).is_multiple_of(REPEATS_PER_CHECK);
        self.timer_polls.set(polls);
        // Only timers that are known to be due are told apart, so the others cost next to nothing.
        (needs_clock || deadline <= core.clock.latest())
            && self.due_timer_completes(core, slot, deadline, needs_clock)
    }

    #[cold]
    fn due_timer_completes(&self, core: &Core, slot: u32, deadline: Tick, reads: bool) -> bool {
        if !core.settings.fairness || reads && core.clock.now() < deadline {
            return false;
        }
        let TrackedTimers { kept, dropped, latest } = &mut *self.tracked_timers.borrow_mut();
        if kept.len() <= slot as usize {
            kept.resize(slot as usize + 1, Repeats::default());
        }
        let mut count = kept[slot as usize].bump(core);
        if latest.replace(core.waits.key_of(slot)).is_some_and(|key| !core.waits.is_live(key)) {
            count = dropped.bump(core);
        }
        let completes = count.is_multiple_of(REPEATS_PER_CHECK);
        if completes {
            *dropped = Repeats::default();
        }
        completes
    }

    pub(super) fn shrink(&self) {
        self.tracked_timers.take();
    }
}
