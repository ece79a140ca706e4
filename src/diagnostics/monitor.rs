//! How the loop's time divides into work and sleep.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Delay;
use super::attachment::Attachment;
use crate::clock::Instant;
use crate::runtime::Core;
use crate::runtime::observe::{Event, Observer, Span};
use crate::util::shim::unpoison;

/// Measures a loop in real time, until its last clone is dropped. Any thread may read it.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(async {
///     let monitor = phaseloop::health::monitor();
///     std::thread::sleep(Duration::from_millis(10)); // Blocks the loop.
///     let metrics = monitor.metrics();
///     assert_eq!(metrics.utilization(), 1.0);
///     assert!(metrics.delay().percentile(50.0) >= Duration::from_millis(4));
/// });
/// ```
#[derive(Clone, Debug)]
#[must_use = "it measures only until it is dropped"]
pub struct Monitor {
    meter: Meter,
    _attachment: Arc<Attachment>,
}

impl Monitor {
    /// For a loop that is running.
    pub(crate) fn start(core: &Core) -> Self {
        let state =
            State { metrics: Metrics::default(), since: Instant::real_now(), is_busy: true };
        let meter = Meter(Arc::new(Mutex::new(state)));
        Self { _attachment: Arc::new(Attachment::new(core, meter.clone())), meter }
    }

    /// The figures from the start or the last [`reset`](Self::reset) until now.
    pub fn metrics(&self) -> Metrics {
        let mut state = unpoison(self.meter.0.lock()).clone();
        state.end_stretch();
        state.metrics
    }

    /// Returns the figures, and starts them again from zero.
    pub fn reset(&self) -> Metrics {
        let mut state = unpoison(self.meter.0.lock());
        state.end_stretch();
        std::mem::take(&mut state.metrics)
    }
}

/// What a [`Monitor`], which has an example, has measured.
#[derive(Clone, Default)]
pub struct Metrics {
    turns: u64,
    delay: Delay,
}

impl Metrics {
    /// How many turns began.
    pub fn turns(&self) -> u64 {
        self.turns
    }

    /// The time in which the loop ran callbacks, or did its own work.
    pub fn active(&self) -> Duration {
        self.delay.active
    }

    /// The time in which the loop slept, or was not being run.
    pub fn idle(&self) -> Duration {
        self.delay.idle
    }

    /// The active share of the time, from 0 to 1, as Node's `eventLoopUtilization` gives it.
    pub fn utilization(&self) -> f64 {
        self.active().div_duration_f64((self.active() + self.idle()).max(Duration::from_nanos(1)))
    }

    /// How late the loop was, which Node's `monitorEventLoopDelay` samples with a timer.
    pub fn delay(&self) -> &Delay {
        &self.delay
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics")
            .field("turns", &self.turns)
            .field("utilization", &self.utilization())
            .field("delay", &self.delay)
            .finish()
    }
}

#[derive(Clone, Debug)]
struct Meter(Arc<Mutex<State>>);

#[derive(Clone, Debug)]
struct State {
    metrics: Metrics,
    /// When the current stretch of work or of sleep began.
    since: Instant,
    is_busy: bool,
}

impl State {
    fn end_stretch(&mut self) {
        let now = Instant::real_now();
        let stretch = now - std::mem::replace(&mut self.since, now);
        if self.is_busy {
            self.metrics.delay.add_busy(stretch);
        } else {
            self.metrics.delay.idle += stretch;
        }
    }
}

impl Observer for Meter {
    fn observe(&self, event: Event<'_>) {
        let Some(is_busy) = event.starts_stretch() else { return };
        let mut state = unpoison(self.0.lock());
        state.end_stretch();
        state.is_busy = is_busy;
        state.metrics.turns += u64::from(matches!(event, Event::Enter(Span::Turn)));
    }
}

impl Event<'_> {
    /// Whether a stretch of work starts here, or one of rest. `None` if the last goes on.
    pub(super) fn starts_stretch(self) -> Option<bool> {
        match self {
            Self::Enter(Span::Call | Span::Turn) | Self::Exit(Span::Sleep) => Some(true),
            Self::Enter(Span::Sleep) | Self::Exit(Span::Call) => Some(false),
            _ => None,
        }
    }
}
