//! What hyper asks of a runtime.

use std::future::{Pending, pending};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use hyper::rt::Sleep;

use crate::runtime::current;
use crate::time::{self, Timeout, timeout_at};

/// Runs hyper's background work as tasks of the running loop. It need not be `Send`.
///
/// ```
/// use phaseloop::hyper::{Executor, Timer};
///
/// let mut http2 = hyper::server::conn::http2::Builder::new(Executor);
/// http2.timer(Timer).keep_alive_interval(std::time::Duration::from_secs(20));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        crate::spawn(future);
    }
}

/// Puts hyper's timeouts on the running loop's clock, real or paused. See [`Executor`] for an
/// example.
///
/// Like [`timeout`](crate::time::timeout), they do not expire while an answer that came in time
/// waits behind a slow callback.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl hyper::rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        self.sleep_until((time::Instant::now() + duration).into())
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        Box::pin(Expiry::at(deadline))
    }

    fn now(&self) -> Instant {
        // It is asked for each request, and converting costs more than reading the clock.
        match current::with(|core| core.is_some_and(|core| core.clock.is_real())) {
            true => Instant::now(),
            false => time::Instant::now().into(),
        }
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Expiry>() {
            Some(expiry) if deadline >= expiry.armed_for => *expiry.project().deadline = deadline,
            _ => *sleep = self.sleep_until(deadline),
        }
    }
}

pin_project_lite::pin_project! {
    /// hyper puts a deadline off at each request. The timer is moved only when it fires.
    struct Expiry {
        #[pin]
        timeout: Timeout<Pending<()>>,
        armed_for: Instant,
        deadline: Instant,
    }
}

impl Expiry {
    fn at(deadline: Instant) -> Self {
        Self { timeout: timeout_at(deadline.into(), pending()), armed_for: deadline, deadline }
    }
}

impl Future for Expiry {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        while self.as_mut().project().timeout.poll(cx).is_ready() {
            if self.armed_for == self.deadline {
                return Poll::Ready(());
            }
            self.set(Self::at(self.deadline));
        }
        Poll::Pending
    }
}

impl Sleep for Expiry {}

#[cfg(test)]
mod tests {
    use hyper::rt::Timer as _;

    use super::*;

    #[test]
    fn a_deadline_moves_either_way_even_after_it_has_passed() {
        crate::Builder::new().start_paused(true).build().unwrap().run(async {
            let began = Timer.now();
            let at = |seconds| began + Duration::from_secs(seconds);
            let mut sleep = Timer.sleep(Duration::from_secs(10));
            for resets in [[5, 5], [9, 7], [20, 30], [30, 30]] {
                resets.into_iter().for_each(|seconds| Timer.reset(&mut sleep, at(seconds)));
                sleep.as_mut().await;
                assert_eq!(Timer.now(), at(resets[1]));
            }
        });
    }
}
