use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::{Instant, Sleep, sleep, sleep_until};
use crate::runtime::current;
use crate::runtime::observe::{Cause, Site};

/// On the real clock every tick is a little late. As in tokio, it is missed only beyond this.
const TOLERANCE: Duration = Duration::from_millis(5);

/// Ticks now, which is in the next timers phase, and then every `period`.
///
/// ```
/// use phaseloop::time::{Duration, interval};
///
/// phaseloop::run(async {
///     let mut ticks = interval(Duration::from_millis(1));
///     let (first, second) = (ticks.tick().await, ticks.tick().await);
///     assert_eq!(second - first, Duration::from_millis(1));
/// });
/// ```
///
/// # Panics
/// If `period` is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    Interval::new(sleep(Duration::ZERO), period)
}

/// Ticks at `start`, and then every `period`.
///
/// ```
/// use phaseloop::time::{Duration, Instant, interval_at};
///
/// phaseloop::run(async {
///     let start = Instant::now() + Duration::from_millis(1);
///     assert_eq!(interval_at(start, Duration::from_secs(1)).tick().await, start);
/// });
/// ```
///
/// # Panics
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    Interval::new(sleep_until(start), period)
}

/// What an [`Interval`] does after a tick that is more than 5 ms late.
///
/// ```
/// use phaseloop::time::{self, Duration, MissedTickBehavior};
///
/// phaseloop::run(async {
///     time::pause();
///     let mut ticks = time::interval(Duration::from_secs(1));
///     ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
///     time::consume(Duration::from_millis(2500));
///     let (first, second) = (ticks.tick().await, ticks.tick().await);
///     assert_eq!(second - first, Duration::from_secs(3));
/// });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTickBehavior {
    /// Makes up the missed ticks as fast as it can.
    #[default]
    Burst,
    /// Counts the next period from the late tick.
    Delay,
    /// Leaves out the missed ticks, and keeps to the first schedule.
    Skip,
}

impl MissedTickBehavior {
    fn next_after(self, due: Instant, period: Duration) -> Instant {
        if self == Self::Burst {
            return due + period;
        }
        let now = Instant::now();
        if now - due <= TOLERANCE {
            due + period
        } else if self == Self::Delay {
            now + period
        } else {
            now + period - Duration::from_nanos(((now - due).as_nanos() % period.as_nanos()) as u64)
        }
    }
}

/// The ticks of [`interval`] or [`interval_at`], which have examples. It is also a `Stream`.
#[derive(Debug)]
pub struct Interval {
    pub(crate) next: Sleep,
    period: Duration,
    behavior: MissedTickBehavior,
    site: Site,
}

impl Interval {
    #[track_caller]
    fn new(next: Sleep, period: Duration) -> Self {
        assert!(
            !period.is_zero(),
            "`period` must be non-zero: an interval with a zero period would never stop ticking"
        );
        Self { next, period, behavior: MissedTickBehavior::Burst, site: Location::caller() }
    }

    /// Waits for the next tick, and returns the time for which it was due. It is cancel-safe.
    pub async fn tick(&mut self) -> Instant {
        let waiting = Waiting(self);
        poll_fn(|cx| waiting.0.poll_tick(cx)).await
    }

    /// Polls for the next tick. Only the latest waker is woken.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(self.next.poll_as(Cause::Timer, cx));
        let due = self.next.deadline();
        let next = self.behavior.next_after(due, self.period);
        // A missed tick whose place in the order has come need not wait for another turn.
        if current::with(|core| core.is_some_and(|core| core.timers.has_passed(next.tick()))) {
            self.next.complete_at(next);
        } else {
            self.next.reset_from(next, self.site);
        }
        Poll::Ready(due)
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Puts the next tick now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Puts the next tick `delay` from now.
    pub fn reset_after(&mut self, delay: Duration) {
        self.reset_at(Instant::now() + delay);
    }

    /// Puts the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.next.reset_from(deadline, self.site);
    }

    /// What it does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.behavior
    }

    /// Sets what it does after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.behavior = behavior;
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }
}

/// A `tick` that is dropped lets go of the loop, though the timer runs on.
struct Waiting<'a>(&'a mut Interval);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.next.stop_holding_loop();
    }
}

impl futures_core::Stream for Interval {
    type Item = Instant;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.get_mut().poll_tick(cx).map(Some)
    }
}
