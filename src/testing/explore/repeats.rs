//! Checks that a schedule gives one run, by making a few again. Coverage and replay rest on that.

use super::schedule::Departure;
use super::session::{Plan, Run, Session};
use super::steps::Steps;
use crate::testing::hermetic;

/// So many of the first runs are recorded, and they are repeated in turn.
const ORIGINALS: usize = 3;
const MOST_REPEATS: usize = 6;
/// A search that covers nothing spends at most one run in so many on repeats.
const SHARE: usize = 10;

const CAUSES: &str = "a thread or process of the test's own, state that outlives a run, or a \
    random source that no seed reaches, such as fastrand or the `select!` of futures or real tokio";

struct Original {
    number: usize,
    departures: Vec<Departure>,
    steps: Steps,
}

/// Repeats count among the runs that were asked for, and come last.
pub(super) struct Repeats {
    most_runs: usize,
    originals: Vec<Original>,
    made: usize,
    difference: Option<String>,
}

impl Repeats {
    pub(super) fn new(most_runs: usize) -> Self {
        Self { most_runs, originals: Vec::new(), made: 0, difference: None }
    }

    /// How many runs the search must leave.
    pub(super) fn reserved(&self) -> usize {
        (self.most_runs / SHARE).min(MOST_REPEATS)
    }

    /// Whether the run of this number is to have its steps recorded.
    pub(super) fn wants(&self, number: usize) -> bool {
        self.originals.len() < ORIGINALS && number < self.most_runs
    }

    pub(super) fn keep(&mut self, number: usize, run: &mut Run) {
        if let Some(steps) = run.steps.take() {
            self.originals.push(Original { number, departures: run.departures.clone(), steps });
        }
    }

    /// Returns `None` once there have been enough.
    pub(super) fn run_next(&mut self, session: &mut Session<'_>) -> Option<Run> {
        let index =
            self.made.checked_rem(self.originals.len()).filter(|_| self.made < MOST_REPEATS)?;
        let Original { number, departures, steps } = &self.originals[index];
        self.made += 1;
        let mut run = session.run(Plan { records_steps: true, ..Plan::script(departures) });
        let again = run.steps.take().unwrap_or_default();
        if self.difference.is_none()
            && let Some((at, first, second)) = steps.first_difference(&again)
        {
            self.difference = Some(format!(
                "Run {number} went another way when it was repeated, so a failure may not replay. \
                 At step {at} the loop {first} the first time, and {second} the second. The cause \
                 may be {CAUSES}. {}",
                advice(session.has_new_threads())
            ));
        }
        Some(run)
    }

    /// Where a repeat differed, and what may cause that.
    pub(super) fn difference(&self) -> Option<&str> {
        self.difference.as_deref()
    }
}

fn advice(has_new_threads: bool) -> &'static str {
    match (hermetic::IS_ON, has_new_threads) {
        (false, _) => {
            "It may also be a `HashMap`'s order, `rand` or std's clocks, which the feature \
             `hermetic` makes repeat on Linux, as `cargo phaseloop test` does"
        }
        (true, false) => {
            "It may also be a `HashMap`'s order or `rand`, which repeat only under the attributes \
             and `Runner::run_on_thread`"
        }
        (true, true) => {
            "tokio's `watch` has such a source too, except under `cargo phaseloop test`"
        }
    }
}
