use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::Instant;
use crate::clock::{self, Tick};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Core, Timers, Wait, current};

/// Waits for `duration` from now, or from the first poll if this is outside a loop. It resumes in
/// the timers phase, even if `duration` is zero.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let began = Instant::now();
/// phaseloop::block_on(phaseloop::time::sleep(Duration::from_micros(100)));
/// assert!(began.elapsed() >= Duration::from_micros(100));
/// ```
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep::after(duration, Cause::Timer)
}

/// Waits until `deadline`. It resumes in the timers phase, even if that has passed.
///
/// ```
/// use phaseloop::time::{Duration, Instant, sleep_until};
///
/// phaseloop::run(async {
///     let deadline = Instant::now() + Duration::from_millis(1);
///     sleep_until(deadline).await;
///     assert!(Instant::now() >= deadline);
/// });
/// ```
#[inline]
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep::until(deadline, Cause::Timer)
}

/// The future of [`sleep`] and [`sleep_until`].
///
/// It may move to a loop on another thread. Polling it where no loop is running panics.
///
/// ```
/// use phaseloop::time::{Duration, Instant, sleep};
///
/// phaseloop::run(async {
///     let mut idle = std::pin::pin!(sleep(Duration::from_secs(60)));
///     idle.as_mut().reset(Instant::now() + Duration::from_millis(1));
///     idle.as_mut().await;
///     assert!(idle.is_elapsed());
/// });
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    /// While the wait is postponed, this counts from tick zero and not from now.
    deadline: Instant,
    wait: Wait,
}

impl Sleep {
    #[inline(always)]
    #[track_caller]
    pub(super) fn after(duration: Duration, cause: Cause) -> Self {
        Self::after_from(duration, cause, Location::caller())
    }

    #[inline(always)]
    fn after_from(duration: Duration, cause: Cause, site: Site) -> Self {
        let (now, wait) = Self::start_after(duration, cause, site);
        Self { deadline: Instant::from_tick(now) + duration, wait }
    }

    /// Returns two words, which fit in registers. A whole `Sleep` would come back through memory,
    /// and stall the copy that usually follows.
    #[inline(never)]
    fn start_after(duration: Duration, cause: Cause, site: Site) -> (Tick, Wait) {
        current::with(|core| {
            let Some(core) = core else { return (0, Wait::POSTPONED) };
            let now = core.clock.now();
            (now, core.timers.start(core, cause, site, now, clock::after(now, duration)))
        })
    }

    #[inline]
    #[track_caller]
    pub(super) fn until(deadline: Instant, cause: Cause) -> Self {
        Self { deadline, wait: Self::start_here(deadline.tick(), cause, Location::caller()) }
    }

    /// The wait is idle if no loop is running.
    #[inline(never)]
    fn start_here(deadline: Tick, cause: Cause, site: Site) -> Wait {
        current::with(|core| {
            core.map_or(Wait::IDLE, |core| Self::start_until(core, deadline, cause, site))
        })
    }

    fn start_until(core: &Core, deadline: Tick, cause: Cause, site: Site) -> Wait {
        core.timers.start(core, cause, site, Timers::batch_origin(core), deadline)
    }

    /// When it completes.
    pub fn deadline(&self) -> Instant {
        if self.wait.is_postponed() {
            return Instant::now() + (self.deadline - Instant::from_tick(0));
        }
        self.deadline
    }

    /// Whether it has fired.
    pub fn is_elapsed(&self) -> bool {
        self.wait.has_fired()
    }

