//! The timers that are pending, and how much time they allow the loop to lose.
//!
//! Each step costs the logarithm of their number, so a long run does not slow down.

use std::collections::BTreeSet;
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

/// Timers in the order of some time of theirs. One that has fired or was cancelled is dropped when
/// it is next met.
#[derive(Default)]
struct TimerSet {
    set: BTreeSet<(Tick, WaitKey)>,
    /// The size after the last sweep for those that are never met.
    swept: usize,
}

impl TimerSet {
    fn insert(&mut self, core: &Core, time: Tick, key: WaitKey) {
        if self.set.len() > 2 * self.swept + 16 {
            self.set.retain(|(_, key)| core.waits.is_live(*key));
            self.swept = self.set.len();
        }
        self.set.insert((time, key));
    }

    fn first(&mut self, core: &Core) -> Option<Tick> {
        while !core.waits.is_live(self.set.first()?.1) {
            self.set.pop_first();
        }
        self.set.first().map(|(time, _)| *time)
    }

    fn first_from(&mut self, core: &Core, from: Tick) -> Option<Tick> {
        loop {
            let timer = *self.set.range((from, WaitKey(0))..).next()?;
            if core.waits.is_live(timer.1) {
                return Some(timer.0);
            }
            self.set.remove(&timer);
        }
    }
}

#[derive(Default)]
pub(super) struct Timers {
    pub(super) origin: Tick,
    slack: Tick,
    /// The deadlines that were set since the last poll was taken note of.
    pub(super) armed: Vec<(Tick, WaitKey)>,
    deadlines: TimerSet,
    timeouts: TimerSet,
    /// By what `lost` may reach while each is pending.
    allowances: TimerSet,
    /// The first of `allowances` and of `timeouts`, as of the last [`Self::update`].
    least_allowance: Option<Tick>,
    first_timeout: Option<Tick>,
    /// All the time lost in this run.
    lost: Tick,
}

impl Timers {
    pub(super) fn new(origin: Tick, slack: Duration) -> Self {
        Self { origin, slack: clock::after(0, slack).min(Tick::MAX >> 8), ..Self::default() }
    }

    pub(super) fn add(&mut self, core: &Core, key: WaitKey, deadline: Tick, duration: Tick) {
        let allowance = self.lost + self.slack.max((duration / 10).min(LONGEST_SLACK));
        self.allowances.insert(core, allowance, key);
        self.deadlines.insert(core, deadline, key);
        if core.waits.info(key).is_some_and(|wait| wait.cause == Cause::Timeout) {
            self.timeouts.insert(core, deadline, key);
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
            let Some(deadline) = self.deadlines.first_from(core, next) else { return };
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
        let timers = self.deadlines.set.range(..=(to, WaitKey(u64::MAX))).rev();
        let mut keys = timers.take_while(|(deadline, _)| from < *deadline).map(|(_, key)| *key);
        keys.find(|key| core.waits.is_live(*key))
    }
}
