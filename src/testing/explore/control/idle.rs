//! The poll phase of an explored run: when the clock moves, how long real work is waited for, and
//! when a run is taken to hang.

use std::time::Duration;

use super::State;
use super::jobs::PATIENCE;
use crate::clock::Tick;
use crate::runtime::observe::{Cause, TaskId};
use crate::runtime::{Core, IdleStep, RealWork, VirtualIdle};
use crate::testing::failure::Kind;
use crate::testing::monitor::DEADLOCK;
use crate::testing::watchdog::ActiveInstant;

/// After so many busy turns in a row, each takes `TURN`, so that spinning for a timer ends.
const FREE_TURNS: u32 = 1000;
const TURN: Tick = 1_000;
/// In a test that was written for real time, such turns slow down to this, as real ones are slow.
const LONGEST_TURN: Tick = 250 * TURN;
/// The least real time for which work that is known to be slow holds up a timer.
const SHORT_PATIENCE: Duration = Duration::from_millis(2);
/// How long a wake that is held back waits to be overtaken by that of another thread.
const LINGER: Duration = Duration::from_millis(25);
/// A run may have this many times the polls of the default run, and `FREE_POLLS` more.
const LENGTH_FACTOR: u64 = 20;
const FREE_POLLS: u64 = 10_000;

#[derive(Default)]
pub(super) struct Idle {
    busy_turns: u32,
    /// How often the idle loop's clock has jumped.
    jumps: u64,
    virtual_idle: VirtualIdle,
    overrun: Option<Overrun>,
    pub(super) spent_on_signals: Duration,
}

/// The moment at which a run became suspiciously long.
#[derive(Clone, Copy)]
struct Overrun {
    real: ActiveInstant,
    clock: Tick,
    /// The last deadline then pending.
    horizon: Tick,
}

/// Whether the loop has something to do without the clock moving.
pub(super) fn is_busy(core: &Core) -> bool {
    core.has_work()
        || !core.poll_queue.is_empty()
        || core.timers.next_deadline(core).is_some_and(|deadline| deadline <= core.clock.latest())
}

impl State {
    pub(super) fn poll_events(&mut self, core: &Core) -> bool {
        if !core.clock.is_paused() {
            self.choices.run.has_unlisted_choices = true;
            self.release_all(core);
            return !core.poll_queue.is_empty();
        }
        self.history.has_advanced |= core.waits.is_advancing();
        let began = core.clock.latest();
        self.refresh_timers(core);
        self.arrivals.note_turn(core.clock.latest());
        core.poll_queue.poll_nonblocking(core);
        self.collect_arrivals(core, false);
        loop {
            self.choose_deliveries(core);
            if self.arrivals.take_lingering() {
                core.poll_queue.poll_blocking(core, Some(LINGER));
                self.collect_arrivals(core, true);
            } else if is_busy(core) {
                break self.note_busy_turn(core);
            } else if !self.idle_step(core) {
                // A loop of timers that last nanoseconds spins just as one that yields does.
                if self.is_imposed && core.clock.latest() - began < TURN {
                    break self.note_busy_turn(core);
                }
                break self.idle.busy_turns = 0;
            }
        }
        self.deliver_before_timeouts(core);
        true
    }

    fn note_busy_turn(&mut self, core: &Core) {
        self.idle.busy_turns = self.idle.busy_turns.saturating_add(1);
        if self.idle.busy_turns > FREE_TURNS {
            let slowed = Tick::from(self.idle.busy_turns - FREE_TURNS) * TURN / 4;
            let turn = if self.is_imposed { slowed.clamp(TURN, LONGEST_TURN) } else { TURN };
            let next = core.clock.latest() + turn;
            // `time::advance` does not wait for busy tasks.
            let deadline = core.timers.next_deadline(core).filter(|_| core.waits.is_advancing());
            core.poll_queue.jump_clock(core, deadline.unwrap_or(next));
        }
    }

