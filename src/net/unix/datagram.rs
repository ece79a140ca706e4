use std::net::Shutdown;
use std::path::Path;

use super::address::{SocketAddr, path_address};
use crate::net::methods::*;

/// A Unix datagram socket. Every method takes `&self`, so tasks can share one.
///
/// ```
/// phaseloop::run(async {
///     let (left, right) = phaseloop::net::UnixDatagram::pair()?;
///     left.send(b"ping").await?;
///     assert_eq!(right.recv(&mut [0; 8]).await?, 4);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct UnixDatagram(pub(in crate::net) Socket);

impl UnixDatagram {
    /// A socket at a path where there is no file yet.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = Self::unbound()?;
        socket.handle().bind(&path_address(path)?)?;
        Ok(socket)
    }

    /// A socket without an address.
    #[track_caller]
    pub fn unbound() -> io::Result<Self> {
        Socket::adopt(Handle::open(Domain::UNIX, Type::DGRAM)?, Peer::Nobody, Location::caller())
            .map(Self)
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        Ok(Socket::pair(Type::DGRAM, [Peer::Nobody; 2], Location::caller())?.map(Self).into())
    }

    /// Sets where [`Self::send`] sends, and from then on receives only from there.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.handle().set_peer(&path_address(path)?)
    }

    /// Sends one datagram, waiting while the receiver is full. It is cancel-safe.
    #[track_caller]
    pub fn send_to<P: AsRef<Path>>(
        &self,
        buf: &[u8],
        target: P,
    ) -> impl Future<Output = io::Result<usize>> {
        let (target, site) = (path_address(target), Location::caller());
        async move {
            let target = target?;
            awaited(site, |caller| self.0.send(caller, buf, Some(&target))).await
        }
    }

    /// Like [`Self::send_to`], but gives `WouldBlock` and does not wait.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        tried(self.0.send(Caller::Try, buf, Some(&path_address(target)?)))
    }

    /// Polls [`Self::send_to`]. Of all `poll_*` calls that send, only the latest is woken.
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        self.0.send(Caller::Poll(cx.waker()), buf, Some(&path_address(target)?))
    }

    /// Stops receiving, sending or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.handle().shutdown(how)
    }

    datagram_methods!(SocketAddr);
}

impl_live_socket!(
    UnixDatagram.0,
    Socket(Peer::Nobody),
    std::os::unix::net::UnixDatagram,
    SocketAddr
);
