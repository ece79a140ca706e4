//! phaseloop's timers, under tokio's rules: they need a runtime with time enabled, they spend the
//! cooperative budget, and one that is overdue is ready at once.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use phaseloop::facade_support::{
    expire_if_due, expire_if_polled_for, expire_tick_if_due, fire_if_due,
};
pub use phaseloop::time::{Duration, Instant, MissedTickBehavior, Timeout, advance, resume};

use super::runtime::{Handle, RuntimeFlavor};
use super::{budget, delegate};

/// The errors of this module.
pub mod error {
    pub use phaseloop::time::Elapsed;
    pub use real_tokio::time::error::Error;
}

/// What tokio waits for in place of a duration that overflows, and a paused clock does reach.
const FAR_OFF: Duration = Duration::from_secs(30 * 365 * 86_400);

#[track_caller]
fn require_timers() {
    assert!(
        Handle::with_current(|runtime| runtime.settings().time),
        "timers are disabled on this runtime: call `enable_time` or `enable_all` on its builder"
    );
}

/// Stops the clock.
///
/// # Panics
/// As in tokio, if the runtime is multi-threaded or the clock is already paused.
#[track_caller]
pub fn pause() {
    assert!(
        Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread,
        "`time::pause()` requires the `current_thread` flavor, the default of `#[tokio::test]`"
    );
    phaseloop::time::pause();
}

/// Waits for `duration`.
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    require_timers();
    let overflows = Instant::now().checked_add(duration).is_none();
    Sleep(phaseloop::time::sleep(if overflows { FAR_OFF } else { duration }), false)
}

/// Waits until `deadline`.
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    require_timers();
    Sleep(phaseloop::time::sleep_until(deadline), false)
}

/// Gives `future` at most `duration`.
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    require_timers();
    phaseloop::time::timeout(duration, future)
}

/// Gives `future` until `deadline`.
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    require_timers();
    phaseloop::time::timeout_at(deadline, future)
}

/// Ticks now, and then every `period`.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    let interval = phaseloop::time::interval_at(start, period);
    require_timers();
    Interval(interval)
}

/// The future of [`sleep`] and [`sleep_until`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep(
    phaseloop::time::Sleep,
    /// Whether it has been polled since its deadline was set.
    bool,
);

impl Sleep {
    delegate! {
        fn deadline(self: &Self) -> Instant;
        fn is_elapsed(self: &Self) -> bool;
    }

    /// Sets a new deadline, whether or not the old one has passed.
    #[track_caller]
    pub fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        Pin::new(&mut self.0).reset(deadline);
        self.1 = false;
        fire_if_due(&mut self.0);
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match std::mem::replace(&mut self.1, true) {
            false => expire_if_due(&mut self.0),
            true => expire_if_polled_for(&mut self.0),
        }
        ready!(Pin::new(&mut self.0).poll(cx));
        budget::poll_spend(cx)
    }
}

/// The ticks of [`interval`] or [`interval_at`].
#[derive(Debug)]
pub struct Interval(phaseloop::time::Interval);

impl Interval {
    /// Waits for the next tick, and returns the time for which it was due. It is cancel-safe.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Polls for the next tick.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        if self.0.deadline() <= Instant::now() {
            ready!(budget::poll_spend(cx));
            expire_tick_if_due(&mut self.0);
        }
        self.0.poll_tick(cx)
    }

    delegate! {
        fn deadline(self: &Self) -> Instant;
        fn period(self: &Self) -> Duration;
        fn reset(self: &mut Self);
        fn reset_immediately(self: &mut Self);
        fn reset_after(self: &mut Self, delay: Duration);
        fn reset_at(self: &mut Self, deadline: Instant);
        fn missed_tick_behavior(self: &Self) -> MissedTickBehavior;
        fn set_missed_tick_behavior(self: &mut Self, behavior: MissedTickBehavior);
    }
}
