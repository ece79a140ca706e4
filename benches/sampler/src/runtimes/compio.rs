//! compio, on io_uring.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use compio::io::{AsyncRead, AsyncWriteExt};
use compio::net::{TcpListener, TcpStream, UdpSocket};
use compio::{runtime, time};

use crate::job::{Job, Report};
use crate::runtime::*;
use crate::support::future::map;
use crate::workloads;

struct Compio;

pub fn sample(job: Job) -> Report {
    match job.suite {
        "threads" => workloads::threads::run::<Compio>(job),
        "system" => workloads::system::run::<Compio>(job),
        _ => workloads::run_common::<Compio>(job),
    }
}

impl Runtime for Compio {
    fn block_on<F: Future>(_: &str, _: Needs, main: F) -> F::Output {
        started(runtime::Runtime::new()).block_on(main)
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        map(runtime::spawn(task), Result::unwrap)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        runtime::spawn(task).detach();
    }

    async fn register_idle_sources() {
        workloads::net::register_idle_sources::<Self>().await;
    }
}

impl Timers for Compio {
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

impl Pool for Compio {
    fn spawn_blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        map(runtime::spawn_blocking(job), Result::unwrap)
    }
}

impl System for Compio {
    async fn read_file(path: PathBuf) -> Vec<u8> {
        compio::fs::read(path).await.unwrap()
    }

    async fn run_child(program: &str) -> bool {
        compio::process::Command::new(program).status().await.unwrap().success()
    }
}

impl Net for Compio {
    type Listener = TcpListener;
    type Stream = TcpStream;
    type Udp = UdpSocket;

    async fn listen(address: SocketAddr) -> (TcpListener, SocketAddr) {
        with_address(TcpListener::bind(address).await, TcpListener::local_addr)
    }

    async fn accept(listener: &TcpListener) -> TcpStream {
        listener.accept().await.unwrap().0
    }

    async fn connect(address: SocketAddr) -> TcpStream {
        TcpStream::connect(address).await.unwrap()
    }

    fn set_nodelay(stream: &TcpStream) {
        stream.set_nodelay(true).unwrap();
    }

    async fn read(stream: &mut TcpStream, buffer: Buffer) -> (usize, Buffer) {
        stream.read(buffer).await.unwrap()
    }

    async fn write_all(stream: &mut TcpStream, buffer: Buffer) -> Buffer {
        stream.write_all(buffer).await.unwrap().1
    }

    async fn bind_udp(address: SocketAddr) -> (UdpSocket, SocketAddr) {
        with_address(UdpSocket::bind(address).await, UdpSocket::local_addr)
    }

    async fn send_to(socket: &UdpSocket, buffer: Buffer, target: SocketAddr) -> Buffer {
        socket.send_to(buffer, target).await.unwrap().1
    }

    async fn receive(socket: &UdpSocket, buffer: Buffer) -> Buffer {
        socket.recv_from(buffer).await.unwrap().1
    }
}
