use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use super::{Instant, Sleep};
use crate::runtime::observe::Cause;
use crate::runtime::{Core, LastPoll, current};

/// Gives `future` at most `duration`.
///
/// It reports [`Elapsed`] in the timers phase, and only once the loop has polled for I/O at or
/// after the deadline and `future` has had a last poll, in which it can read all that has arrived.
/// So neither a slow callback nor a slow consumer can time out a reply that came in time.
///
/// ```
/// use phaseloop::time::{Duration, timeout};
///
/// phaseloop::run(async {
///     assert_eq!(timeout(Duration::from_secs(1), async { 7 }).await, Ok(7));
///     let never = std::future::pending::<()>();
///     assert!(timeout(Duration::from_millis(1), never).await.is_err());
/// });
/// ```
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout::new(future.into_future(), Sleep::after(duration, Cause::Timeout))
}

/// Gives `future` until `deadline`, in the way of [`timeout`].
///
/// ```
/// use phaseloop::time::{Instant, timeout_at};
///
/// phaseloop::run(async {
///     assert!(timeout_at(Instant::now(), std::future::pending::<()>()).await.is_err());
/// });
/// ```
#[inline]
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout::new(future.into_future(), Sleep::until(deadline, Cause::Timeout))
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`] and [`timeout_at`], which have examples.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        limit: Sleep,
        stage: Stage,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    New,
    Running,
    /// The future began to wait after the poll for I/O that counts for the deadline, so `limit`
    /// waits for the next.
    Reprieved,
}

impl<F> Timeout<F> {
    #[inline(always)]
    fn new(future: F, limit: Sleep) -> Self {
        Self { future, limit, stage: Stage::New }
    }

    /// The future inside.
    pub fn get_ref(&self) -> &F {
        &self.future
    }

    /// The future inside.
    pub fn get_mut(&mut self) -> &mut F {
        &mut self.future
    }

    /// The future inside, now without a limit.
    pub fn into_inner(self) -> F {
        self.future
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.as_mut().project();
        if *this.stage == Stage::New {
            this.limit.start_if_postponed(Cause::Timeout);
        }
        if *this.stage == Stage::Reprieved || this.limit.may_have_timed_out() {
            return self.poll_overdue(cx);
        }
        *this.stage = Stage::Running;
        if let Poll::Ready(output) = this.future.poll(cx) {
            this.limit.cancel();
            return Poll::Ready(Ok(output));
        }
        ready!(this.limit.poll_as(Cause::Timeout, cx));
        // The limit has completed in place, and the last poll is still owed.
        self.poll_overdue(cx)
    }
}

impl<F: Future> Timeout<F> {
    #[cold]
    #[track_caller]
    fn poll_overdue(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, Elapsed>> {
        let mut this = self.project();
        let is_new = *this.stage == Stage::New;
        if is_new {
            *this.stage = Stage::Running;
        }
        let untimed_starts = |core: &Core| core.waits.untimed_starts();
        let (mut is_last, mut starts_before) = (false, None);
        current::with(|core| {
            let Some(core) = core else { return };
            is_last = this.limit.has_timed_out(core);
            starts_before = (is_new && this.limit.is_overdue(core)).then(|| untimed_starts(core));
        });
        loop {
            let last_poll = is_last.then(LastPoll::begin);
            if let Poll::Ready(output) = this.future.as_mut().poll(cx) {
                this.limit.cancel();
                return Poll::Ready(Ok(output));
            }
            drop(last_poll);
            if starts_before
                .take()
                .is_some_and(|it| it != current::expect("a timer", untimed_starts))
            {
                *this.stage = Stage::Reprieved;
                this.limit.cancel();
            }
            if *this.stage == Stage::Reprieved {
                ready!(this.limit.poll_restart_after_poll_phase(Cause::Timeout, cx));
                *this.stage = Stage::Running;
            }
            ready!(this.limit.poll_as(Cause::Timeout, cx));
            // Otherwise the limit has completed in place, and the last poll is still owed.
            if std::mem::replace(&mut is_last, true) {
                return Poll::Ready(Err(Elapsed(())));
            }
        }
    }
}

/// The error of a [`timeout`] whose time ran out. It converts to an `io::Error` of kind `TimedOut`.
///
/// ```
/// use phaseloop::time::{Duration, timeout};
///
/// let elapsed = phaseloop::block_on(timeout(Duration::ZERO, std::future::pending::<()>()));
/// let error = std::io::Error::from(elapsed.unwrap_err());
/// assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed(());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("deadline has elapsed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> Self {
        io::ErrorKind::TimedOut.into()
    }
}
