//! The ways to run a test.

use std::panic::{self, AssertUnwindSafe, Location};
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;

use super::progress::{self, Progress};
use super::trial::{NoLoop, Purpose, Test, Trial};
use super::watchdog::Rescue;
use super::{Order, Outcome, Runner, escapes, explore, runtimes};
use crate::runtime::current;
use crate::runtime::observe::Site;
use crate::util::verdict::{Judge, Verdict, judge_any};

const UNREADABLE: &str = "an exploration cannot see whether this body failed: a `Runner` can read the \
    `ExitCode` in an `Ok` only if the error type is one of std's. Return `Box<dyn Error>` as the \
    error, or use `#[phaseloop::test]`, which can read any output";

impl Runner {
    /// Runs the test until its body ends, and returns the body's output.
    ///
    /// An output of `Err`, or an `ExitCode` other than `SUCCESS`, bare or inside `Ok`, ends an
    /// exploration as a panic does. The report is then printed and that output returned. To be
    /// seen inside `Ok`, the error type must be `io::Error`, `Box<dyn Error>`, text or `()`.
    ///
    /// # Panics
    /// With a report, if the test fails in any other way. Also inside a running loop.
    ///
    /// If the time is up and a task never returns from `poll`, nothing can fail this thread: the
    /// report is printed and the process exits, once its other async tests have ended. See
    /// [`run_on_thread`](Self::run_on_thread).
    #[track_caller]
    pub fn run<F: Future<Output: 'static>>(self, body: impl FnMut() -> F) -> F::Output {
        self.check(body).conclude()
    }

    /// [`run`](Self::run) for the attributes, which know the output's type.
    #[doc(hidden)]
    #[track_caller]
    pub fn run_judged<F: Future>(
        self,
        body: impl FnMut() -> F,
        judge: Judge<F::Output>,
    ) -> F::Output {
        self.check_here(body, judge).conclude()
    }

    /// Like [`run`](Self::run), on a new thread that is left behind if it gets stuck inside
    /// `poll`. So even that is an ordinary failure. `#[phaseloop::test]` uses it for a test that
    /// sets `timeout_ms` and returns nothing.
    ///
    /// ```
    /// phaseloop::testing::Runner::new().timeout_ms(60_000).run_on_thread(phaseloop::yield_now);
    /// ```
    #[track_caller]
    pub fn run_on_thread<F: Future<Output: Send + 'static>>(
        self,
        body: impl FnMut() -> F + Send + 'static,
    ) -> F::Output {
        let site = Location::caller();
        let (sender, ending) = mpsc::channel();
        let stuck = sender.clone();
        let rescue = Rescue::new(move |report| _ = stuck.send(Ok(Outcome::refusal(report))));
        let mut builder = thread::Builder::new();
        if let Some(name) = thread::current().name() {
            builder = builder.name(name.to_owned());
        }
        let check = AssertUnwindSafe(move || self.check_from(site, Some(rescue), body, judge_any));
        builder
            .spawn(move || _ = sender.send(panic::catch_unwind(check)))
            .expect("phaseloop could not start a thread for the test");
        match ending.recv().expect("the thread sends before it ends") {
            Ok(outcome) => outcome.conclude(),
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    /// Like [`run`](Self::run), but a failure is returned. [`Outcome`] has an example.
    #[track_caller]
    pub fn check<F: Future<Output: 'static>>(self, body: impl FnMut() -> F) -> Outcome<F::Output> {
        self.check_here(body, judge_any)
    }

    #[track_caller]
    fn check_here<F: Future>(
        self,
        body: impl FnMut() -> F,
        judge: Judge<F::Output>,
    ) -> Outcome<F::Output> {
        assert!(
            current::with(|core| core.is_none()),
            "a `Runner` makes its own event loop, and one is already running on this thread: call \
             it from a plain `#[test]` function"
        );
        self.check_from(Location::caller(), None, body, judge)
    }

    fn check_from<F: Future>(
        self,
        site: Site,
        rescue: Option<Rescue>,
        body: impl FnMut() -> F,
        judge: Judge<F::Output>,
    ) -> Outcome<F::Output> {
        let test = Test { options: self, site, rescue };
        panic::catch_unwind(AssertUnwindSafe(|| test.check(body, judge))).unwrap_or_else(
            |payload| {
                let Some(NoLoop(error)) = payload.downcast_ref() else {
                    panic::resume_unwind(payload)
                };
                Outcome::refusal(format!("phaseloop could not create an event loop: {error}"))
            },
        )
    }
}

impl Test {
    fn check<F: Future>(
        mut self,
        mut body: impl FnMut() -> F,
        judge: Judge<F::Output>,
    ) -> Outcome<F::Output> {
        let name = std::any::type_name::<F>();
        let is_replay = self.options.attribute.is_some() && explore::is_asked_to_replay(name);
        if is_replay {
            // The value does not say in which order it was found, and this one allows all others.
            self.options.order = Order::Any;
        }
        let explores = self.options.runs.is_some() || self.options.replay.is_some() || is_replay;
        // What earlier tests on this thread did is not this one's.
        let _ = (escapes::take(), runtimes::take_has_built());
        let mut outcome = match explores {
            true => self.explore(name, body, judge),
            false => {
                let assess =
                    |output: &mut Option<_>| output.iter().any(|it| judge(it).is_failure());
                Outcome::of_plain_run(Trial::new(&self, Purpose::Plain).run(
                    &mut body,
                    assess,
                    |_| (),
                ))
            }
        };
        if escapes::take() {
            outcome.after_escape();
        }
        if runtimes::take_has_built() && explores {
            outcome.after_own_runtime();
        }
        if explores {
            progress::record(&self, &outcome, is_replay);
        }
        outcome
    }

    fn explore<F: Future>(
        &self,
        name: &str,
        mut body: impl FnMut() -> F,
        judge: Judge<F::Output>,
    ) -> Outcome<F::Output> {
        let (mut output, mut progress) = (None, Progress::new(self.options.runs.unwrap_or(1)));
        // Judging a sealed output consumes it, so the first is kept for the harness to judge.
        let mut kept = None;
        let mut is_unreadable = false;
        let mut assess = |output: &mut Option<_>| match output.as_ref().map(judge) {
            Some(Verdict::Failure) => true,
            Some(Verdict::Sealed(report)) if kept.is_some() => {
                output.take().is_some_and(|output| report(output) != ExitCode::SUCCESS)
            }
            Some(Verdict::Sealed(_)) => {
                kept = output.take();
                false
            }
            verdict => {
                is_unreadable |= matches!(verdict, Some(Verdict::Unreadable));
                false
            }
        };
        let outcome = explore::explore(self, name, &mut |trial, finish| {
            let (result, failures) = trial.run(&mut body, &mut assess, finish).split();
            output = result;
            progress.count_run(failures.first().is_some());
            failures
        });
        match outcome.passed() {
            true if is_unreadable => Outcome::refusal(UNREADABLE.to_owned()),
            true => outcome.with_output(output.or(kept)),
            false => outcome.with_output(output),
        }
    }
}
