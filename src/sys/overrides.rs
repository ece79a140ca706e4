//! Lets one thread answer for libc's clocks and randomness, for the length of a call.
//!
//! `interpose.rs` has the symbols that ask. Without them, nothing here has any effect or cost.

use std::time::Instant;

use crate::util::scoped::{self, Scoped};
use crate::util::shim::per_thread;

/// Whether this build defines the symbols. `mod interpose` has the same condition.
pub(crate) const ARE_POSSIBLE: bool = cfg!(all(
    feature = "hermetic",
    target_os = "linux",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(any(loom, phaseloop_loom))
));

#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only the symbols ask for a clock")]
pub(crate) enum ClockKind {
    /// That of `Instant`.
    Monotonic,
    /// That of `SystemTime`.
    Wall,
}

/// An allocator or a signal handler may be the caller, so no method may allocate, lock or panic.
#[allow(dead_code, reason = "only the symbols call some of these")]
pub(crate) trait Overrides {
    /// Reads a clock, in nanoseconds.
    fn now(&self, clock: ClockKind) -> i64;

    /// With false, the clocks are left to the system.
    fn keeps_time(&self) -> bool {
        true
    }

    /// The thread has really been blocked, until the monotonic clock should read `time`.
    fn note_blocked_until(&self, _time: i64) {}

    /// Fills `bytes`, or returns false to leave that to the system.
    fn fill_random(&self, _bytes: &mut [u8]) -> bool {
        false
    }
}

per_thread! {
    static LENT: Scoped<Box<dyn Overrides>> = Scoped::new();
}

/// Has `overrides` answer on this thread while `f` runs.
#[allow(dead_code, reason = "only the test runner lends any")]
pub(crate) fn lend<R>(overrides: impl Overrides + 'static, f: impl FnOnce() -> R) -> R {
    scoped::lend(&LENT, &(Box::new(overrides) as Box<dyn Overrides>), f)
}

#[inline(always)]
pub(super) fn with<R>(f: impl FnOnce(Option<&dyn Overrides>) -> R) -> R {
    match ARE_POSSIBLE {
        true => scoped::with(&LENT, |lent| f(lent.map(|it| &**it))),
        false => f(None),
    }
}

/// [`with`] for what concerns the clocks.
#[inline(always)]
pub(super) fn with_clocks<R>(f: impl FnOnce(Option<&dyn Overrides>) -> R) -> R {
    with(|lent| f(lent.filter(|lent| lent.keeps_time())))
}

/// Has the system answer while `f` runs, and counts none of the time that `f` takes.
#[inline(always)]
pub(crate) fn suspended<R>(f: impl FnOnce() -> R) -> R {
    if ARE_POSSIBLE { scoped::withhold(&LENT, f) } else { f() }
}

/// Runs `wait` on the real clock, and counts the time that it takes.
#[inline(always)]
pub(crate) fn blocking(wait: impl FnOnce()) {
    let lead = with_clocks(|lent| Some(lent?.now(ClockKind::Monotonic) - super::monotonic_nanos()));
    suspended(wait);
    if let Some(lead) = lead {
        let time = super::monotonic_nanos().saturating_add(lead);
        with(|lent| lent.map(|it| it.note_blocked_until(time)));
    }
}

/// std's instant for a reading of the monotonic clock, which std has no other way to make.
pub(crate) fn instant_at(time: i64) -> Option<Instant> {
    struct Stopped(i64);

    impl Overrides for Stopped {
        fn now(&self, _: ClockKind) -> i64 {
            self.0
        }
    }

    ARE_POSSIBLE.then(|| lend(Stopped(time), Instant::now))
}
