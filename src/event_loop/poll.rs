//! The poll phase: how long the loop sleeps, on real and on virtual time.

use std::cell::Cell;
use std::time::Duration;

use super::{EventLoop, Main, Wait};
use crate::clock::{self, MICROSECOND, MILLISECOND, Tick};
use crate::runtime::observe::{Phase, Span};
use crate::runtime::remote::Message;
use crate::runtime::{PhaseQueue, ScheduleHook};
use crate::util::shim::Stopwatch;

/// Waking costs more than a timer does. So when there are this many timers, several fell due
/// in the last sleep and the next is within `DENSE_GAP`, the loop sleeps for `DENSE_SLEEP`.
const DENSE_COUNT: usize = 64;
const DENSE_GAP: Tick = 50 * MICROSECOND;
const DENSE_SLEEP: Tick = 900 * MICROSECOND;

/// tokio makes 61 polls between two looks, which take this long if each takes 250 ns.
const SPIN_BETWEEN_LOOKS: Tick = 15 * MICROSECOND;

/// The turns that `time::advance` gives busy tasks to settle before it moves on without them.
const SETTLING_TURNS: u32 = 128;

/// A roll call costs a pass over the waits and a needless poll, so it is put off for this long.
const SWEEP_DELAY: Tick = 100 * MILLISECOND;

