//! phaseloop, with its default settings.

#[path = "../workloads/channels.rs"]
mod channels;
#[path = "../workloads/files.rs"]
mod files;

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::io::{BufReader, copy};
use futures_util::{AsyncBufReadExt, TryStreamExt};
use phaseloop::io::stdout;
use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::prelude::{AsyncReadExt, AsyncWriteExt};
use phaseloop::process::Command;
use phaseloop::testing::Runner;
use phaseloop::{Builder, Handle, JoinHandle, Tier, Wait, fs, hooks, spawn_blocking, sync, time};

use crate::job::{Job, Report};
use crate::runtime::*;
use crate::support::future::map;
use crate::workloads;

struct Phaseloop;

async fn count_lines(file: fs::File) -> usize {
    let (mut lines, mut count) = (BufReader::new(file).lines(), 0);
    while lines.try_next().await.unwrap().is_some() {
        count += 1;
    }
    count
}

pub fn sample(job: Job) -> Report {
    match job.suite {
        "paused" => workloads::paused::run::<Phaseloop>(job),
        "channels" => channels::run::<Phaseloop>(job),
        "files" => files::run::<Phaseloop>(job),
        "entries" => workloads::entries::run::<Phaseloop>(job),
        "threads" => workloads::threads::run::<Phaseloop>(job),
        "system" => workloads::system::run::<Phaseloop>(job),
        _ => workloads::run_common::<Phaseloop>(job),
    }
}

impl Runtime for Phaseloop {
    fn block_on<F: Future>(_: &str, needs: Needs, main: F) -> F::Output {
        match needs {
            Needs::PausedClock => started(Builder::new().start_paused(true).build()).block_on(main),
            _ => phaseloop::block_on(main),
        }
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        map(phaseloop::spawn(task), Result::unwrap)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        phaseloop::spawn(task);
    }

    async fn register_idle_sources() {
        workloads::net::register_idle_sources::<Self>().await;
    }
}

tokio_shaped!(Phaseloop);

impl Extended for Phaseloop {
    type Handle = Handle;

    fn next_tick(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize> {
        map(phaseloop::next_tick(task), Result::unwrap)
    }

    fn spawn_immediate(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize> {
        map(phaseloop::spawn_immediate(task), Result::unwrap)
    }

    fn spawn_eager(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize> {
        map(phaseloop::spawn_eager(task), Result::unwrap)
    }

    fn spawn_abortable(task: impl Future<Output = ()> + 'static) -> impl Abort {
        phaseloop::spawn(task)
    }

    fn yield_to_next_tick() -> impl Future<Output = ()> {
        phaseloop::yield_to(Tier::NextTick)
    }

    fn yield_to_microtask() -> impl Future<Output = ()> {
        phaseloop::yield_to(Tier::Microtask)
    }

    fn yield_now() -> impl Future<Output = ()> {
        phaseloop::yield_now()
    }

    fn hook(hook: Hook) -> impl AsyncFnMut() + 'static {
        let mut stream = match hook {
            Hook::Idle => hooks::idle(),
            Hook::Prepare => hooks::prepare(),
            Hook::Check => hooks::check(),
        };
        async move || stream.tick().await
    }

    fn resettable_sleep(deadline: time::Instant) -> impl Reset<time::Instant> {
        time::sleep_until(deadline)
    }

    fn interval(period: Duration) -> impl AsyncFnMut() + 'static {
        let mut interval = time::interval(period);
        async move || _ = interval.tick().await
    }

    fn set_timeout(delay: Duration, callback: impl FnOnce() + 'static) -> impl FnOnce() {
        let timer = phaseloop::set_timeout(delay, callback);
        move || timer.cancel()
    }

    fn set_interval(period: Duration, callback: impl FnMut() + 'static) -> impl FnOnce() {
        let timer = phaseloop::set_interval(period, callback);
        move || timer.cancel()
    }

    fn handle() -> Handle {
        Handle::current()
    }

    fn spawn_through(handle: &Handle, task: impl Future<Output = ()> + Send + 'static) {
        handle.spawn(task);
    }

    fn wakeup() -> (impl Fn() + Send + 'static, impl AsyncFnMut()) {
        let (sender, mut wakeups) = phaseloop::wakeup();
        (move || sender.send(), async move || wakeups.recv().await.unwrap())
    }

    fn stepped(_: Needs, task: impl Future<Output = ()> + 'static) -> impl FnMut() {
        let event_loop = started(Builder::new().build());
        event_loop.enter(|| Self::detach(task));
        move || _ = event_loop.turn(Wait::No)
    }

    fn run_test(body: fn()) {
        Runner::new().run(|| async move { body() });
    }
}