    /// Sets a new deadline, whether or not the old one has passed. Among timers with that
    /// deadline it is now the last.
    #[inline]
    #[track_caller]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        self.get_mut().reset_from(deadline, Location::caller());
    }

    #[inline]
    pub(super) fn reset_from(&mut self, deadline: Instant, site: Site) {
        self.deadline = deadline;
        Self::restart(&mut self.wait, deadline.tick(), site);
    }

    /// A tick comes in a register. An `Instant` would come through memory, and stall its copy.
    fn restart(wait: &mut Wait, deadline: Tick, site: Site) {
        wait.with_home(
            #[inline(always)]
            |wait, home| match home {
                Some(core) => core.timers.restart(core, wait, Timers::batch_origin(core), deadline),
                None => {
                    wait.interrupt();
                    *wait = Self::start_here(deadline, Cause::Timer, site);
                }
            },
        );
    }

    /// Completes it out of turn if the loop has seen its deadline pass, as tokio would.
    pub(crate) fn expire_if_due(&mut self, wakes: bool) {
        let deadline = self.deadline.tick();
        let is_due =
            |core: &Core| deadline < core.clock.latest() + i64::from(core.clock.is_paused());
        if !self.wait.is_postponed() && current::with(|core| core.is_some_and(is_due)) {
            if wakes {
                self.wait.interrupt();
            }
            self.cancel();
        }
    }

    /// Whether the loop has polled for I/O at or after the deadline.
    #[inline]
    pub(super) fn is_overdue(&self, core: &Core) -> bool {
        self.deadline <= Instant::from_tick(core.poll_queue.polled_at())
    }

    /// [`Self::is_elapsed`] for a timeout's timer on the running loop, which fires only once overdue.
    #[inline]
    pub(super) fn has_timed_out(&self, core: &Core) -> bool {
        self.wait.is_done() || self.is_overdue(core) && self.wait.has_fired_on(core)
    }

    /// The quick check that comes before [`Self::has_timed_out`].
    #[inline(always)]
    pub(super) fn may_have_timed_out(&self) -> bool {
        self.wait.is_done() || current::with(|core| core.is_some_and(|core| self.is_overdue(core)))
    }

    /// Starts a timer that was cancelled again, in the next poll phase.
    #[cold]
    #[track_caller]
    pub(super) fn poll_restart_after_poll_phase(
        &mut self,
        cause: Cause,
        cx: &Context<'_>,
    ) -> Poll<()> {
        let site = Location::caller();
        current::expect("a timer", |core| {
            ready!(self.wait.poll_next_phase(core, cx, site));
            self.wait = Self::start_until(core, self.deadline.tick(), cause, site);
            Poll::Ready(())
        })
    }

    /// Makes it complete with this deadline, without a timer.
    pub(super) fn complete_at(&mut self, deadline: Instant) {
        *self = Self { deadline, wait: Wait::DONE };
    }

    /// Stops holding the loop until the next poll.
    pub(super) fn stop_holding_loop(&mut self) {
        self.wait.with_home(|wait, core| core.map(|core| wait.set_held(core, false)));
    }

    /// Stops the timer, so that it no longer holds the loop or draws a paused clock on.
    #[inline]
    pub(super) fn cancel(&mut self) {
        self.wait = Wait::DONE;
    }

    #[inline]
    #[track_caller]
    pub(super) fn start_if_postponed(&mut self, cause: Cause) {
        let site = Location::caller();
        if self.wait.is_postponed() {
            current::with(|core| core.map(|core| self.start_late(core, cause, site)));
        }
    }

    #[track_caller]
    pub(super) fn poll_as(&mut self, cause: Cause, cx: &Context<'_>) -> Poll<()> {
        if self.wait.is_done() {
            return Poll::Ready(());
        }
        let site = Location::caller();
        current::expect(
            "a timer",
            #[inline(always)]
            |core| {
                if !self.wait.is_of(core) {
                    self.start_late(core, cause, site);
                }
                self.wait.poll_timer(core, cx, self.deadline.tick())
            },
        )
    }

    /// Starts a sleep that was created outside this loop.
    #[cold]
    fn start_late(&mut self, core: &Core, cause: Cause, site: Site) {
        if self.wait.is_postponed() {
            *self = Self::after_from(self.deadline - Instant::from_tick(0), cause, site);
        } else {
            self.wait = Self::start_until(core, self.deadline.tick(), cause, site);
        }
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.get_mut().poll_as(Cause::Timer, cx)
    }
}