#[derive(Default)]
pub(super) struct Sleeper {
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
        let core = &self.core;
        if self.is_stopping() {
            return;
        }
        core.readiness.begin_round();
        if core.landed.borrow().is_empty()
            && !core.schedule_hook().is_some_and(|director| self.gather_by(director))
        {
            if core.has_work() && !core.waits.is_advancing() {
                if !(core.tasks.is_only_spinning() && self.has_just_looked()) {
                    self.look_in_place();
                }
            } else {
                self.wait_for_work(wait);
            }
        }
        if core.landed.borrow().is_empty() || self.deliver_landed() {
            core.polled_at.set(self.core.looked_at.get());
        }
    }

    /// Tasks that spin go round the loop far more often than on tokio, and a system call each time
    /// would cost as much as they do. Passing over it acts as a longer allowance would.
    fn has_just_looked(&self) -> bool {
        let core = &self.core;
        core.readiness.is_watching()
            && !core.clock.is_paused()
            && !core.has_queued_waits()
            && core.clock.now() - core.looked_at.get() < SPIN_BETWEEN_LOOKS
    }

    /// Returns false if the director leaves this poll phase to the loop.
    #[cold]
    fn gather_by(&self, director: &dyn ScheduleHook) -> bool {
        let look = |timeout| match timeout {
            Some(Duration::ZERO) => self.look(),
            _ => self.block(timeout),
        };
        let has_gathered = director.poll_events(&self.core, &look);
        if has_gathered && self.core.clock.is_paused() {
            self.core.looked_at.set(self.core.clock.latest());
        }
        has_gathered
    }

    /// Returns whether all was delivered.
    fn deliver_landed(&self) -> bool {
        let core = &self.core;
        self.run_phase(Phase::Poll, self.io_callbacks_per_turn, || {
            let Some(message) = core.landed.borrow_mut().pop_front() else { return false };
            core.deliver(message);
            core.checkpoint();
            true
        });
        core.landed.borrow().is_empty()
    }

    fn has_landed(&self) -> bool {
        !self.core.landed.borrow().is_empty()
    }

    fn land(&self, message: Message) {
        self.core.landed.borrow_mut().push_back(message);
    }

    /// Lands what is ready, without waiting.
    #[inline(never)]
    fn look(&self) {
        self.look_in_place();
    }

    #[inline(always)]
    fn look_in_place(&self) {
        let core = &self.core;
        self.core.looked_at.set(core.clock.latest());
        while let Some(key) = core.queue(PhaseQueue::Poll).pop() {
            self.land(Message::Fire(key));
        }
        if core.readiness.is_watching() || core.has_embedder() {
            self.poll_descriptors(Some(Duration::ZERO));
        }
        if core.remote.has_mail() {
            core.remote.collect(|message| self.land(message));
        }
    }

    /// Takes back a ring that an idle loop's host has answered.
    pub(super) fn quiet_descriptor(&self) {
        if self.core.has_embedder() {
            self.look();
        }
    }

    #[inline(always)]
    fn poll_descriptors(&self, timeout: Option<Duration>) {
        self.core.poll_descriptors(timeout).expect("phaseloop could not wait for I/O");
    }

    #[inline(never)]
    fn wait_for_work(&self, wait: Wait) {
        let core = &self.core;
        let deadline = core.next_deadline();
        if core.waits.is_advancing() && core.clock.is_paused() {
            return self.advance(deadline);
        }
        if core.has_work() {
            return self.look();
        }
        self.give_back_memory(deadline);
        if wait == Wait::No || !self.is_alive() {
            self.look();
        } else if self.main.get() == Main::Lingering && core.needs_sweep() {
            self.sleep_until_sweep(deadline);
        } else if core.clock.is_paused() {
            self.sleep_on_virtual_time(deadline);
        } else {
            self.sleep_on_real_time(deadline);
        }
    }

    /// Abandoned waits must not keep `run` from returning. Finding them takes no turn of its own,
    /// which hooks would see, and no virtual time.
    fn sleep_until_sweep(&self, deadline: Option<Tick>) {
        let (core, planned) = (&self.core, &self.sleeper.sweep_at);
        let now = core.clock.now();
        let at = planned.get().unwrap_or(now.saturating_add(SWEEP_DELAY));
        if now < at && !core.clock.is_paused() {
            planned.set(Some(at));
            let end = deadline.map_or(at, |deadline| deadline.min(at));
            self.sleep_on_real_time(Some(end));
            if self.has_landed() || deadline == Some(end) {
                return;
            }
        }
        planned.set(None);
        self.run_phase(Phase::Poll, 1, || {
            core.sweep_abandoned();
            true
        });
        self.wait_for_work(Wait::Yes);
    }

    fn sleep_on_real_time(&self, deadline: Option<Tick>) {
        let Some(mut deadline) = deadline else {
            self.core.looked_at.set(self.core.clock.latest());
            while !self.has_landed() {
                self.block(None);
            }
            return;
        };
        let mut now = self.core.clock.now();
        if deadline > now
            && self.sleeper.timers_since_sleep.take() > 1
            && deadline - now < DENSE_GAP
            && self.core.timers.len() >= DENSE_COUNT
        {
            deadline = now + DENSE_SLEEP;
        }
        while now < deadline {
            self.core.looked_at.set(now);
            self.block(Some(clock::between(now, deadline)));
            if self.has_landed() {
                return;
            }
            now = self.core.clock.now();
        }
        self.look();
    }

    /// Jumps to the deadline, unless real work is awaited: then time passes as it really does.
    fn sleep_on_virtual_time(&self, deadline: Option<Tick>) {
        let (core, clock) = (&self.core, &self.core.clock);
        self.look();
        while !self.has_landed() && deadline.is_none_or(|deadline| clock.latest() < deadline) {
            match (core.awaits_real_work(), deadline) {
                (false, Some(deadline)) => self.jump_to(deadline),
                (true, _) => {
                    let began = Stopwatch::now();
                    self.block(deadline.map(|deadline| clock::between(clock.latest(), deadline)));
                    let woke = clock::after(clock.latest(), began.elapsed());
                    clock.jump_to(deadline.map_or(woke, |deadline| woke.min(deadline)));
                    if !self.has_landed() {
                        self.look();
                    }
                }
                (false, None) => self.block(None),
            }
        }
    }

    /// During `time::advance` the clock waits neither for real work nor for endless busy tasks.
    fn advance(&self, deadline: Option<Tick>) {
        self.look();
        let turns = &self.sleeper.settling_turns;
        if (self.has_landed() || self.core.has_work()) && turns.get() < SETTLING_TURNS {
            turns.set(turns.get() + 1);
        } else if let Some(deadline) = deadline {
            turns.set(0);
            self.jump_to(deadline);
        }
    }

    /// The jump takes no real time, so the look before it counts for the new time.
    fn jump_to(&self, deadline: Tick) {
        self.core.clock.jump_to(deadline);
        self.core.looked_at.set(self.core.clock.latest());
    }

    /// Blocks the thread for at most `timeout`, perhaps less, and lands what is then ready.
    fn block(&self, timeout: Option<Duration>) {
        let (core, land) = (&self.core, |message| self.land(message));
        core.tasks.observers.during(Span::Sleep, || {
            // Parking is cheaper, but keeps time less well. It also serves when the process
            // has no descriptor to spare for a poller.
            let wants_poller =
                timeout.is_some() || core.readiness.is_watching() || core.has_embedder();
            if wants_poller && core.remote.poller().is_ok() {
                let may_sleep = core.remote.begin_polling();
                if may_sleep || core.readiness.is_watching() || core.has_embedder() {
                    self.poll_descriptors(if may_sleep { timeout } else { Some(Duration::ZERO) });
                }
                core.remote.collect(land);
            } else {
                core.remote.park(timeout, land);
            }
        });
    }
}
