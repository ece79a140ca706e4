//! The ways to run a test.

use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::mpsc;
use std::thread;

use super::body::TestBody;
use super::carrier::Carrier;
use super::explore::Body;
use super::trial::{NoLoop, Test};
use super::watchdog::Rescue;
use super::{Order, Outcome, Runner, escapes, explore, progress, runtimes};
use crate::runtime::current;
use crate::util::verdict::{Judge, judge_any};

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

    /// [`run`](Self::run) for the attributes, which know the output's type, and whose bodies
    /// capture nothing.
    #[doc(hidden)]
    #[track_caller]
    pub fn run_attribute<F: Future, K: Send>(
        self,
        carrier: Option<Carrier<F::Output, K>>,
        judge: Judge<F::Output>,
        body: impl FnMut() -> F + Send,
    ) -> F::Output {
        refuse_nesting();
        let test = Test { options: self, site: Location::caller(), rescue: None };
        let outcome = match carrier {
            Some(carrier) => test.check(TestBody::new(body, judge, carrier), TestBody::apart),
            None => test.check(TestBody::new(body, judge, Carrier::AS_IT_IS), TestBody::here),
        };
        outcome.conclude()
    }

    /// Like [`run`](Self::run), on a new thread that is left behind if it gets stuck inside
    /// `poll`. So even that is an ordinary failure. `#[phaseloop::test]` uses it for a test that
    /// sets `timeout_ms` and returns nothing. With the feature `hermetic`, each explored run then
    /// has a thread of its own too, without which its randomness cannot follow the seed.
    ///
    /// ```
    /// let caller = std::thread::current().id();
    /// phaseloop::testing::Runner::new().timeout_ms(60_000).run_on_thread(move || async move {
    ///     assert_ne!(std::thread::current().id(), caller);
    /// });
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
        let test = Test { options: self, site, rescue: Some(rescue) };
        let check = AssertUnwindSafe(move || {
            test.check(TestBody::new(body, judge_any, Carrier::AS_IT_IS), TestBody::apart)
        });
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
        refuse_nesting();
        let test = Test { options: self, site: Location::caller(), rescue: None };
        test.check(TestBody::new(body, judge_any, Carrier::AS_IT_IS), TestBody::here)
    }
}

#[track_caller]
fn refuse_nesting() {
    assert!(
        current::with(|core| core.is_none()),
        "a `Runner` makes its own event loop, and one is already running on this thread: call it \
         from a plain `#[test]` function"
    );
}

impl Test {
    /// `place` says on which thread explored runs are made.
    fn check<B: FnMut() -> F, F: Future, K>(
        mut self,
        body: TestBody<B, F::Output, K>,
        place: fn(&mut TestBody<B, F::Output, K>) -> Body<'_>,
    ) -> Outcome<F::Output> {
        let name = std::any::type_name::<F>();
        let is_replay = self.options.attribute.is_some() && explore::is_asked_to_replay(name);
        if is_replay {
            // The value does not say in which order it was found, and this one allows all others.
            self.options.order = Order::Any;
        }
        // What earlier tests on this thread did is not this one's.
        let _ = (escapes::take(), runtimes::take_has_built());
        let check = || {
            if self.options.runs.is_none() && self.options.replay.is_none() && !is_replay {
                return body.run_once(&self, place);
            }
            let outcome = body.explore(&self, place);
            progress::record(&self, &outcome, is_replay);
            outcome
        };
        panic::catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|payload| {
            let Some(NoLoop(error)) = payload.downcast_ref() else { panic::resume_unwind(payload) };
            Outcome::refusal(format!("phaseloop could not create an event loop: {error}"))
        })
    }
}
