//! tokio, as a `LocalRuntime` (`tokio`) or a `LocalSet` (`tokio-localset`).

#[path = "../workloads/channels.rs"]
mod channels;
#[path = "../workloads/files.rs"]
mod files;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy, stdout};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::process::Command;
use tokio::runtime::{Builder, Handle, LocalOptions, LocalRuntime};
use tokio::sync::Notify;
use tokio::task::{self, JoinHandle, LocalSet, spawn_blocking};
use tokio::{fs, sync, time};

use crate::job::{Job, Report};
use crate::runtime::*;
use crate::support::future::{map, self_wake};
use crate::workloads;

struct Tokio;

async fn count_lines(file: fs::File) -> usize {
    let (mut lines, mut count) = (BufReader::new(file).lines(), 0);
    while lines.next_line().await.unwrap().is_some() {
        count += 1;
    }
    count
}

pub fn sample(job: Job) -> Report {
    if cfg!(feature = "tokio-paused") {
        return workloads::paused::run::<Tokio>(job);
    }
    match job.suite {
        "channels" => channels::run::<Tokio>(job),
        "files" => files::run::<Tokio>(job),
        "entries" => workloads::entries::run::<Tokio>(job),
        "threads" => workloads::threads::run::<Tokio>(job),
        "system" => workloads::system::run::<Tokio>(job),
        _ => workloads::run_common::<Tokio>(job),
    }
}

fn builder(needs: Needs) -> Builder {
    let mut builder = Builder::new_current_thread();
    match needs {
        Needs::Tasks => &mut builder,
        Needs::Timers => builder.enable_time(),
        Needs::Io => builder.enable_all(),
        #[cfg(feature = "tokio-paused")]
        Needs::PausedClock => builder.enable_time().start_paused(true),
        #[cfg(not(feature = "tokio-paused"))]
        Needs::PausedClock => crate::give_up("needs the `tokio-paused` feature"),
    };
    builder
}

fn local_runtime(needs: Needs) -> LocalRuntime {
    builder(needs).build_local(LocalOptions::default()).unwrap()
}

impl Runtime for Tokio {
    fn block_on<F: Future>(variant: &str, needs: Needs, main: F) -> F::Output {
        match variant {
            "tokio-localset" => LocalSet::new().block_on(&builder(needs).build().unwrap(), main),
            _ => local_runtime(needs).block_on(main),
        }
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        map(task::spawn_local(task), Result::unwrap)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        task::spawn_local(task);
    }

    async fn register_idle_sources() {
        workloads::net::register_idle_sources::<Self>().await;
    }
}

tokio_shaped!(Tokio);

impl Extended for Tokio {
    type Handle = Handle;

    fn next_tick(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize> {
        Self::spawn(task)
    }

    fn spawn_immediate(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize> {
        Self::spawn(task)
    }

    fn spawn_eager(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize> {
        Self::spawn(task)
    }

    fn spawn_abortable(task: impl Future<Output = ()> + 'static) -> impl Abort {
        task::spawn_local(task)
    }

    fn yield_to_next_tick() -> impl Future<Output = ()> {
        self_wake()
    }

    fn yield_to_microtask() -> impl Future<Output = ()> {
        self_wake()
    }

    fn yield_now() -> impl Future<Output = ()> {
        task::yield_now()
    }

    fn hook(_: Hook) -> impl AsyncFnMut() + 'static {
        task::yield_now
    }

    fn resettable_sleep(deadline: time::Instant) -> impl Reset<time::Instant> {
        time::sleep_until(deadline)
    }

    fn interval(period: Duration) -> impl AsyncFnMut() + 'static {
        let mut interval = time::interval(period);
        async move || _ = interval.tick().await
    }

    fn set_timeout(delay: Duration, callback: impl FnOnce() + 'static) -> impl FnOnce() {
        let timer = task::spawn_local(async move {
            time::sleep(delay).await;
            callback();
        });
        move || timer.abort()
    }

    fn set_interval(period: Duration, mut callback: impl FnMut() + 'static) -> impl FnOnce() {
        let timer = task::spawn_local(async move {
            loop {
                time::sleep(period).await;
                callback();
            }
        });
        move || timer.abort()
    }

    fn handle() -> Handle {
        Handle::current()
    }

    fn spawn_through(handle: &Handle, task: impl Future<Output = ()> + Send + 'static) {
        handle.spawn(task);
    }

    fn wakeup() -> (impl Fn() + Send + 'static, impl AsyncFnMut()) {
        let notify = Arc::new(Notify::new());
        let sender = notify.clone();
        (move || sender.notify_one(), async move || notify.notified().await)
    }

    fn stepped(needs: Needs, task: impl Future<Output = ()> + 'static) -> impl FnMut() {
        let runtime = local_runtime(needs);
        runtime.spawn_local(task);
        move || runtime.block_on(task::yield_now())
    }

    fn run_test(body: fn()) {
        builder(Needs::Io).build().unwrap().block_on(async { body() });
    }
}
