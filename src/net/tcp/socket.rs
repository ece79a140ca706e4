use std::net::SocketAddr;

use crate::net::methods::*;
use crate::net::{TcpListener, TcpStream};

/// A TCP socket that can be set up before it listens or connects.
///
/// ```
/// phaseloop::run(async {
///     let socket = phaseloop::net::TcpSocket::new_v4()?;
///     socket.set_keepalive(true)?;
///     socket.bind("127.0.0.1:0".parse().unwrap())?;
///     assert!(socket.keepalive()?);
///     assert_ne!(socket.listen(128)?.local_addr()?.port(), 0);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct TcpSocket(Handle);

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        Handle::open(Domain::IPV4, Type::STREAM).map(Self)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        Handle::open(Domain::IPV6, Type::STREAM).map(Self)
    }

    /// Takes a socket that is not yet connected.
    pub fn from_std_stream(stream: std::net::TcpStream) -> Self {
        Self(Handle::from_os(stream))
    }

    /// Gives the socket a local address.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.0.bind(&addr.into())
    }

    /// Connects, as [`TcpStream::connect`] does.
    #[track_caller]
    pub fn connect(self, addr: SocketAddr) -> impl Future<Output = io::Result<TcpStream>> {
        let request = Ok((Some(self.0), addr.into()));
        Socket::connect(request, (TcpStream, Peer::TcpStream), Location::caller())
    }

    /// Listens, with room for `backlog` connections that have not been accepted.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        Listener::listen(self.0.nonblocking()?, backlog, Peer::TcpListener, Location::caller())
            .map(TcpListener)
    }

    options! {
        "SO_KEEPALIVE": bool, keepalive set_keepalive = keepalive set_keepalive;
        "SO_REUSEADDR": bool, reuseaddr set_reuseaddr = reuse_address set_reuse_address;
        #[cfg(all(unix, not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))))]
        "SO_REUSEPORT": bool, reuseport set_reuseport = reuse_port set_reuse_port;
        "SO_SNDBUF": u32, send_buffer_size set_send_buffer_size = send_buffer_size set_send_buffer_size;
        "SO_RCVBUF": u32, recv_buffer_size set_recv_buffer_size = recv_buffer_size set_recv_buffer_size;
    }
    tcp_options!();
    routing_options!();
}

impl_unused_socket!(TcpSocket, SocketAddr);
