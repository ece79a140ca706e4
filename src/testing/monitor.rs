//! Watches a run from the loop's own thread, and halts it once it has failed.
//!
//! A run is halted by unwinding out of the loop, as a panic of the main future does.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::time::Duration;

use super::failure::{Failures, Kind};
use super::panic_capture::{self, PanicPlace};
use super::trial::Test;
use super::watchdog::{Alarm, Watched};
use crate::diagnostics::{At, Dump};
use crate::runtime::observe::{Event, HaltCheck, Observer, PanicReport, Phase, Span, TaskId};
use crate::runtime::{Core, current};
use crate::util::Defer;

/// A panic that nobody has taken is the likely cause of a stall, so there is less to wait for.
const STALL_AFTER_PANIC: Duration = Duration::from_millis(500);
/// An exploration finds its own deadlocks, and can shrink them, so the watchdog waits longer.
const HEAD_START: Duration = Duration::from_secs(2);
/// So many polls in one turn are a chain that starves the loop.
const STARVING_POLLS: u64 = 10_000;
const MOST_PANICS_SHOWN: usize = 10;

pub(super) const DEADLOCK: &str = "deadlock: every task is waiting, and no timer, job or I/O is \
    left to wake one. If a slow thread is to, give it a `time::hold()` guard.";

pub(super) const ALLOW_PANICS: &str = "Nobody took that panic from a handle, which fails a test. To \
    allow it, pass `--allow-task-panics` to `cargo phaseloop test`, or give the test \
    `allow_task_panics = true`.";

/// The payload with which a run is halted.
struct Halt;

pub(super) fn is_halt(payload: &(dyn Any + Send)) -> bool {
    payload.is::<Halt>()
}

pub(super) struct Monitor {
    watch: Watched,
    stall: Duration,
    stall_after_panic: Duration,
    timeout: Duration,
    allows_task_panics: bool,
    /// The panics that have not been taken from a `JoinHandle`, and where each was raised.
    panics: RefCell<Vec<(PanicReport, PanicPlace)>>,
    failures: RefCell<Failures>,
    polls_in_turn: Cell<u64>,
    is_stopped: Cell<bool>,
    suspects_deadlock: Cell<bool>,
}

impl Monitor {
    pub(super) fn new(core: &Core, test: &Test, is_explored: bool) -> Rc<Self> {
        let stall = test.options.stall;
        let (stall, stall_after_panic) = match is_explored {
            true => (stall.saturating_add(HEAD_START), stall.saturating_add(HEAD_START)),
            false => (stall, stall.min(STALL_AFTER_PANIC)),
        };
        let monitor = Rc::new(Self {
            watch: Watched::new(core, test, stall),
            stall,
            stall_after_panic,
            timeout: test.options.timeout,
            allows_task_panics: test.options.allows_task_panics,
            panics: RefCell::default(),
            failures: RefCell::default(),
            polls_in_turn: Cell::new(0),
            is_stopped: Cell::new(false),
            suspects_deadlock: Cell::new(false),
        });
        core.tasks.observers.set_halt_check(monitor.clone());
        monitor
    }

    /// Fails the run. No task may be running, and `next` is the one that was about to.
    pub(super) fn halt(&self, core: &Core, next: Option<TaskId>, kind: Kind, why: &str) -> ! {
        self.watch.withdraw_nudge(core);
        let dump = Dump::after_failure(core, next);
        // The loop contains a panic in a spawn from another thread, so this may be a second try.
        self.failures.take();
        self.failures.borrow_mut().add_with_dump(kind, why.to_owned(), dump);
        std::panic::resume_unwind(Box::new(Halt))
    }

    /// While the guard lives, a run that is out of time fails as a deadlock, which can be shrunk.
    pub(super) fn suspect_deadlock(self: &Rc<Self>) -> impl Sized + use<> {
        let monitor = self.clone();
        monitor.suspects_deadlock.set(true);
        Defer(move || monitor.suspects_deadlock.set(false))
    }

    /// Called when the body has ended. Returns why it was halted, if it was.
    pub(super) fn stop(&self) -> Failures {
        self.is_stopped.set(true);
        let mut failures = self.failures.take();
        if failures.first().is_none() && self.watch.alarm() == Some(Alarm::Timeout) {
            failures.add(Kind::Overdue, self.explain(Alarm::Timeout));
        }
        failures
    }

    /// Keeps `failures` for the watchdog's report, in case dropping the loop hangs.
    pub(super) fn remember(&self, failures: &Failures) {
        self.watch.remember(failures.clone());
    }

    /// For a loop that is left behind, and so never drops the monitor.
    pub(super) fn end_watch(&self) {
        self.watch.end();
    }

