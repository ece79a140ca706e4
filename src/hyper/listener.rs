use std::io;
use std::task::{Context, Poll};

use crate::net::{TcpListener, TcpStream};

/// Where [`serve`](super::serve), which has an example, gets its connections.
pub trait Listener: 'static {
    /// A connection.
    type Stream;
    /// The address of a client.
    type Address;

    /// Takes the next connection. An error of the kind `InvalidInput` says that the listener itself
    /// is broken and stops the server, so no client must be able to cause one. After any other error
    /// the server asks again, and a listener that keeps failing should rest in between.
    fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Self::Stream, Self::Address)>>;
}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Address = std::net::SocketAddr;

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, Self::Address)>> {
        self.poll_accept(cx).map_ok(|(stream, address)| {
            // Or a body that follows its head waits for an acknowledgement. This fails only for a
            // client that has gone, which the first read finds out.
            let _ = stream.set_nodelay(true);
            (stream, address)
        })
    }
}

#[cfg(unix)]
impl Listener for crate::net::UnixListener {
    type Stream = crate::net::UnixStream;
    type Address = crate::net::unix::SocketAddr;

    fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Self::Stream, Self::Address)>> {
        self.poll_accept(cx)
    }
}
