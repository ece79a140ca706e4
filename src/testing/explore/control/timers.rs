//! The timers that are pending, and how much time they allow the loop to lose.
//!
//! Each step costs the logarithm of their number, so a long run does not slow down. A timer that has
//! fired or was cancelled is dropped when it is next met, or else by a sweep.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use crate::clock::{self, MICROSECOND, Tick};
use crate::runtime::observe::Cause;
use crate::runtime::{Core, WaitKey};
use crate::testing::explore::schedule::{Action, Menu, Micros};

/// A long timer allows a tenth of its duration, up to this.
const LONGEST_SLACK: Tick = 1_000_000_000;
/// How many times the usual delay a job may take.
const JOB_FACTOR: Tick = 10;
/// The deadlines that one point aims at.
pub(super) const MOST_AIMS: usize = 8;

/// Timers by some time of theirs, of which only the earliest is ever wanted.
#[derive(Default)]
struct Earliest(BinaryHeap<Reverse<(Tick, WaitKey)>>);

impl Earliest {
    #[inline]
    fn first(&mut self, core: &Core) -> Option<Tick> {
        loop {
            let Reverse((time, key)) = *self.0.peek()?;
            if core.waits.is_live(key) {
                return Some(time);
            }
            self.0.pop();
        }
    }
}

#[derive(Default)]
pub(super) struct Timers {
    pub(super) origin: Tick,
    slack: Tick,
    /// The deadlines that were set since the last poll was taken note of.
    pub(super) armed: Vec<(Tick, WaitKey)>,
    deadlines: BTreeSet<(Tick, WaitKey)>,
    timeouts: Earliest,
    /// By what `lost` may reach while each is pending.
    allowances: Earliest,
    /// The first of `allowances` and of `timeouts`, as of the last [`Self::update`].
    least_allowance: Option<Tick>,
    first_timeout: Option<Tick>,
    /// How many timers may be added before the next sweep.
    until_sweep: usize,
    /// All the time lost in this run.
    lost: Tick,
}

impl Timers {
    pub(super) fn new(origin: Tick, slack: Duration) -> Self {
        Self { origin, slack: clock::after(0, slack).min(Tick::MAX >> 8), ..Self::default() }
    }

    pub(super) fn add(&mut self, core: &Core, key: WaitKey, deadline: Tick, duration: Tick) {
        let allowance = self.lost + self.slack.max((duration / 10).min(LONGEST_SLACK));
        self.until_sweep = self.until_sweep.checked_sub(1).unwrap_or_else(|| self.sweep(core));
        self.allowances.0.push(Reverse((allowance, key)));
        self.deadlines.insert((deadline, key));
        if core.waits.info(key).is_some_and(|wait| wait.cause == Cause::Timeout) {
            self.timeouts.0.push(Reverse((deadline, key)));
        }
    }

    /// Returns how many additions pay for the next sweep.
    fn sweep(&mut self, core: &Core) -> usize {
        self.deadlines.retain(|(_, key)| core.waits.is_live(*key));
        for heap in [&mut self.allowances.0, &mut self.timeouts.0] {
            heap.retain(|Reverse((_, key))| core.waits.is_live(*key));
        }
        self.deadlines.len() + 16
    }

    fn first_deadline_from(&mut self, core: &Core, from: Tick) -> Option<Tick> {
        self.least_allowance?;
        loop {
            let timer = *self.deadlines.range((from, WaitKey(0))..).next()?;
            if core.waits.is_live(timer.1) {
                return Some(timer.0);
            }
            self.deadlines.remove(&timer);
        }
    }

    pub(super) fn update(&mut self, core: &Core) {
        self.least_allowance = self.allowances.first(core);
        self.first_timeout = self.timeouts.first(core);
    }

    fn room_with(&self, extra: Tick) -> Micros {
        if self.slack == 0 {
            return 0;
        }
        let room = self.least_allowance.map_or(self.slack, |allowance| allowance - self.lost);
        // One more, to get past a deadline that is just within reach.
        ((room + extra + MICROSECOND).max(0) / MICROSECOND) as Micros
    }

    /// How much more time may be lost now.
    pub(super) fn room(&self) -> Micros {
        self.room_with(0)
    }

    /// How long a job or a thread may take from now.
    pub(super) fn room_for_work(&self) -> Micros {
        self.room_with(self.slack * (JOB_FACTOR - 1))
    }

    pub(super) fn lose(&mut self, time: Tick) {
        self.lost = self.lost.saturating_add(time);
    }

    pub(super) fn has_lost_time(&self) -> bool {
        self.lost > 0
    }

    pub(super) fn is_any_pending(&self) -> bool {
        self.least_allowance.is_some()
    }

    /// The deadline of the first `timeout`.
    pub(super) fn first_timeout(&self) -> Option<Tick> {
        self.first_timeout
    }

    /// Offers each delay of up to `room` that takes the time `from` just past a deadline.
    pub(super) fn aim_past(
        &mut self,
        core: &Core,
        (from, room): (Tick, Micros),
        action: fn(Micros) -> Action,
        menu: &mut Menu,
    ) {
        let mut next = from;
        for aims in 0.. {
            let Some(deadline) = self.first_deadline_from(core, next) else { return };
            let delay = (deadline - from) / MICROSECOND + 1;
            if delay as Micros > room {
                return;
            } else if aims == MOST_AIMS {
                return menu.is_cut = true;
            }
            menu.offer(action(delay as Micros));
            next = from.saturating_add(delay * MICROSECOND);
        }
    }

    /// The last timer that falls due after `from`, up to `to`.
    pub(super) fn last_between(&self, core: &Core, from: Tick, to: Tick) -> Option<WaitKey> {
        let timers = self.deadlines.range(..=(to, WaitKey(u64::MAX))).rev();
        let mut keys = timers.take_while(|(deadline, _)| from < *deadline).map(|(_, key)| *key);
        keys.find(|key| core.waits.is_live(*key))
    }
}
