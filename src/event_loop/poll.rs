//! The poll phase: how long the loop sleeps, on real and on virtual time.

use std::cell::Cell;
use std::io::{self, Write};

use super::{EventLoop, Main, Wait};
use crate::clock::{self, MICROSECOND, MILLISECOND, Tick};
use crate::runtime::observe::Phase;
use crate::runtime::{IdleStep, RealWork, VirtualIdle, waiters};

/// Waking costs more than a timer does. So when there are this many timers, several fell due
/// in the last sleep and the next is within `DENSE_GAP`, the loop sleeps for `DENSE_SLEEP`.
const DENSE_COUNT: usize = 64;
const DENSE_GAP: Tick = 50 * MICROSECOND;
const DENSE_SLEEP: Tick = 900 * MICROSECOND;

/// tokio makes 61 polls of tasks between two polls for I/O, which take this long if each takes 250 ns.
const SPIN_BETWEEN_POLLS: Tick = 15 * MICROSECOND;

/// The turns that `time::advance` gives busy tasks to settle before it moves on without them.
const SETTLING_TURNS: u32 = 128;

/// A sweep for abandoned waits costs a pass over the waits and a needless poll, so it is put off for this long.
const SWEEP_DELAY: Tick = 100 * MILLISECOND;

/// A search for deadlocks costs a task dump, so there is at most one in this time.
const DEADLOCK_DELAY: Tick = 1000 * MILLISECOND;

#[derive(Default)]
pub(super) struct Sleeper {
    deadlock_check_at: Cell<Option<Tick>>,
    has_told_deadlock: Cell<bool>,
    sweep_at: Cell<Option<Tick>>,
    timers_since_sleep: Cell<usize>,
    settling_turns: Cell<u32>,
}

impl Sleeper {
    pub(super) fn note_timers(&self, count: usize) {
        self.timers_since_sleep.set(self.timers_since_sleep.get().saturating_add(count));
    }
}

impl EventLoop {
    #[inline(always)]
    pub(super) fn poll_phase(&self, wait: Wait) {
        let (core, queue) = (&*self.core, &self.core.poll_queue);
        if self.is_stopping() {
            return;
        }
        queue.begin_phase();
        if queue.is_empty() && !core.schedule_hook().is_some_and(|hook| hook.poll_events(core)) {
            if core.has_work() && !core.waits.is_advancing() {
                if !(core.tasks.is_only_spinning() && self.has_just_polled()) {
                    queue.poll_nonblocking_inline(core);
                }
            } else {
                self.wait_for_work(wait);
            }
        }
        if queue.is_empty() || self.deliver_events() {
            queue.finish_phase();
        }
    }

    /// Tasks that spin go round the loop far more often than on tokio, and a system call each time
    /// would cost as much as they do. Passing over that call acts as a longer allowance would.
    fn has_just_polled(&self) -> bool {
        let core = &self.core;
        core.readiness.is_watching()
            && !core.clock.is_paused()
            && !core.has_queued_waits()
            && core.clock.now() - core.poll_queue.polled_at() < SPIN_BETWEEN_POLLS
    }

    /// Returns whether every event was delivered.
    fn deliver_events(&self) -> bool {
        let core = &self.core;
        self.run_phase(Phase::Poll, self.io_callbacks_per_turn, || {
            let Some(event) = core.poll_queue.pop() else { return false };
            core.deliver(event);
            core.checkpoint();
            true
        });
        core.poll_queue.is_empty()
    }

    /// Makes an idle loop's descriptor unreadable again, now that its embedder has called.
    pub(super) fn clear_embedder_notification(&self) {
        if self.core.embedder.is_attached() {
            self.core.poll_queue.poll_nonblocking(&self.core);
        }
    }

    #[inline(never)]
    fn wait_for_work(&self, wait: Wait) {
        let core = &self.core;
        let deadline = core.timers.next_deadline(core);
        if core.waits.is_advancing() && core.clock.is_paused() {
            return self.advance(deadline);
        }
        if core.has_work() {
            return core.poll_queue.poll_nonblocking(core);
        }
        self.give_back_memory(deadline);
        if wait == Wait::No || !self.is_alive() {
            core.poll_queue.poll_nonblocking(core);
        } else if self.main.get() == Main::Lingering && core.maybe_abandoned.needs_sweep(core) {
            self.sleep_until_sweep(deadline);
        } else if core.clock.is_paused() {
            self.sleep_on_virtual_time(deadline);
        } else if waiters::has_new_lock_wait() && !core.is_alive() {
            self.sleep_until_deadlock_check(deadline);
        } else {
            self.sleep_on_real_time(deadline);
        }
    }

