//! Runs a test's body under one schedule after another.

use super::control::{Controller, RunHistory};
use super::schedule::{Departure, Tag};
use super::strategy::Strategy;
use super::tree::Branch;
use crate::diagnostics::Excerpt;
use crate::runtime::Core;
use crate::testing::failure::Failures;
use crate::testing::random::mix;
use crate::testing::trial::{Purpose, Test, Trial};
use crate::testing::{hermetic, panic_capture};

/// The lines of a timeline that a report shows from its start and from its end.
const TIMELINE_LINES: (usize, usize) = (40, 60);

pub(in crate::testing) trait RunBody {
    /// Runs the body in `trial`, and calls `finish` before the loop is dropped.
    fn run(&mut self, trial: Trial<'_>, finish: &dyn Fn(&Core)) -> Failures;
}

pub(in crate::testing) enum Body<'a> {
    Here(&'a mut dyn RunBody),
    /// Each run has a new thread. So plans, runs and the history must be `Send`.
    Apart(&'a mut (dyn RunBody + Send)),
}

/// What to do in a run.
pub(super) struct Plan {
    pub(super) strategy: Strategy,
    /// How many [`Branch`]es to note at most.
    pub(super) branches: usize,
    pub(super) with_extras: bool,
    pub(super) with_timeline: bool,
}

impl Plan {
    pub(super) fn new(strategy: Strategy) -> Self {
        Self { strategy, branches: 0, with_extras: false, with_timeline: false }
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
    /// Whether it depended on something that `branches` cannot list, such as a thread.
    pub(super) has_unlisted_choices: bool,
    pub(super) polls: u64,
    /// How often it waited for something that takes real time.
    pub(super) real_waits: u64,
    pub(super) timeline: String,
}

pub(super) struct Session<'a> {
    pub(super) test: &'a Test,
    pub(super) history: Box<RunHistory>,
    body: Body<'a>,
    /// Mixed into the seed of a hermetic run. Tests that were not written for exploration run
    /// side by side, and count on their random names for files and the like to differ.
    salt: u64,
}

impl<'a> Session<'a> {
    pub(super) fn new(test: &'a Test, body: Body<'a>, identity: u32) -> Self {
        let salt = if test.options.is_imposed() { identity.into() } else { 0 };
        Self { test, history: Box::new(RunHistory::new(test.options.seed)), body, salt }
    }

    pub(super) fn run(&mut self, plan: Plan) -> Run {
        let Self { test, history, salt, .. } = self;
        let run = |body: &mut dyn RunBody| run_here(test, history, *salt, plan, body);
        match &mut self.body {
            Body::Here(body) => run(*body),
            Body::Apart(body) => hermetic::on_new_thread(|| run(*body)),
        }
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
    let is_shown = plan.with_timeline || history.usual_polls.is_none();
    let trial = Trial::new(test, if is_shown { Purpose::Show } else { Purpose::Search });
    let (first, last) = TIMELINE_LINES;
    let timeline = plan.with_timeline.then(|| Excerpt::attach(trial.core(), first, last));
    let shown = std::cell::OnceCell::new();
    let hermetic = hermetic::Run::new(trial.core(), mix(history.seed, salt));
    let director = Controller::attach(&trial, test, plan, std::mem::take(history));
    let finish = |core: &Core| {
        director.finish(core);
        shown.get_or_init(|| timeline.as_ref().map(|lines| lines.borrow().to_string()));
    };
    let failures = hermetic.enter(|| body.run(trial, &finish));
    let mut run = director.take_results(history);
    history.has_drawn |= hermetic.has_drawn();
    (run.failures, run.timeline) = (failures, shown.into_inner().flatten().unwrap_or_default());
    run
}
