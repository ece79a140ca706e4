//! One run of a test's body, on a loop of its own.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use super::failure::{Failures, Kind};
use super::monitor::{self, Monitor};
use super::runtimes::TestRun;
use super::watchdog::{ActiveInstant, Rescue};
use super::{Leaks, Runner, panic_capture, random};
use crate::diagnostics::{At, Dump};
use crate::runtime::losses::LossKind;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::task::message_of;
use crate::runtime::{Core, current};
use crate::util::is_large;
use crate::{Builder, EventLoop, Wait};

/// How long a failed run waits for its pool jobs before it leaves them behind.
const JOB_GRACE: Duration = Duration::from_millis(500);

/// What all the runs of a test share.
pub(super) struct Test {
    pub(super) options: Runner,
    pub(super) site: Site,
    pub(super) rescue: Option<Rescue>,
}

impl Test {
    pub(super) fn with_time_limit(&self, limit: Duration) -> Self {
        let mut options = self.options.clone();
        options.timeout = options.timeout.min(limit);
        Self { options, site: self.site, rescue: self.rescue.clone() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Plain,
    /// An explored run that somebody will look at, so that `PHASELOOP_TRACE` applies.
    Show,
    Search,
}

/// The payload that takes an error out to the runner, which reports it at the test's line.
pub(super) struct NoLoop(pub(super) std::io::Error);

pub(super) struct Trial<'a> {
    test: &'a Test,
    event_loop: EventLoop,
    pub(super) monitor: Rc<Monitor>,
}

pub(super) struct Ending<T> {
    pub(super) output: Option<T>,
    pub(super) failures: Failures,
    /// That of the body's panic.
    pub(super) payload: Option<Box<dyn Any + Send>>,
}

impl<T> Ending<T> {
    pub(super) fn split(self) -> (Option<T>, Failures) {
        (self.output, self.failures)
    }
}

impl<'a> Trial<'a> {
    /// Unwinds with [`NoLoop`] if there can be no loop, as when its trace cannot be written.
    #[inline]
    pub(super) fn new(test: &'a Test, purpose: Purpose) -> Self {
        let is_explored = purpose != Purpose::Plain;
        let mut builder = Builder::new().start_paused(test.options.start_paused || is_explored);
        if purpose == Purpose::Search {
            builder = builder.untraced();
        }
        let event_loop =
            builder.build().unwrap_or_else(|error| resume_unwind(Box::new(NoLoop(error))));
        event_loop.core.clock.imposed.set(is_explored.then_some(test.options.start_paused));
        #[cfg(feature = "sim")]
        if test.options.simulates {
            crate::sim::World::install(&event_loop.core, test.options.delay);
        }
        let monitor = Monitor::new(&event_loop.core, test, is_explored);
        // In an explored run the controller passes events on to the monitor.
        if !is_explored {
            event_loop.core.tasks.observers.add(monitor.clone());
        }
        Self { test, event_loop, monitor }
    }

    pub(super) fn core(&self) -> &Rc<Core> {
        &self.event_loop.core
    }

    /// `finish` is called when the body has ended, before the loop is dropped. `assess` says
    /// whether the output is a failure, and may take it to find out.
    pub(super) fn run<F: Future>(
        self,
        body: &mut impl FnMut() -> F,
        assess: impl FnOnce(&mut Option<F::Output>) -> bool,
        finish: impl FnOnce(&Core),
    ) -> Ending<F::Output> {
        let _seeded = random::seed_this_thread(self.test.options.seed);
        let (run, options) = (TestRun::default(), &self.test.options);
        let _current = run.enter();
        let (event_loop, site) = (&self.event_loop, self.test.site);
        let run_loop = || {
            if const { is_large::<F>() } {
                event_loop.run_from(site, async { boxed(body).await }, |_| false)
            } else {
                event_loop.run_from(site, async { body().await }, |_| false)
            }
        };
        #[cfg(feature = "sim")]
        let run_loop = || crate::sim::World::around(&event_loop.core, run_loop);
        let result = catch_unwind(AssertUnwindSafe(run_loop));
        finish(self.core());
        let (mut output, payload) = match result {
            Ok(output) => (Some(output), None),
            Err(payload) => (None, Some(payload).filter(|payload| !monitor::is_halt(&**payload))),
        };
        let has_failed = output.is_some().then(|| assess(&mut output));
        let mut failures = self.judge(has_failed, payload.as_deref());
        failures.append(run.failures(options));
        Ending { output, failures, payload }
    }

    /// Drops the loop. `has_failed` is about the body's output, if there is one.
    fn judge(self, has_failed: Option<bool>, payload: Option<&(dyn Any + Send)>) -> Failures {
        let mut own = self.monitor.stop();
        if let Some(payload) = payload {
            let message = message_of(payload).unwrap_or("a value that is not text");
            own.add_panic("the body", message, panic_capture::place_of(message));
        }
        if has_failed == Some(true) {
            own.add(Kind::Output, "the body returned a failure".to_owned());
        } else if has_failed.is_some() && self.test.options.leaks == Leaks::Deny {
            if let Some(simulation) = self.core().simulation() {
                self.event_loop.enter(|| simulation.shut_down());
            }
            report_leaks(self.core(), &mut own);
        }
        // A task's panic may be why the body failed, and what the dropping brings cannot be.
        let mut failures = self.monitor.take_panics();
        failures.append(own);
        let remote = self.core().remote.clone();
        if failures.first().is_some() {
            self.monitor.remember(&failures);
            drop_after_failure(self.event_loop);
            self.monitor.end_watch();
        } else {
            drop(self.event_loop);
        }
        failures.append(self.monitor.take_panics());
        for line in remote.lost(LossKind::Write) {
            failures.add(Kind::LostWrite, line);
        }
        failures
    }
}

/// A frame of its own, so that the future's copies have left the stack when it is polled.
#[inline(never)]
fn boxed<F>(body: &mut impl FnMut() -> F) -> Pin<Box<F>> {
    Box::pin(body())
}

fn report_leaks(core: &Core, failures: &mut Failures) {
    let timers = core.waits.list().into_iter();
    let timers: Vec<_> =
        timers.filter(|wait| matches!(wait.cause, Cause::Timer | Cause::Timeout)).collect();
    if core.tasks.count() == 0 && timers.is_empty() {
        return;
    }
    // The dump leaves out a timer that neither holds the loop nor has a task.
    let orphans = timers.iter().filter(|timer| core.tasks.id_at(timer.task).is_none());
    let orphans = Vec::from_iter(orphans.take(100));
    let dump = Dump::after_failure(core, None);
    let mut text = format!(
        "the test leaked: {} task(s) and {} timer(s) outlived its body. Await or abort each task, \
         and drop or cancel each timer.",
        dump.tasks(),
        timers.len()
    );
    for timer in orphans {
        text += &format!("\nNo task waits for {} ({}).", timer.cause.noun(), At(timer.site));
    }
    failures.add_with_dump(Kind::Leak, text, dump);
}

/// A loop's drop waits for its jobs, and a job that hangs may be the very failure to report.
fn drop_after_failure(event_loop: EventLoop) {
    let core = &event_loop.core;
    let has_jobs = || core.waits.list().iter().any(|wait| wait.cause == Cause::Job);
    current::enter(core, || core.tasks.close());
    let began = ActiveInstant::now();
    while has_jobs() {
        if began.elapsed() > JOB_GRACE {
            return std::mem::forget(event_loop);
        }
        std::thread::sleep(Duration::from_micros(100));
        event_loop.turn(Wait::No);
    }
}