    /// Only main holds the loop. A thread may yet wake it, so a deadlock is told and ends nothing.
    #[cold]
    fn sleep_until_deadlock_check(&self, deadline: Option<Tick>) {
        if self.sleep_towards(&self.sleeper.deadlock_check_at, DEADLOCK_DELAY, deadline) {
            let dump = self.dump();
            let cycles = dump.cycles(true);
            // A join may close a cycle later.
            if cycles.is_some() || !dump.has_lock_wait() {
                waiters::forget_lock_waits();
            }
            if let Some(cycles) = cycles
                && !self.sleeper.has_told_deadlock.replace(true)
            {
                let _ = writeln!(io::stderr(), "phaseloop: only main holds the loop.{cycles}");
            }
            self.sleep_on_real_time(deadline);
        }
    }

    /// Sleeps until a chore is due, `delay` after the first call for it. Returns false if there is
    /// other work first.
    fn sleep_towards(
        &self,
        plan: &Cell<Option<Tick>>,
        delay: Tick,
        deadline: Option<Tick>,
    ) -> bool {
        let (core, now) = (&self.core, self.core.clock.now());
        let at = plan.get().unwrap_or(now.saturating_add(delay));
        if now < at && !core.clock.is_paused() {
            plan.set(Some(at));
            let end = deadline.map_or(at, |deadline| deadline.min(at));
            self.sleep_on_real_time(Some(end));
            if !core.poll_queue.is_empty() || deadline == Some(end) {
                return false;
            }
        }
        plan.set(None);
        true
    }

    /// Abandoned waits must not keep `run` from returning. Finding them takes no turn of its own,
    /// which hooks would see, and no virtual time.
    fn sleep_until_sweep(&self, deadline: Option<Tick>) {
        let core = &self.core;
        if !self.sleep_towards(&self.sleeper.sweep_at, SWEEP_DELAY, deadline) {
            return;
        }
        self.run_phase(Phase::Poll, 1, || {
            core.maybe_abandoned.sweep(core);
            true
        });
        self.wait_for_work(Wait::Yes);
    }

    fn sleep_on_real_time(&self, deadline: Option<Tick>) {
        let (core, queue) = (&self.core, &self.core.poll_queue);
        let Some(mut deadline) = deadline else {
            while queue.is_empty() {
                queue.poll_blocking(core, None);
            }
            return;
        };
        let mut now = core.clock.now();
        if deadline > now
            && self.sleeper.timers_since_sleep.take() > 1
            && deadline - now < DENSE_GAP
            && core.timers.len() >= DENSE_COUNT
        {
            deadline = now + DENSE_SLEEP;
        }
        while now < deadline {
            queue.poll_blocking(core, Some(clock::between(now, deadline)));
            if !queue.is_empty() {
                return;
            }
            now = core.clock.now();
        }
        queue.poll_nonblocking(core);
    }

    /// Jumps to the deadline, unless real work is awaited: then time passes as it really does.
    fn sleep_on_virtual_time(&self, deadline: Option<Tick>) {
        let (core, queue) = (&self.core, &self.core.poll_queue);
        let mut idle = VirtualIdle::default();
        queue.poll_nonblocking(core);
        while queue.is_empty() && deadline.is_none_or(|deadline| core.clock.latest() < deadline) {
            match idle.step(core, deadline, RealWork::usual(core)) {
                IdleStep::Waited if queue.is_empty() => queue.poll_nonblocking(core),
                IdleStep::Stuck => queue.poll_blocking(core, None),
                _ => {}
            }
        }
    }

    /// During `time::advance` the clock waits neither for real work nor for endless busy tasks.
    fn advance(&self, deadline: Option<Tick>) {
        let (core, turns) = (&self.core, &self.sleeper.settling_turns);
        core.poll_queue.poll_nonblocking(core);
        if (!core.poll_queue.is_empty() || core.has_work()) && turns.get() < SETTLING_TURNS {
            turns.set(turns.get() + 1);
        } else if VirtualIdle::default().step(core, deadline, RealWork::Ignored) == IdleStep::Jumped
        {
            turns.set(0);
        }
    }
}
