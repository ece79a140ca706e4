use std::io;
use std::net::Shutdown;
use std::panic::Location;
use std::path::Path;
use std::task::{Context, Poll};

use socket2::{Domain, Type};

use super::address::{SocketAddr, task_key_of};
use crate::net::methods::datagram::impl_datagram;
use crate::net::methods::handle::impl_live_socket;
use crate::net::socket::Io;
use crate::sys::socket::{open, open_pair};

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
pub struct UnixDatagram(Io);

impl UnixDatagram {
    /// A socket at a path where there is no file yet.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = Self::unbound()?;
        socket.socket().bind(&task_key_of(path)?)?;
        Ok(socket)
    }

    /// A socket without an address.
    #[track_caller]
    pub fn unbound() -> io::Result<Self> {
        Self::adopt(open(Domain::UNIX, Type::DGRAM)?, Location::caller())
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (sockets, site) = (open_pair(Type::DGRAM)?, Location::caller());
        Ok((Self::adopt(sockets.0, site)?, Self::adopt(sockets.1, site)?))
    }

    /// Sets where [`Self::send`] sends, and from then on receives only from there.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.socket().connect(&task_key_of(path)?)
    }

    /// Sends one datagram, waiting while the receiver is full. It is cancel-safe.
    #[track_caller]
    pub fn send_to<P: AsRef<Path>>(
        &self,
        buf: &[u8],
        target: P,
    ) -> impl Future<Output = io::Result<usize>> {
        let (target, site) = (task_key_of(target), Location::caller());
        async move { self.0.send(buf, Some(&target?), site).await }
    }

    /// Like [`Self::send_to`], but gives `WouldBlock` and does not wait.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        self.0.try_send(buf, Some(&task_key_of(target)?))
    }

    /// Polls [`Self::send_to`]. Of all `poll_*` calls that send, only the latest is woken.
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        self.0.poll_send(cx, buf, Some(&task_key_of(target)?))
    }

    /// Stops receiving, sending or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket().shutdown(how)
    }
}

impl_datagram!(UnixDatagram, SocketAddr);
impl_live_socket!(UnixDatagram.0, std::os::unix::net::UnixDatagram, SocketAddr);
