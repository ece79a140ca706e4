//! What hyper asks of a runtime.

use std::future::{Pending, pending};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::rt::Sleep;

use crate::time::{Instant, Timeout, timeout_at};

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
        Box::pin(Expiry::at(Instant::now() + duration))
    }

    fn sleep_until(&self, deadline: std::time::Instant) -> Pin<Box<dyn Sleep>> {
        Box::pin(Expiry::at(deadline.into()))
    }

    fn now(&self) -> std::time::Instant {
        Instant::now().into()
    }
}

pin_project_lite::pin_project! {
    struct Expiry {
        #[pin]
        timeout: Timeout<Pending<()>>,
    }
}

impl Expiry {
    fn at(deadline: Instant) -> Self {
        Self { timeout: timeout_at(deadline, pending()) }
    }
}

impl Future for Expiry {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.project().timeout.poll(cx).map(drop)
    }
}

impl Sleep for Expiry {}
