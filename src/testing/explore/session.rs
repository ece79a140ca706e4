//! Runs a test's body under one schedule after another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::control::{ClockMode, Controller, RunHistory};
use super::schedule::{Departure, Tag};
use super::steps::Steps;
use super::strategy::Strategy;
use super::tree::Branch;
use crate::runtime::Core;
use crate::testing::failure::Failures;
use crate::testing::notes::{self, Notes};
use crate::testing::random::mix;
use crate::testing::trial::{Purpose, Test, Trial};
use crate::testing::watchdog::ActiveInstant;
use crate::testing::{hermetic, panic_capture};

pub(in crate::testing) trait RunBody {
    /// Runs the body in `trial`, and calls `finish` before the loop is dropped.
    fn run(&mut self, trial: Trial<'_>, finish: &dyn Fn(&Core)) -> Failures;
}

pub(in crate::testing) enum Body<'a> {
    Here(&'a mut dyn RunBody),
    /// Each run has a new thread. So plans, runs and the history must be `Send`.
    Apart(&'a mut (dyn RunBody + Send)),
}

impl Body<'_> {
    /// Makes one run, on the thread where it belongs.
    pub(in crate::testing) fn call<R: Send>(
        &mut self,
        run: impl FnOnce(&mut dyn RunBody) -> R + Send,
    ) -> R {
        match self {
            Self::Here(body) => run(*body),
            Self::Apart(body) => hermetic::on_new_thread(|| run(*body)),
        }
    }
}

/// What to do in a run.
pub(super) struct Plan {
    pub(super) strategy: Strategy,
    /// How many [`Branch`]es to note at most.
    pub(super) branches: usize,
    pub(super) with_extras: bool,
    /// Whether a report will show the run, with its timeline.
    pub(super) is_reported: bool,
    pub(super) records_steps: bool,
    /// On real time, if it is to be less than the test's own.
    pub(super) time_limit: Option<Duration>,
    /// The point of a preemption after which the task goes on at once, so that nothing overtakes it.
    pub(super) resumes_at: Option<Tag>,
}

impl Plan {
    pub(super) fn new(strategy: Strategy) -> Self {
        Self {
            strategy,
            branches: 0,
            with_extras: false,
            is_reported: false,
            records_steps: false,
            time_limit: None,
            resumes_at: None,
        }
    }

    pub(super) fn script(departures: &[Departure]) -> Self {
        Self::new(Strategy::script(departures))
    }
}

/// A departure in words. Few runs are reported, so the words are made only when needed.
pub(super) type Words = Vec<Box<dyn Fn() -> String + Send>>;

/// What happened in a run.
#[derive(Default)]
pub(super) struct Run {
    pub(super) failures: Failures,
    pub(super) departures: Vec<Departure>,
    pub(super) words: Vec<Words>,
    /// A hash of the order of polls up to the last departure.
    pub(super) fit: u32,
    pub(super) branches: Vec<Branch>,
    /// The points at which a `Hold` would stand for a step's being passed over, and how often it was.
    pub(super) passed_over: Vec<(u32, Tag)>,
    /// Whether the run depended on something that `branches` cannot list, such as a thread.
    pub(super) has_unlisted_choices: bool,
    /// The polls whose budget was cut, and perhaps noticed, though the task was not preempted.
    pub(super) doubtful_limits: u32,
    /// Whether the body went on from a yield ahead of a task that would usually have run by then.
    pub(super) has_early_yield: bool,
    pub(super) polls: u64,
    /// How often the run waited for something that takes real time.
    pub(super) real_waits: u64,
    /// Whether the clock was about to jump while a task listened for a signal, and how many came.
    pub(super) has_awaited_signal: bool,
    pub(super) signals: u32,
    pub(super) steps: Option<Steps>,
    pub(super) timeline: String,
}

impl Run {
    /// Makes a run that has really waited dearer to shrink, as so many short waits would.
    #[inline]
    pub(super) fn note_real_time(&mut self, time: Duration) {
        self.real_waits += time.as_secs() * 100 + u64::from(time.subsec_millis() / 10);
    }
}

pub(super) struct Session<'a> {
    pub(super) test: &'a Test,
    pub(super) history: Box<RunHistory>,
    pub(super) notes: Arc<Notes>,
    /// For a run whose plan somebody else makes.
    pub(super) records_next_run: bool,
    body: Body<'a>,
    /// Mixed into the seed of a hermetic run. Tests that were not written for exploration run
    /// side by side, and count on their random names for files and the like to differ.
    salt: u64,
}

impl<'a> Session<'a> {
    pub(super) fn new(test: &'a Test, body: Body<'a>, identity: u32) -> Self {
        let salt = if test.options.is_imposed() { identity.into() } else { 0 };
        Self {
            test,
            history: Box::new(RunHistory::new(test.options.seed)),
            notes: Arc::default(),
            records_next_run: false,
            body,
            salt,
        }
    }

    pub(super) fn run(&mut self, plan: Plan) -> Run {
        let Plan { is_reported, records_steps, time_limit, resumes_at, .. } = plan;
        let mut run = self.run_once(plan);
        // A failure counts only if the departures that were recorded bring it about.
        while run.doubtful_limits > 0 && run.failures.first().is_some() {
            let script = Plan::script(&run.departures);
            run = self.run_once(Plan {
                is_reported,
                records_steps,
                time_limit,
                resumes_at,
                ..script
            });
            run.has_unlisted_choices = true;
        }
        run
    }

    pub(super) fn has_new_threads(&self) -> bool {
        matches!(self.body, Body::Apart(_))
    }

    fn run_once(&mut self, mut plan: Plan) -> Run {
        plan.records_steps |= std::mem::take(&mut self.records_next_run);
        self.notes.panics.clear();
        let Self { test, history, salt, notes, .. } = self;
        let mut run = self.body.call(|body| {
            let _notes = notes::set(Some(notes.clone()));
            run_here(test, history, *salt, plan, body)
        });
        run.has_unlisted_choices |= self.notes.has_unsteered_draw.load(Relaxed);
        run
    }
}

fn run_here(
    test: &Test,
    history: &mut Box<RunHistory>,
    salt: u64,
    plan: Plan,
    body: &mut dyn RunBody,
) -> Run {
    // A replay prints its panic as usual, for the sake of a backtrace.
    let _quiet = panic_capture::set(!history.is_replay);
    let is_shown = plan.is_reported || history.usual_polls.is_none();
    let hurried = plan.time_limit.map(|limit| test.with_time_limit(limit));
    let test = hurried.as_ref().unwrap_or(test);
    let trial = Trial::new(test, if is_shown { Purpose::Show } else { Purpose::Search });
    let (clock, is_virtual) = (&trial.core().clock, history.clock_mode != ClockMode::Real);
    if !is_virtual && clock.imposed.take() == Some(false) {
        clock.resume();
    }
    let began = (!is_virtual).then(ActiveInstant::now);
    let hermetic = hermetic::Run::new(trial.core(), mix(history.seed, salt), is_virtual);
    let controller = Controller::attach(&trial, test, plan, std::mem::take(history));
    let failures = hermetic.enter(|| body.run(trial, &|core| controller.finish(core)));
    let mut run = controller.take_results(history);
    history.has_drawn |= hermetic.has_drawn();
    run.note_real_time(began.map_or(hermetic.time_blocked(), ActiveInstant::elapsed));
    run.failures = failures;
    run
}
