//! Real time, less the time for which the process stood still at a breakpoint or under `SIGSTOP`.

use std::time::Duration;

use crate::clock::Instant;

/// No system tells a process that it was stopped. So a thread reads this clock once in each
/// `period`, and a far longer gap between two readings counts as one period.
pub(crate) struct ActiveClock {
    period: Duration,
    last_reading: Option<Instant>,
    time: Duration,
}

impl ActiveClock {
    pub(crate) const fn new(period: Duration) -> Self {
        Self { period, last_reading: None, time: Duration::ZERO }
    }

    /// The time since the first reading.
    pub(crate) fn read(&mut self) -> Duration {
        let now = Instant::real_now();
        let gap = now - self.last_reading.replace(now).unwrap_or(now);
        self.time += if gap / 2 > self.period { self.period } else { gap };
        self.time
    }
}

/// A loop's counter as a watchdog last saw it.
#[derive(Default)]
pub(crate) struct StallTracker(Option<(u64, Duration)>);

impl StallTracker {
    /// For how long `count` has been seen to stand still, or `None` if it has just moved.
    pub(crate) fn age(&mut self, count: u64, now: Duration) -> Option<Duration> {
        let since = self.0.filter(|(known, _)| *known == count).map(|(_, since)| since);
        self.0 = Some((count, since.unwrap_or(now)));
        since.map(|since| now - since)
    }
}
