//! A log for each test's thread, so that a test reads as a program and what it prints.

use std::cell::RefCell;
use std::time::Duration;

use phaseloop::time::Instant;
use phaseloop::{Builder, EventLoop};

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn log(label: impl ToString) {
    LOG.with_borrow_mut(|labels| labels.push(label.to_string()));
}

/// Logs when it is polled.
pub(crate) async fn logs(label: impl ToString) {
    log(label);
}

/// Logs `@` and the milliseconds since `start`.
pub(crate) fn log_time(start: Instant) {
    log(format!("@{}", start.elapsed().as_nanos() as f64 / 1e6));
}

/// Empties the log, and returns it with spaces between the labels.
pub(crate) fn logged() -> String {
    LOG.take().join(" ")
}

pub(crate) fn paused() -> EventLoop {
    Builder::new().start_paused(true).build().unwrap()
}

/// Runs a program on virtual time and compares what it logs before its loop is dropped.
#[track_caller]
pub(crate) fn assert_logs(expected: &str, main: impl Future<Output = ()>) {
    let event_loop = paused();
    event_loop.run(main);
    assert_eq!(logged(), expected);
}

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
