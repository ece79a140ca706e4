//! The order of the phases.

use super::{EventLoop, Main, Wait};
use crate::runtime::PhaseQueue;
use crate::runtime::observe::{Phase, Span};
use crate::runtime::task::{Queue, TaskKey};

/// As in libuv, so that failures which cause failures cannot hold up the check phase.
const PENDING_ROUNDS: usize = 8;

impl EventLoop {
    #[inline(always)]
    fn run_turn(&self, wait: Wait) {
        self.notice_subscriber();
        self.core.tasks.observers.during(
            Span::Turn,
            #[inline(always)]
            || {
                self.run_queue(Phase::Pending, PhaseQueue::Pending);
                self.run_queue(Phase::Idle, PhaseQueue::Idle);
                self.run_queue(Phase::Prepare, PhaseQueue::Prepare);
                self.poll_phase(wait);
                self.pending_again();
                self.check_phase();
                self.run_queue(Phase::Close, PhaseQueue::Close);
                self.timers_phase();
            },
        );
    }

    /// Runs turns for as long as the loop should go on, or only one if it is turned by hand.
    ///
    /// A busy loop's poll for I/O is inlined into this frame and never returns from it. Where
    /// the kernel guards against speculation, the first return after a system call takes 80 ns.
    #[inline(never)]
    fn run_turns(&self, wait: Wait) {
        loop {
            self.run_turn(wait);
            let main = self.main.get();
            if !(main == Main::Running || main == Main::Lingering && self.core.is_alive()) {
                return;
            }
        }
    }

    /// The main future starts as a script does: as a callback before the first turn.
    pub(super) fn run_main(&self, main: TaskKey) {
        self.main.set(Main::Running);
        self.core.tasks.run_now(main);
        self.notice_subscriber();
        self.core.checkpoint();
        if !self.should_go_on() {
            return;
        }
        self.started.set(true);
        self.timers_phase();
        self.run_turns(Wait::Yes);
    }

    pub(super) fn turn_by_hand(&self, mut wait: Wait) -> bool {
        self.core.embedder.forget_promise(&self.core);
        // Tasks may have been woken since the last turn. The caller may be waiting for just them.
        if self.core.tasks.needs_checkpoint() {
            wait = Wait::No;
        }
        self.core.checkpoint();
        if !self.is_alive() {
            self.clear_embedder_notification();
            return self.is_alive();
        }
        if !self.started.replace(true) && self.timers_phase() > 0 {
            wait = Wait::No;
        }
        self.run_turns(wait);
        self.is_alive()
    }

    #[inline(always)]
    fn should_go_on(&self) -> bool {
        !self.is_stopping() && self.is_alive()
    }

    #[inline(always)]
    pub(super) fn is_stopping(&self) -> bool {
        self.main.get() == Main::Stopping
    }

    /// Calls `callback` `count` times in `phase`, or fewer if the loop stops or it returns false.
    /// Returns how many calls were left out.
    #[inline(always)]
    pub(super) fn run_phase(
        &self,
        phase: Phase,
        count: usize,
        mut callback: impl FnMut() -> bool,
    ) -> usize {
        self.core.phase.set(Some(phase));
        self.core.tasks.observers.during(Span::Phase(phase), || {
            let mut left = count;
            while left > 0 && !self.is_stopping() && callback() {
                left -= 1;
            }
            // What a batch has put off.
            if self.core.settings.batches {
                self.core.checkpoint();
            }
            left
        })
    }

    #[inline(always)]
    fn run_queue(&self, phase: Phase, queue: PhaseQueue) {
        let count = self.core.queue(queue).len();
        if count > 0 {
            self.run_queued(count, phase, queue);
        }
    }

    fn run_queued(&self, count: usize, phase: Phase, queue: PhaseQueue) {
        let waits = self.core.queue(queue);
        let newest_first = |count| {
            if phase == Phase::Close {
                waits.reverse_front(count);
            }
        };
        newest_first(count);
        let left = self.run_phase(phase, count, || {
            if waits.pop().is_some_and(|key| self.core.fire(key)) {
                self.core.checkpoint();
            }
            true
        });
        newest_first(left);
    }

    #[inline(always)]
    fn pending_again(&self) {
        for _ in 0..PENDING_ROUNDS {
            match self.core.queue(PhaseQueue::Pending).len() {
                0 => return,
                count => self.run_queued(count, Phase::Pending, PhaseQueue::Pending),
            }
        }
    }

    #[inline(always)]
    fn check_phase(&self) {
        let core = &self.core;
        let (immediates, hooks) =
            (core.tasks.len(Queue::Immediate), core.queue(PhaseQueue::Check).len());
        if immediates > 0 {
            let mut allowed = self.immediates_per_turn;
            self.run_phase(Phase::Check, immediates, || {
                if core.run_next(Queue::Immediate) == Some(true) {
                    allowed -= 1;
                    if !core.settings.batches {
                        core.checkpoint();
                    }
                }
                allowed > 0
            });
        }
        if hooks > 0 {
            self.run_queued(hooks, Phase::Check, PhaseQueue::Check);
        }
    }

    /// Returns how many timers were due.
    #[inline(always)]
    fn timers_phase(&self) -> usize {
        if self.core.timers.len() == 0 || self.is_stopping() {
            return 0;
        }
        if let Some(hook) = self.core.schedule_hook() {
            hook.before_timers(&self.core);
        }
        let count = self.core.timers.take_due(&self.core);
        if count > 0 {
            self.run_timers(count);
        }
        count
    }

    fn run_timers(&self, count: usize) {
        let core = &self.core;
        self.sleeper.note_timers(count);
        self.run_phase(Phase::Timers, count, || {
            let Some(key) = core.timers.next_due(core) else { return false };
            let batch_goes_on = core.settings.batches && core.timers.is_next_as_long_as(key);
            core.fire(key);
            if !batch_goes_on {
                core.checkpoint();
            }
            true
        });
    }
}
