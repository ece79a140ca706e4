//! What shows a loop at work: traces, metrics, the watchdog and the task dump.
//!
//! All but the dump are [observers](crate::runtime::observe::Observer), which a loop has only if asked.

mod active_clock;
mod attachment;
mod delay;
mod dump;
mod monitor;
mod paths;
mod polled_task;
#[cfg(feature = "tracing")]
mod spans;
mod stack;
mod trace;
mod watchdog;
mod words;

pub(crate) use active_clock::{ActiveClock, StallTracker};
pub use delay::Delay;
pub use dump::Dump;
pub use monitor::{Metrics, Monitor};
pub(crate) use paths::At;
pub(crate) use polled_task::PolledTask;
#[cfg(feature = "tracing")]
pub(crate) use spans::SpanSwitch;
pub(crate) use trace::Trace;
pub use watchdog::{Blocked, Watchdog};
#[cfg(feature = "testing")]
pub(crate) use {
    paths::shorten,
    stack::Stack,
    trace::Excerpt,
    words::{Named, Quoted},
};

/// Prints a line as `eprint!` does, so that a test's output is captured with the test, but
/// lets no closed pipe unwind through the loop.
fn print_line(line: std::fmt::Arguments<'_>) {
    // Whole, so that it is one write and other processes' lines do not cut into it.
    let line = line.to_string();
    let _ = std::panic::catch_unwind(|| eprint!("{line}"));
}
