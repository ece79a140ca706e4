//! glommio, on io_uring.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures_util::io::{AsyncReadExt, AsyncWriteExt};
use glommio::net::{TcpListener, TcpStream, UdpSocket};
use glommio::timer::{self, Timer};
use glommio::{LocalExecutorBuilder, spawn_local};

use crate::job::{Job, Report};
use crate::runtime::*;
use crate::support::future::map;
use crate::workloads;

struct Glommio;

pub fn sample(job: Job) -> Report {
    match job.suite {
        "threads" => workloads::threads::run::<Glommio>(job),
        _ => workloads::run_common::<Glommio>(job),
    }
}

impl Runtime for Glommio {
    fn block_on<F: Future>(_: &str, _: Needs, main: F) -> F::Output {
        started(LocalExecutorBuilder::default().make()).run(main)
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        spawn_local(task)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        spawn_local(task).detach();
    }

    async fn register_idle_sources() {
        workloads::net::register_idle_sources::<Self>().await;
    }
}

impl Timers for Glommio {
    type Instant = Instant;

    fn now() -> Instant {
        Instant::now()
    }

    fn sleep(duration: Duration) -> impl Future + 'static {
        Timer::new(duration)
    }

    fn sleep_until(deadline: Instant) -> impl Future + 'static {
        Timer::new(deadline.saturating_duration_since(Instant::now()))
    }

    fn timeout<F: Future>(limit: Duration, work: F) -> impl Future<Output = Option<F::Output>> {
        map(timer::timeout(limit, map(work, Ok)), Result::ok)
    }
}

impl Pool for Glommio {
    fn spawn_blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        glommio::executor().spawn_blocking(job)
    }
}

borrowing_net!(Glommio, accepted: |stream| stream);
