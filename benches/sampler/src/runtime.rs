//! What the workloads ask of a runtime. Calls are static, and nothing here boxes.

use std::fmt::{Debug, Display};
use std::net::SocketAddr;
use std::ops::{Add, Sub};
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Duration;

/// What a workload uses. A peer that can leave the rest out does, since it is faster that way.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Tasks,
    Timers,
    PausedClock,
    Io,
}

pub trait Runtime: 'static {
    /// Creates a runtime, runs `main` and drops it. `variant` is its name on the command line.
    fn block_on<F: Future>(variant: &str, needs: Needs, main: F) -> F::Output;

    /// The handle must be awaited or kept: some runtimes cancel the task when it is dropped.
    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static;

    fn detach(task: impl Future<Output = ()> + 'static);

    /// Leaves an idle socket and a far-off timer registered.
    async fn register_idle_sources();
}

pub trait Timers: Runtime {
    /// The runtime's own type, so that none pays for a conversion.
    type Instant: Copy + Ord + Add<Duration, Output = Self::Instant> + Sub<Output = Duration>;

    fn now() -> Self::Instant;
    fn sleep(duration: Duration) -> impl Future + 'static;
    fn sleep_until(deadline: Self::Instant) -> impl Future + 'static;
    fn timeout<F: Future>(limit: Duration, work: F) -> impl Future<Output = Option<F::Output>>;
}

pub trait Pool: Runtime {
    fn spawn_blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize>;
}

pub trait System: Runtime {
    async fn read_file(path: PathBuf) -> Vec<u8>;
    /// Runs a program to its end, and says whether it succeeded.
    async fn run_child(program: &str) -> bool;
}

/// Buffers are passed by value and handed back, which suits readiness and io_uring alike.
pub type Buffer = Box<[u8]>;

/// Sockets on loopback. Any error is a panic.
pub trait Net: Runtime {
    type Listener: 'static;
    type Stream: 'static;
    type Udp: 'static;

    async fn listen(address: SocketAddr) -> (Self::Listener, SocketAddr);
    async fn accept(listener: &Self::Listener) -> Self::Stream;
    async fn connect(address: SocketAddr) -> Self::Stream;
    fn set_nodelay(stream: &Self::Stream);
    async fn read(stream: &mut Self::Stream, buffer: Buffer) -> (usize, Buffer);
    async fn write_all(stream: &mut Self::Stream, buffer: Buffer) -> Buffer;

    async fn bind_udp(address: SocketAddr) -> (Self::Udp, SocketAddr);
    async fn send_to(socket: &Self::Udp, buffer: Buffer, target: SocketAddr) -> Buffer;
    async fn receive(socket: &Self::Udp, buffer: Buffer) -> Buffer;
}

/// The rest of phaseloop's ways in. tokio stands beside each with its nearest equivalent.
pub trait Extended: Timers {
    type Handle: Send + 'static;

    fn next_tick(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize>;
    fn spawn_immediate(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize>;
    fn spawn_eager(task: impl Future<Output = usize> + 'static) -> impl Future<Output = usize>;
    fn spawn_abortable(task: impl Future<Output = ()> + 'static) -> impl Abort;

    fn yield_to_next_tick() -> impl Future<Output = ()>;
    fn yield_to_microtask() -> impl Future<Output = ()>;
    /// Resumes after the runtime has looked for I/O.
    fn yield_now() -> impl Future<Output = ()>;
    /// Each call of the result waits for the hook's next run.
    fn hook(hook: Hook) -> impl AsyncFnMut() + 'static;

    fn resettable_sleep(deadline: Self::Instant) -> impl Reset<Self::Instant>;
    /// Each call of the result waits for a tick.
    fn interval(period: Duration) -> impl AsyncFnMut() + 'static;
    /// Calling the result cancels the timer; dropping it does not.
    fn set_timeout(delay: Duration, callback: impl FnOnce() + 'static) -> impl FnOnce();
    fn set_interval(period: Duration, callback: impl FnMut() + 'static) -> impl FnOnce();

    fn handle() -> Self::Handle;
    fn spawn_through(handle: &Self::Handle, task: impl Future<Output = ()> + Send + 'static);
    /// A signal for any thread to send, and the wait for it.
    fn wakeup() -> (impl Fn() + Send + 'static, impl AsyncFnMut());

    /// Creates a runtime with one task. Each call of the result runs a turn without sleeping.
    fn stepped(needs: Needs, task: impl Future<Output = ()> + 'static) -> impl FnMut();
    /// Does what the runtime's test attribute does.
    fn run_test(body: fn());
}

#[derive(Clone, Copy)]
pub enum Hook {
    Idle,
    Prepare,
    Check,
}

pub trait Abort {
    fn abort(&self);
    async fn was_cancelled(self) -> bool;
}

pub trait Reset<Instant>: Future {
    fn reset(self: Pin<&mut Self>, deadline: Instant);
}

/// The runtime, unless the machine cannot run it, as when io_uring is turned off.
pub fn started<T>(runtime: Result<T, impl Display>) -> T {
    runtime.unwrap_or_else(|error| crate::give_up(format!("cannot start: {error}")))
}

/// A newly bound socket, and the address that it got.
pub fn with_address<S, E: Debug>(
    socket: Result<S, E>,
    local_addr: fn(&S) -> Result<SocketAddr, E>,
) -> (S, SocketAddr) {
    let socket = socket.unwrap();
    let address = local_addr(&socket).unwrap();
    (socket, address)
}