    /// Waits or moves the clock. Returns whether to offer the arrivals again.
    fn idle_step(&mut self, core: &Core) -> bool {
        let now = core.clock.latest();
        let wake_at =
            core.timers.next_deadline(core).into_iter().chain(self.arrivals.next_time()).min();
        let work = if self.arrivals.is_empty() && !core.waits.is_advancing() {
            if let (Some(signals), Some(deadline)) = (core.signals.get(), wake_at)
                && self.wait_for_a_signal(core, signals, deadline)
            {
                return true;
            }
            let patience = if self.history.has_slow_work { SHORT_PATIENCE } else { PATIENCE };
            RealWork::TakesNoTime { patience }
        } else {
            RealWork::Ignored
        };
        let step = self.idle.virtual_idle.step(core, wake_at, work);
        self.idle.jumps += u64::from(step == IdleStep::Jumped);
        match step {
            IdleStep::Waited => _ = self.collect_arrivals(core, true),
            IdleStep::Stuck => self.wait_for_a_thread(core),
            IdleStep::GaveUp => {
                self.history.has_slow_work = true;
                self.choices.run.has_unlisted_choices = true;
                self.choices.run.real_waits += 1;
            }
            IdleStep::Jumped if self.arrivals.is_empty() => {}
            IdleStep::Jumped => self.timers.lose(core.clock.latest() - now),
        }
        // A jump brings a simulation's packets, whose deliveries are then to be chosen.
        matches!(step, IdleStep::Waited | IdleStep::Stuck) || self.collect_arrivals(core, false)
    }

    /// Nothing that the loop knows of can wake it. Fails the run unless something else does.
    fn wait_for_a_thread(&mut self, core: &Core) {
        let is_promised = core.waits.list().iter().any(|wait| wait.cause == Cause::KeepAlive);
        let (began, hang_timeout) = (ActiveInstant::now(), self.hang_timeout(is_promised));
        let _suspicion = (!is_promised).then(|| self.monitor.suspect_deadlock());
        loop {
            let left = hang_timeout.saturating_sub(began.elapsed());
            core.poll_queue.poll_blocking(core, Some(left.min(PATIENCE)));
            if self.collect_arrivals(core, true) {
                self.history.longest_wait = self.history.longest_wait.max(began.elapsed());
                return;
            }
            if left.is_zero() {
                self.monitor.halt(core, None, Kind::Deadlock, DEADLOCK);
            }
        }
    }

    /// How long a run that seems to hang waits for a thread. Any run may have a slow one, so each
    /// waits as a plain test would. Once a failure is found, the runs so far say what to expect.
    fn hang_timeout(&self, is_promised: bool) -> Duration {
        let history = &self.history;
        let longest = if is_promised { Duration::MAX } else { self.stall };
        let has_threads = history.from_outside + self.arrivals.from_outside > 0;
        match (history.is_shrinking, has_threads) {
            (false, _) => longest,
            (true, true) => longest.min(history.longest_wait * 4 + LINGER),
            (true, false) => Duration::ZERO,
        }
    }

    /// Fails a run that goes on and on, as one does in which a heartbeat hides a deadlock.
    #[inline]
    pub(super) fn check_length(&mut self, core: &Core, next: TaskId) {
        if self.task_table.polls > FREE_POLLS {
            self.check_long_run(core, next);
        }
    }

    #[cold]
    fn check_long_run(&mut self, core: &Core, next: TaskId) {
        let Some(usual) = self.history.usual_polls else { return };
        let (polls, now) = (self.task_table.polls, core.clock.latest());
        let allowed = usual.saturating_mul(LENGTH_FACTOR).saturating_add(FREE_POLLS);
        // Departures excuse spinning, but not a heartbeat, which would earn an excuse at each beat.
        if polls <= allowed.saturating_add(self.turns.wasted_polls) && self.idle.jumps <= allowed {
            return;
        }
        let overrun = *self.idle.overrun.get_or_insert_with(|| {
            let horizon = core.timers.deadlines(core).iter().map(|(deadline, _)| *deadline).max();
            Overrun { real: ActiveInstant::now(), clock: now, horizon: horizon.unwrap_or(now) }
        });
        // The run may be on its way to a long timeout, or just have more to do.
        let awaits_timer = overrun.clock < now && now <= overrun.horizon;
        if polls % 1024 == 0 && !awaits_timer && overrun.real.elapsed() >= self.hang_timeout(false)
        {
            let why = format!(
                "the test does not end: tasks keep running but the body is stuck, far beyond the \
                 {usual} polls that it takes in the default order."
            );
            self.monitor.halt(core, Some(next), Kind::Endless, &why);
        }
    }
}