    pub(super) fn take_panics(&self) -> Failures {
        if self.panics.borrow().is_empty() {
            return Failures::default();
        }
        self.has_lost_panic();
        let (panics, mut failures) = (self.panics.take(), Failures::default());
        for (PanicReport { task, message, .. }, place) in panics.iter().take(MOST_PANICS_SHOWN) {
            let culprit = match task {
                // Pool jobs are numbered across the process, which would make reports differ.
                Some(task) if task.id.loop_index == 0 => {
                    format!("the work started at {}", At(task.site))
                }
                Some(task) => task.to_string(),
                None => "a destructor or waker".to_owned(),
            };
            failures.add_panic(&culprit, message, place.clone());
        }
        if panics.len() > MOST_PANICS_SHOWN {
            failures
                .add(Kind::Panic, format!("and {} more panics", panics.len() - MOST_PANICS_SHOWN));
        }
        if !panics.is_empty() {
            failures.add(Kind::Panic, ALLOW_PANICS.to_owned());
        }
        failures
    }

    /// Forgets the panics that were taken. Returns whether there is one that never can be.
    fn has_lost_panic(&self) -> bool {
        let mut is_lost = false;
        self.panics.borrow_mut().retain(|(panic, _)| {
            let is_out_of_reach = Arc::strong_count(&panic.taken) == 1;
            fence(Ordering::Acquire);
            let is_taken = panic.taken.load(Ordering::Relaxed);
            is_lost |= is_out_of_reach && !is_taken;
            !is_taken
        });
        is_lost
    }

    fn explain(&self, alarm: Alarm) -> String {
        if alarm == Alarm::Stall {
            return format!(
                "the test stalled: for {:?} only its body held the loop, and nothing woke it. If \
                 it waits that long for a thread, give the thread a `keep_alive()` or raise \
                 `stall_ms`.",
                self.watch.stall()
            );
        }
        let mut text = format!("the test timed out after {:?} (`timeout_ms`).", self.timeout);
        if self.polls_in_turn.get() > STARVING_POLLS {
            text += &format!(
                " It ran {} tasks without finishing a turn: a chain of next ticks or microtasks \
                 starves the loop.",
                self.polls_in_turn.get()
            );
        } else if let Some(task) = self.watch.culprit() {
            text += &format!(" The loop was then inside a poll of {task}.");
        }
        text
    }

    #[cold]
    fn halt_if_failed(&self, core: &Core, next: Option<TaskId>) {
        if self.is_stopped.get() {
            return;
        }
        if self.has_lost_panic() {
            std::panic::resume_unwind(Box::new(Halt));
        }
        if let Some(alarm) = self.watch.alarm() {
            if self.suspects_deadlock.get() {
                self.halt(core, next, Kind::Deadlock, DEADLOCK);
            }
            self.halt(core, next, Kind::Overdue, &self.explain(alarm));
        }
        let has_panics = !self.panics.borrow().is_empty();
        self.watch.set_stall(if has_panics { self.stall_after_panic } else { self.stall });
    }

    #[cold]
    fn note_panic(&self, panic: &PanicReport) {
        if self.allows_task_panics {
            return;
        }
        if self.is_stopped.get() || self.failures.borrow().first().is_none() {
            self.panics.borrow_mut().push((panic.clone(), panic_capture::place_of(&panic.message)));
        }
    }

    #[inline(never)]
    fn note_holders(&self) {
        self.watch.set_unheld(current::with(|core| core.is_some_and(|core| !core.is_alive())));
    }
}

impl HaltCheck for Monitor {
    #[inline]
    fn consider_halt(&self, next: Option<TaskId>) {
        if self.watch.alarm().is_some() || !self.panics.borrow().is_empty() {
            current::with(|core| core.map(|core| self.halt_if_failed(core, next)));
        }
    }
}

impl Observer for Monitor {
    fn wants_details(&self) -> bool {
        false
    }

    #[inline(always)]
    fn observe(&self, event: Event<'_>) {
        self.watch.task().observe(event);
        match event {
            Event::Enter(Span::Poll(_)) => self.polls_in_turn.set(self.polls_in_turn.get() + 1),
            Event::Enter(Span::Turn | Span::Sleep) => {
                self.polls_in_turn.set(0);
                self.note_holders();
            }
            // Something has come from outside or the loop has returned, so the test is not stalled.
            Event::Enter(Span::Phase(Phase::Poll)) | Event::Exit(Span::Call) => {
                self.watch.set_unheld(false)
            }
            Event::Panic(panic) => self.note_panic(panic),
            _ => {}
        }
    }
}
