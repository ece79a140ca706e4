//! The system's monotonic clock, whose reading is half the cost of a timer.

/// Nanoseconds since some fixed time, on the clock of `std::time::Instant`.
#[cfg(target_os = "linux")]
#[inline(always)]
pub(crate) fn monotonic_nanos() -> i64 {
    use rustix::time::{ClockId, clock_gettime};

    // Any crate of the program can have rustix go through libc.
    let now = super::overrides::suspended(|| clock_gettime(ClockId::Monotonic));
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// Nanoseconds since some fixed time, on the clock of `std::time::Instant`.
#[cfg(not(target_os = "linux"))]
#[inline]
pub(crate) fn monotonic_nanos() -> i64 {
    use std::sync::LazyLock;
    use std::time::Instant;

    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as i64
}
