//! Connected ends of every kind, and ways to watch them.

use std::pin::pin;
use std::time::Duration;

use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::time::timeout;
use phaseloop::{block_on, hooks};

pub(crate) const ANY_PORT: &str = "127.0.0.1:0";

pub(crate) type Writer = Box<dyn AsyncWrite + Unpin + Send>;
pub(crate) type Reader = Box<dyn AsyncRead + Unpin + Send>;

/// Runs `test` on a new loop, and fails it if it is stuck.
pub(crate) fn check<T>(test: impl Future<Output = T>) -> T {
    block_on(timeout(Duration::from_secs(240), test)).expect("the test is stuck")
}

pub(crate) async fn listener() -> TcpListener {
    TcpListener::bind(ANY_PORT).await.unwrap()
}

pub(crate) async fn dial(listener: &TcpListener) -> TcpStream {
    TcpStream::connect(listener.local_addr().unwrap()).await.unwrap()
}

/// The client, and the server.
pub(crate) async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = listener().await;
    (dial(&listener).await, listener.accept().await.unwrap().0)
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "its users are for Linux"))]
pub(crate) fn std_tcp_pair() -> (std::net::TcpStream, std::net::TcpStream) {
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (client, listener.accept().unwrap().0)
}

/// It is connected to itself.
pub(crate) async fn udp() -> UdpSocket {
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    socket.connect(socket.local_addr().unwrap()).await.unwrap();
    socket
}

/// TCP, and then a Unix stream and a pipe where the system has them.
pub(crate) async fn every_stream() -> Vec<(Writer, Reader)> {
    fn boxed(
        ends: (impl AsyncWrite + Unpin + Send + 'static, impl AsyncRead + Unpin + Send + 'static),
    ) -> (Writer, Reader) {
        (Box::new(ends.0), Box::new(ends.1))
    }
    vec![
        boxed(tcp_pair().await),
        #[cfg(unix)]
        boxed(phaseloop::net::UnixStream::pair().unwrap()),
        #[cfg(unix)]
        boxed(phaseloop::net::unix::pipe::pipe().unwrap()),
    ]
}

/// Two datagram sockets that are connected to each other.
#[cfg(unix)]
pub(crate) fn datagram_pair() -> (phaseloop::net::UnixDatagram, phaseloop::net::UnixDatagram) {
    phaseloop::net::UnixDatagram::pair().unwrap()
}

#[cfg(not(unix))]
pub(crate) fn datagram_pair() -> (UdpSocket, UdpSocket) {
    let [left, right] = [(); 2].map(|()| std::net::UdpSocket::bind(ANY_PORT).unwrap());
    left.connect(right.local_addr().unwrap())
        .and(right.connect(left.local_addr().unwrap()))
        .unwrap();
    (left.try_into().unwrap(), right.try_into().unwrap())
}

/// Gives the future's output, and the number of turns that it took.
pub(crate) async fn count_turns<T>(future: impl Future<Output = T>) -> (T, usize) {
    let (mut turns, mut prepare) = (0, hooks::prepare());
    let count = async {
        loop {
            prepare.next().await;
            turns += 1;
        }
    };
    let output = future.or(count).await;
    (output, turns)
}

/// Polls `wait`, which must not be ready, then runs `cause` and finishes waiting.
pub(crate) async fn waited<T>(wait: impl Future<Output = T>, cause: impl Future) -> T {
    let mut wait = pin!(wait);
    assert!(futures::poll!(&mut wait).is_pending());
    cause.await;
    wait.await
}
