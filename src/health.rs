//! How the running loop is doing, and why it is still running.

use std::time::Duration;

pub use crate::diagnostics::{Blocked, Delay, Dump, Metrics, Monitor, Watchdog};
use crate::runtime::current;

/// Lists what holds the running loop, and what each of its tasks waits for.
///
/// ```
/// phaseloop::block_on(async {
///     phaseloop::TaskBuilder::new("worker").spawn(std::future::pending::<()>());
///     assert!(phaseloop::health::dump().to_string().contains("worker"));
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn dump() -> Dump {
    current::expect("`health::dump`", Dump::of)
}

/// What a loop has at one moment. See [`counts`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Unfinished tasks. The main future is one, and so is each [`Timer`](crate::Timer).
    pub tasks: usize,
    /// Timers that have yet to fire, whether or not they hold the loop.
    pub timers: usize,
    /// Open sockets, pipes and the like that the loop has waited for.
    pub descriptors: usize,
}

/// Counts the running loop's tasks, timers and descriptors. It goes through them all, so that
/// the loop need not keep count.
///
/// ```
/// phaseloop::run(async {
///     let _sleep = phaseloop::time::sleep(std::time::Duration::from_secs(1));
///     let counts = phaseloop::health::counts();
///     assert_eq!((counts.tasks, counts.timers, counts.descriptors), (1, 1, 0));
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn counts() -> Counts {
    current::expect("`health::counts`", |core| Counts {
        tasks: core.tasks.count(),
        timers: core.waits.count_timers(),
        descriptors: core.readiness.count(),
    })
}

/// Starts to measure the running loop's utilization and delay. See [`Monitor`] for an example.
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn monitor() -> Monitor {
    current::expect("`health::monitor`", Monitor::start)
}

/// Names on stderr any task that blocks the running loop for `threshold`, but at least 1 ms,
/// while it is still blocking. It does so once for each such poll.
///
/// ```
/// phaseloop::run(async {
///     let _watchdog = phaseloop::health::watchdog(std::time::Duration::from_millis(100));
/// });
/// ```
///
/// # Panics
/// Outside a loop, or if the system refuses to start a thread.
#[track_caller]
pub fn watchdog(threshold: Duration) -> Watchdog {
    watchdog_with(threshold, Blocked::print)
}

/// Like [`watchdog`], but calls `report`, on the watchdog's thread.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(async {
///     let (sender, reports) = std::sync::mpsc::channel();
///     let report = move |blocked| _ = sender.send(blocked);
///     let _watchdog = phaseloop::health::watchdog_with(Duration::from_millis(5), report);
///     let blocked = reports.recv().unwrap(); // Blocks the loop until the watchdog says so.
///     assert_eq!(blocked.name(), Some("main"));
/// });
/// ```
#[track_caller]
pub fn watchdog_with(
    threshold: Duration,
    report: impl FnMut(Blocked) + Send + 'static,
) -> Watchdog {
    current::expect("a watchdog", |core| Watchdog::start(core, threshold, Box::new(report)))
        .expect("phaseloop could not start the watchdog's thread")
}
