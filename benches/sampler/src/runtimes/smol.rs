//! smol's `LocalExecutor`. As `smol` its thread drives the reactor; as `smol-parked` it just parks
//! and leaves that to async-io's own thread.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use smol::io::{AsyncReadExt, AsyncWriteExt};
use smol::net::{TcpListener, TcpStream, UdpSocket};
use smol::{LocalExecutor, Timer, future};

use crate::job::{Job, Report};
use crate::runtime::*;
use crate::support::future::map;
use crate::workloads;

struct Smol;

scoped_tls::scoped_thread_local!(static EXECUTOR: LocalExecutor<'static>);

pub fn sample(job: Job) -> Report {
    match job.suite {
        "threads" => workloads::threads::run::<Smol>(job),
        "system" => workloads::system::run::<Smol>(job),
        _ => workloads::run_common::<Smol>(job),
    }
}

impl Runtime for Smol {
    fn block_on<F: Future>(variant: &str, _: Needs, main: F) -> F::Output {
        let executor = LocalExecutor::new();
        EXECUTOR.set(&executor, || match variant {
            "smol-parked" => future::block_on(executor.run(main)),
            _ => smol::block_on(executor.run(main)),
        })
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        EXECUTOR.with(|executor| executor.spawn(task))
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        EXECUTOR.with(|executor| executor.spawn(task)).detach();
    }

    async fn register_idle_sources() {
        workloads::net::register_idle_sources::<Self>().await;
    }
}

impl Timers for Smol {
    type Instant = Instant;

    fn now() -> Instant {
        Instant::now()
    }

    fn sleep(duration: Duration) -> impl Future + 'static {
        Timer::after(duration)
    }

    fn sleep_until(deadline: Instant) -> impl Future + 'static {
        Timer::at(deadline)
    }

    fn timeout<F: Future>(limit: Duration, work: F) -> impl Future<Output = Option<F::Output>> {
        future::or(map(work, Some), map(Timer::after(limit), |_| None))
    }
}

impl Pool for Smol {
    fn spawn_blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        smol::unblock(job)
    }
}

impl System for Smol {
    async fn read_file(path: PathBuf) -> Vec<u8> {
        smol::fs::read(path).await.unwrap()
    }

    async fn run_child(program: &str) -> bool {
        smol::process::Command::new(program).status().await.unwrap().success()
    }
}

borrowing_net!(Smol, accepted: |(stream, _)| stream, bind: .await);
