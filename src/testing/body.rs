//! A test's body: on which thread each run is made, and what is kept of its outputs.

use std::process::ExitCode;

use super::carrier::Carrier;
use super::explore::{self, Body, RunBody};
use super::failure::Failures;
use super::progress::Progress;
use super::trial::{Ending, Purpose, Test, Trial};
use super::{Outcome, escapes, hermetic, outcome, runtimes};
use crate::runtime::Core;
use crate::util::mix;
use crate::util::verdict::{Judge, Verdict};

const UNREADABLE: &str = "an exploration cannot see whether this body failed: a `Runner` can read the \
    `ExitCode` in an `Ok` only if the error type is one of std's. Return `Box<dyn Error>` as the \
    error, or use `#[phaseloop::test]`, which can read any output";

pub(super) struct TestBody<B, T, K> {
    body: B,
    judge: Judge<T>,
    carrier: Carrier<T, K>,
    /// Those of the last run that passed and of the last that failed. A failure may be dismissed.
    passed_output: Option<K>,
    failed_output: Option<K>,
    /// Judging a sealed output consumes it, so the first is kept for the harness to judge.
    sealed_output: Option<K>,
    is_unreadable: bool,
    progress: Option<Progress>,
    has_escaped: bool,
    has_built_runtime: bool,
}

impl<B: FnMut() -> F, F: Future, K> TestBody<B, F::Output, K> {
    pub(super) fn new(body: B, judge: Judge<F::Output>, carrier: Carrier<F::Output, K>) -> Self {
        Self {
            body,
            judge,
            carrier,
            passed_output: None,
            failed_output: None,
            sealed_output: None,
            is_unreadable: false,
            progress: None,
            has_escaped: false,
            has_built_runtime: false,
        }
    }

    /// Makes each explored run on this thread.
    pub(super) fn here(&mut self) -> Body<'_> {
        Body::Here(self)
    }

    /// Makes each explored run on a new thread, if that makes it hermetic.
    pub(super) fn apart(&mut self) -> Body<'_>
    where
        Self: Send,
    {
        if hermetic::IS_ON { Body::Apart(self) } else { Body::Here(self) }
    }

    /// `place` is as for [`Self::explore`], and matters only to a simulation.
    pub(super) fn run_once(
        mut self,
        test: &Test,
        place: fn(&mut Self) -> Body<'_>,
    ) -> Outcome<F::Output> {
        if hermetic::IS_ON && test.options.is_simulated() {
            let failures = place(&mut self).call(|body| {
                let trial = Trial::new(test, Purpose::Plain);
                let hermetic = hermetic::Run::new(trial.core(), mix(test.options.seed, 0), true);
                hermetic.enter(|| body.run(trial, &|_| ()))
            });
            return self.add_output(Outcome::of_plain_run(Ending {
                output: None,
                failures,
                payload: None,
            }));
        }
        let assess = |output: &mut Option<_>| output.iter().any(|it| (self.judge)(it).is_failure());
        let ending = Trial::new(test, Purpose::Plain).run(&mut self.body, assess, |_| ());
        let mut outcome = Outcome::of_plain_run(ending);
        if escapes::take() {
            outcome.after_escape();
        }
        outcome
    }

    /// `place` is [`Self::here`] or [`Self::apart`].
    pub(super) fn explore(
        mut self,
        test: &Test,
        place: fn(&mut Self) -> Body<'_>,
    ) -> Outcome<F::Output> {
        self.progress = Some(Progress::new(test.options.runs.unwrap_or(1)));
        let outcome = explore::explore(test, std::any::type_name::<F>(), place(&mut self));
        self.add_output(outcome)
    }

    /// Gives an outcome the output that was kept, and what the runs have shown besides.
    fn add_output(self, mut outcome: Outcome<()>) -> Outcome<F::Output> {
        let packed = match outcome.passed() {
            true if self.is_unreadable => return Outcome::refusal(UNREADABLE.to_owned()),
            true => self.passed_output.or(self.sealed_output),
            false => self.failed_output,
        };
        let output = packed.map(self.carrier.unpack).transpose().unwrap_or_else(|error| {
            outcome.add_advice(&error);
            outcome.verdict = outcome::Verdict::Failed;
            None
        });
        if self.has_escaped {
            outcome.after_escape();
        }
        if self.has_built_runtime {
            outcome.after_own_runtime();
        }
        outcome.with_output(output)
    }
}

impl<B: FnMut() -> F, F: Future, K> RunBody for TestBody<B, F::Output, K> {
    fn run(&mut self, trial: Trial<'_>, finish: &dyn Fn(&Core)) -> Failures {
        let assess = |output: &mut Option<_>| match output.as_ref().map(self.judge) {
            Some(Verdict::Failure) => true,
            Some(Verdict::Sealed(report)) if self.sealed_output.is_some() => {
                output.take().is_some_and(|output| report(output) != ExitCode::SUCCESS)
            }
            Some(Verdict::Sealed(_)) => {
                self.sealed_output = output.take().map(self.carrier.pack);
                false
            }
            verdict => {
                self.is_unreadable |= matches!(verdict, Some(Verdict::Unreadable));
                false
            }
        };
        let (output, failures) = trial.run(&mut self.body, assess, finish).split();
        let has_failed = failures.first().is_some();
        let kept = if has_failed { &mut self.failed_output } else { &mut self.passed_output };
        *kept = output.map(self.carrier.pack);
        self.progress.iter_mut().for_each(|progress| progress.count_run(has_failed));
        self.has_escaped |= escapes::take();
        self.has_built_runtime |= runtimes::take_has_built();
        failures
    }
}
