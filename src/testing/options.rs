//! What a test can ask for.

use std::time::Duration;

use super::TestAttribute;

/// Whether tasks and timers may outlive a test's body.
///
/// ```
/// use phaseloop::testing::{Leaks, Runner};
///
/// let leaky = || async { drop(phaseloop::spawn(std::future::pending::<()>())) };
/// assert!(Runner::new().check(leaky).passed());
/// assert!(!Runner::new().leaks(Leaks::Deny).check(leaky).passed());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Leaks {
    /// They are dropped.
    #[default]
    Allow,
    /// They fail the test, which lists them.
    Deny,
}

/// The schedules that an exploration may try.
///
/// ```
/// use phaseloop::testing::{Order, Runner};
///
/// let in_turn = || async {
///     let first = phaseloop::spawn(async {});
///     phaseloop::spawn(async {}).await.unwrap();
///     assert!(first.is_finished());
/// };
/// assert!(Runner::new().explore(100).check(in_turn).passed());
/// assert!(!Runner::new().explore(100).order(Order::Any).check(in_turn).passed());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Those that phaseloop can really produce: callbacks take more or less time, and I/O, jobs
    /// and wakes from other threads come sooner or later.
    #[default]
    Node,
    /// Also those in which any runnable task goes next, as on other runtimes.
    Any,
}

/// How an exploration chooses schedules. Without one, it takes turns between all three.
///
/// ```
/// use phaseloop::testing::{Runner, Search};
///
/// let runner = Runner::new().explore(100).search(Search::Exhaustive);
/// assert!(runner.check(|| phaseloop::yield_now()).is_exhaustive());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Each choice is made at random.
    Random,
    /// Tasks have random priorities, which change at a few random points. It finds bugs in which
    /// one task has to fall far behind.
    Pct,
    /// Every schedule once, those with the fewest departures from the default order first.
    Exhaustive,
}

/// Runs a test as `#[phaseloop::test]` does. Each option of the attribute is a method.
/// Unlike the attribute, it takes no defaults from `PHASELOOP_EXPLORE` and its like.
///
/// ```
/// use phaseloop::time::{Duration, Instant, sleep};
///
/// phaseloop::testing::Runner::new().start_paused(true).run(|| async {
///     let began = Instant::now();
///     sleep(Duration::from_secs(3600)).await;
///     assert_eq!(began.elapsed(), Duration::from_secs(3600));
/// });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Runner {
    pub(super) start_paused: bool,
    #[cfg(feature = "sim")]
    pub(super) simulates: bool,
    pub(super) stall: Duration,
    pub(super) timeout: Duration,
    pub(super) leaks: Leaks,
    pub(super) runs: Option<usize>,
    /// Whether `runs` is the test's own wish, and not the environment's.
    asks_to_explore: bool,
    pub(super) seed: u64,
    pub(super) order: Order,
    pub(super) search: Option<Search>,
    pub(super) delay: Duration,
    pub(super) replay: Option<String>,
    pub(super) allows_task_panics: bool,
    pub(super) attribute: Option<TestAttribute>,
}

impl Default for Runner {
    fn default() -> Self {
        Self::new()
    }
}

impl Runner {
    /// The default options.
    pub fn new() -> Self {
        Self {
            start_paused: false,
            #[cfg(feature = "sim")]
            simulates: false,
            stall: Duration::from_secs(5),
            timeout: Duration::from_secs(120),
            leaks: Leaks::default(),
            runs: None,
            asks_to_explore: false,
            seed: 0,
            order: Order::default(),
            search: None,
            delay: Duration::from_millis(30),
            replay: None,
            allows_task_panics: false,
            attribute: None,
        }
    }

    /// Runs on virtual time. An exploration always does.
    pub fn start_paused(self, paused: bool) -> Self {
        Self { start_paused: paused, ..self }
    }

    /// Runs on virtual time, with hosts, a network and disks in memory. The module
    /// [`sim`](crate::sim) has an example.
    #[cfg(feature = "sim")]
    pub fn simulate(self, simulates: bool) -> Self {
        Self { simulates, ..self }
    }

    pub(super) fn is_simulated(&self) -> bool {
        #[cfg(feature = "sim")]
        return self.simulates;
        #[cfg(not(feature = "sim"))]
        false
    }

    /// Fails after this much real time in which only the body holds the loop. The default is 5 s.
    pub fn stall_ms(self, milliseconds: u64) -> Self {
        Self { stall: Duration::from_millis(milliseconds), ..self }
    }

    /// Fails a run that takes this much real time in all. The default is 120 s.
    pub fn timeout_ms(self, milliseconds: u64) -> Self {
        Self { timeout: Duration::from_millis(milliseconds), ..self }
    }

    /// Whether tasks and timers may outlive the body. By default they may.
    pub fn leaks(self, leaks: Leaks) -> Self {
        Self { leaks, ..self }
    }

    /// Whether a task may panic although nobody takes the panic from its handle, as on tokio. By
    /// default that fails the test.
    ///
    /// ```
    /// phaseloop::testing::Runner::new().allow_task_panics(true).run(|| async {
    ///     phaseloop::spawn(async { panic!("on purpose") });
    ///     phaseloop::yield_now().await;
    /// });
    /// ```
    pub fn allow_task_panics(self, allow: bool) -> Self {
        Self { allows_task_panics: allow, ..self }
    }

    /// Runs the body under up to this many schedules, the default order first.
    ///
    /// # Panics
    /// If `runs` is zero.
    #[track_caller]
    pub fn explore(self, runs: usize) -> Self {
        assert!(runs > 0, "`explore` must be at least 1: with zero the test would never run");
        Self { runs: Some(runs), asks_to_explore: true, ..self }
    }

    /// Whether an exploration is imposed from outside, on a test that was not written for one.
    pub(super) fn is_imposed(&self) -> bool {
        self.attribute.is_some() && !self.asks_to_explore
    }

    /// Whether nobody has tried the test on virtual clocks, so that it may depend on real ones.
    pub(super) fn may_need_real_time(&self) -> bool {
        self.is_imposed() && !self.is_simulated()
    }

    /// The seed of the search and of the random source. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The schedules that an exploration may try.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Has an exploration use only this search.
    pub fn search(self, search: Search) -> Self {
        Self { search: Some(search), ..self }
    }

    /// How close a race must be for an exploration to reverse it. While a timer is pending, slow
    /// callbacks lose at most this much time, or a tenth of the timer's duration (up to 1 s) if
    /// that is more. A pool job may take ten times as long. The default is 30 ms, and with zero
    /// no time is lost at all.
    pub fn delay_ms(self, milliseconds: u64) -> Self {
        Self { delay: Duration::from_millis(milliseconds), ..self }
    }

    /// Runs only the schedule of this [replay value](super::Outcome::replay), as
    /// `PHASELOOP_REPLAY` does. The other options must be those with which it was found.
    pub fn replay(self, value: impl Into<String>) -> Self {
        Self { replay: Some(value.into()), ..self }
    }
}
