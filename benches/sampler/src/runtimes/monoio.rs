//! monoio, on epoll (`monoio`) or io_uring (`monoio-uring`).

use std::net::SocketAddr;
use std::time::Duration;

use monoio::io::{AsyncReadRent, AsyncWriteRentExt};
use monoio::net::udp::UdpSocket;
use monoio::net::{TcpListener, TcpStream};
use monoio::time::{self, Instant};
use monoio::{IoUringDriver, LegacyDriver, RuntimeBuilder};

use crate::job::{Job, Report};
use crate::runtime::*;
use crate::support::future::map;
use crate::workloads;

struct Monoio;

#[cfg(feature = "monoio-threads")]
pub fn sample(job: Job) -> Report {
    workloads::threads::run::<Monoio>(job)
}

#[cfg(not(feature = "monoio-threads"))]
pub fn sample(job: Job) -> Report {
    workloads::run_common::<Monoio>(job)
}

fn builder<D>() -> RuntimeBuilder<D> {
    let builder = RuntimeBuilder::new();
    #[cfg(feature = "monoio-threads")]
    let builder = builder.attach_thread_pool(Box::new(monoio::blocking::DefaultThreadPool::new(4)));
    builder
}

impl Runtime for Monoio {
    fn block_on<F: Future>(variant: &str, needs: Needs, main: F) -> F::Output {
        let (epoll, uring) = (builder::<LegacyDriver>, builder::<IoUringDriver>);
        match (variant, needs) {
            ("monoio-uring", Needs::Tasks) => started(uring().build()).block_on(main),
            ("monoio-uring", _) => started(uring().enable_timer().build()).block_on(main),
            (_, Needs::Tasks) => started(epoll().build()).block_on(main),
            _ => started(epoll().enable_timer().build()).block_on(main),
        }
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        monoio::spawn(task)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        monoio::spawn(task);
    }

    async fn register_idle_sources() {
        workloads::net::register_idle_sources::<Self>().await;
    }
}

impl Timers for Monoio {
    type Instant = Instant;

    fn now() -> Instant {
        Instant::now()
    }

    fn sleep(duration: Duration) -> impl Future + 'static {
        time::sleep(duration)
    }

    fn sleep_until(deadline: Instant) -> impl Future + 'static {
        time::sleep_until(deadline)
    }

    fn timeout<F: Future>(limit: Duration, work: F) -> impl Future<Output = Option<F::Output>> {
        map(time::timeout(limit, work), Result::ok)
    }
}

#[cfg(feature = "monoio-threads")]
impl Pool for Monoio {
    fn spawn_blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        map(monoio::spawn_blocking(job), Result::unwrap)
    }
}

impl Net for Monoio {
    type Listener = TcpListener;
    type Stream = TcpStream;
    type Udp = UdpSocket;

    async fn listen(address: SocketAddr) -> (TcpListener, SocketAddr) {
        // With the default, a listener may be given a port that it then shares with another.
        let options = monoio::net::ListenerOpts::new().reuse_port(false);
        with_address(TcpListener::bind_with_config(address, &options), TcpListener::local_addr)
    }

    async fn accept(listener: &TcpListener) -> TcpStream {
        listener.accept().await.unwrap().0
    }

    async fn connect(address: SocketAddr) -> TcpStream {
        TcpStream::connect_addr(address).await.unwrap()
    }

    fn set_nodelay(stream: &TcpStream) {
        stream.set_nodelay(true).unwrap();
    }

    async fn read(stream: &mut TcpStream, buffer: Buffer) -> (usize, Buffer) {
        let (length, buffer) = stream.read(buffer).await;
        (length.unwrap(), buffer)
    }

    async fn write_all(stream: &mut TcpStream, buffer: Buffer) -> Buffer {
        succeeded(stream.write_all(buffer).await)
    }

    async fn bind_udp(address: SocketAddr) -> (UdpSocket, SocketAddr) {
        with_address(UdpSocket::bind(address), UdpSocket::local_addr)
    }

    async fn send_to(socket: &UdpSocket, buffer: Buffer, target: SocketAddr) -> Buffer {
        succeeded(socket.send_to(buffer, target).await)
    }

    async fn receive(socket: &UdpSocket, buffer: Buffer) -> Buffer {
        succeeded(socket.recv_from(buffer).await)
    }
}

fn succeeded<T>((result, buffer): monoio::BufResult<T, Buffer>) -> Buffer {
    result.unwrap();
    buffer
}
