//! std's clocks in a run: the loop's time, and a lead that only grows.
//!
//! Code may rely on what every real clock does: it moves between two readings, and while a thread
//! sleeps. The lead is that time. The loop's own clock never sees it, so schedules and replay
//! values are the same with the feature and without.

use std::cell::Cell;
use std::rc::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use crate::clock::{self, FIRST_DAY, MICROSECOND, Tick};
use crate::runtime::Core;
use crate::testing::random::Rng;

const SECOND: Tick = 1_000_000_000;
/// A thread that reads so often while the loop's clock stands still is spinning until a time.
const SPINNING: u32 = 10_000;

pub(super) struct Clocks {
    /// The loop's time when the run began, and the wall clock's.
    origin: Tick,
    wall_origin: Tick,
    loop_time: AtomicI64,
    lead: AtomicI64,
    /// Whether readings take no time, as in a simulation or where the program pauses the clock.
    is_exact: AtomicBool,
}

impl Clocks {
    pub(super) fn new(core: &Core, seed: u64) -> Self {
        let origin = core.clock.now();
        // A simulation starts at midnight, with or without this feature.
        let latest_second = if core.simulation().is_some() { 0 } else { 86_399 };
        Self {
            origin,
            wall_origin: FIRST_DAY + Rng(seed).up_to(latest_second) as Tick * SECOND,
            loop_time: origin.into(),
            lead: AtomicI64::new(0),
            is_exact: AtomicBool::new(false),
        }
    }

    /// Takes the time from the loop, if that is on this thread and still there.
    pub(super) fn follow(&self, core: &Weak<Core>) {
        if let Some(core) = core.upgrade() {
            self.loop_time.store(core.clock.now(), Relaxed);
            let is_exact = core.clock.imposed.get() == Some(true) || core.simulation().is_some();
            self.is_exact.store(is_exact, Relaxed);
        }
    }

    /// What `SystemTime` says, in nanoseconds since 1970, when the monotonic clock says `now`.
    pub(super) fn wall_time(&self, now: Tick) -> Tick {
        self.wall_origin.saturating_add(now - self.origin)
    }

    pub(super) fn lead(&self) -> Duration {
        clock::between(0, self.lead.load(Relaxed))
    }

    /// Has the monotonic clock read `time` or later from now on.
    pub(super) fn reach(&self, time: Tick) {
        self.lead.fetch_max(time.saturating_sub(self.loop_time.load(Relaxed)), Relaxed);
    }
}

/// One thread's readings: the loop's time at the last, and how many it has made at that time.
#[derive(Default)]
pub(super) struct Reader(Cell<(Tick, u32)>);

impl Reader {
    /// Reads the monotonic clock. The reading itself takes time, which the next one shows.
    pub(super) fn read(&self, clocks: &Clocks) -> Tick {
        let (loop_time, (last, count)) = (clocks.loop_time.load(Relaxed), self.0.get());
        let count = if last == loop_time { count.saturating_add(1) } else { 0 };
        self.0.set((loop_time, count));
        let is_free = count < SPINNING && clocks.is_exact.load(Relaxed);
        let step = if is_free { 0 } else { MICROSECOND };
        loop_time.saturating_add(clocks.lead.fetch_add(step, Relaxed))
    }
}
