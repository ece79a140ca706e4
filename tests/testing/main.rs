//! Virtual time, the test runner and exploration.

#[allow(clippy::redundant_async_block, reason = "each await needs a line of its own")]
mod awaits;
mod bugs;
mod choices;
mod environment;
mod exploration;
mod failures;
mod false_alarms;
mod harness;
mod long_runs;
mod real_work;
mod released;
mod repeats;
mod reports;
#[cfg(unix)]
mod rules;
mod virtual_time;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use phaseloop::testing::Outcome;

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Asserts a failure whose report has each of `parts`.
#[track_caller]
fn assert_fails<T>(outcome: &Outcome<T>, parts: &[&str]) {
    assert!(!outcome.passed(), "it passed: {outcome}");
    for part in parts {
        assert!(outcome.report().contains(part), "{part:?} is not in this report:\n{outcome}");
    }
}

#[derive(Debug)]
struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    fn new() -> Self {
        Self(Rc::default())
    }

    fn share(&self) -> Self {
        Self(self.0.clone())
    }

    fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    fn take(&self) -> Vec<T> {
        self.0.take()
    }
}
