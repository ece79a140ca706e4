//! What a loop did in one run, step by step, so that two runs can be compared.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use crate::clock::{self, Tick};
use crate::diagnostics::At;
use crate::runtime::observe::{Cause, Event, Observer, Site, Span};
use crate::runtime::{Core, current};

/// Two runs are compared only so far, which bounds their memory.
const MOST_STEPS: usize = 500_000;
/// Among more waits than this, the one that a task sleeps on is not looked for.
const MOST_WAITS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Act {
    Spawn(u64, Site),
    Poll(u64, Site),
    Fire(Cause, Site),
    /// A pool job does its work, or is delivered.
    Job(Site),
    Panic,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Step {
    act: Act,
    /// From the start of the run.
    time: Tick,
    /// A task can find a timer due before the loop has fired it.
    is_timer_due: bool,
}

#[derive(Default)]
pub(super) struct Steps {
    list: Vec<Step>,
    /// Whether anything has happened but that the main task slept on one timer and was woken by it.
    has_rivals: bool,
}

impl Steps {
    /// Whether the run had no order to change. Its other timers, which were polled by hand or not
    /// at all, woke no task, and so were only a way of reading the clock.
    pub(super) fn only_sleeps(&self) -> bool {
        !self.has_rivals && self.list.len() < MOST_STEPS
    }

    /// The first step at which the runs differ, from 1, and what each did there.
    pub(super) fn first_difference(&self, other: &Self) -> Option<(usize, Step, Step)> {
        let pairs = (1..).zip(self.list.iter().zip(&other.list));
        pairs.map(|(at, (one, other))| (at, *one, *other)).find(|(_, one, other)| one != other)
    }

    /// Whether this run, which lost time, has everything happen in the order of the `prompt` one,
    /// until its code goes another way by itself: that can only be for a reading of the clock.
    /// If a task was `held` back, running another is the schedule's doing and not the code's.
    pub(super) fn keeps_the_order_of(&self, prompt: &Self, has_held: bool) -> bool {
        let mut time = 0;
        for (late, prompt) in self.list.iter().zip(&prompt.list) {
            // A loop that slept had nothing to run, so an extra poll there overtakes nothing.
            let has_slept = std::mem::replace(&mut time, prompt.time) < prompt.time;
            match (late.act, prompt.act) {
                _ if late.is_timer_due && !prompt.is_timer_due && late.act == prompt.act => {
                    return false;
                }
                (late, prompt) if late == prompt => {}
                (Act::Fire(..) | Act::Job(_), _) => return false,
                (Act::Poll(..), Act::Fire(..) | Act::Job(_)) if !has_slept => return false,
                (Act::Poll(..), _) => return !has_held,
                (Act::Spawn(..) | Act::Panic | Act::End, _) => return true,
            }
        }
        self.list.len() < MOST_STEPS
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.act {
            Act::Spawn(task, site) => write!(f, "spawned task {task} ({})", At(site)),
            Act::Poll(task, site) => write!(f, "ran task {task} ({})", At(site)),
            Act::Fire(cause, site) => write!(f, "found {} ({}) ready", cause.noun(), At(site)),
            Act::Job(site) => write!(f, "got on with the pool job at {}", At(site)),
            Act::Panic => f.write_str("caught a panic"),
            Act::End => f.write_str("ended"),
        }?;
        write!(f, " at {:?}", clock::between(0, self.time))
    }
}

pub(super) struct Recorder {
    origin: Tick,
    steps: RefCell<Steps>,
    has_ended: Cell<bool>,
    /// The firing of the only timer that the main task awaits.
    alarm: Cell<Option<Act>>,
}

impl Recorder {
    pub(super) fn attach(core: &Core) -> Rc<Self> {
        let (steps, has_ended, alarm) = Default::default();
        let recorder = Rc::new(Self { origin: core.clock.latest(), steps, has_ended, alarm });
        core.tasks.observers.add(recorder.clone());
        recorder
    }

    pub(super) fn note(&self, act: Act) {
        let Steps { list: steps, has_rivals } = &mut *self.steps.borrow_mut();
        if self.has_ended.get() || steps.len() == MOST_STEPS {
            return;
        }
        self.has_ended.set(act == Act::End);
        *has_rivals |= match (act, steps.last().map(|step| step.act)) {
            (Act::Spawn(task, _), _) => task != 0,
            (Act::Poll(..), None | Some(Act::Spawn(..))) => false,
            (Act::Poll(..), last) => last != self.alarm.get(),
            (Act::Fire(cause, _), _) => !cause.is_timer(),
            (Act::Job(_), _) => true,
            (Act::Panic | Act::End, _) => false,
        };
        let last = steps.last().map_or(0, |step| step.time);
        steps.push(current::with(|core| Step {
            act,
            time: core.map_or(last, |core| core.clock.latest() - self.origin),
            is_timer_due: matches!(act, Act::Poll(..))
                && core.is_some_and(|core| core.timers.has_due(core.clock.latest())),
        }));
    }

    fn note_end_of_poll(&self) {
        if self.steps.borrow().only_sleeps() {
            let wait = current::with(|core| core?.waits.sole_awaited(MOST_WAITS));
            self.alarm.set(wait.map(|wait| Act::Fire(wait.cause, wait.site)));
        }
    }

    pub(super) fn take(&self) -> Steps {
        self.steps.take()
    }
}

impl Observer for Recorder {
    fn observe(&self, event: Event<'_>) {
        let act = match event {
            Event::Spawn(task) => Act::Spawn(task.id.serial, task.site),
            Event::Enter(Span::Poll(task)) => Act::Poll(task.id.serial, task.site),
            Event::Fire(cause, site) => Act::Fire(cause, site),
            Event::Panic(_) => Act::Panic,
            Event::Exit(Span::Poll(_)) => return self.note_end_of_poll(),
            Event::Exit(Span::Call) => Act::End,
            _ => return,
        };
        self.note(act);
    }
}
