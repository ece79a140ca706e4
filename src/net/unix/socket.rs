use std::path::Path;

use super::address::{SocketAddr, path_address};
use crate::net::methods::*;
use crate::net::{UnixDatagram, UnixListener, UnixStream};

/// A Unix socket that can be set up before it is used.
///
/// ```
/// let socket = phaseloop::net::UnixSocket::new_datagram().unwrap();
/// assert!(socket.datagram().is_ok());
/// ```
pub struct UnixSocket(Handle);

impl UnixSocket {
    /// A socket that will listen or connect.
    pub fn new_stream() -> io::Result<Self> {
        Handle::open(Domain::UNIX, Type::STREAM).map(Self)
    }

    /// A socket that will become a [`UnixDatagram`].
    pub fn new_datagram() -> io::Result<Self> {
        Handle::open(Domain::UNIX, Type::DGRAM).map(Self)
    }

    /// Gives the socket a path where there is no file yet.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.bind(&path_address(path)?)
    }

    /// Sets the mode that [`Self::bind`] will give the file, less the process's umask.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn set_permissions(&self, permissions: super::Permissions) -> io::Result<()> {
        if !self.local_addr()?.is_unnamed() {
            return Err(io::Error::other("set_permissions cannot be called on a bound socket"));
        }
        Ok(rustix::fs::fchmod(&self.0, rustix::fs::Mode::from_raw_mode(permissions.mode()))?)
    }

    /// Listens, with room for `backlog` connections that have not been accepted.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        let handle = self.into_kind(Type::STREAM, "listen")?.nonblocking()?;
        Listener::listen(handle, backlog, Peer::UnixListener, Location::caller()).map(UnixListener)
    }

    /// Connects, as [`UnixStream::connect`] does.
    #[track_caller]
    pub fn connect(self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<UnixStream>> {
        let handle = self.into_kind(Type::STREAM, "connect");
        let request = path_address(path).and_then(|address| Ok((Some(handle?), address)));
        Socket::connect(request, (UnixStream, Peer::UnixStream), Location::caller())
    }

    /// Puts a datagram socket to use.
    #[track_caller]
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        let handle = self.into_kind(Type::DGRAM, "datagram")?.nonblocking()?;
        Socket::adopt(handle, Peer::Nobody, Location::caller()).map(UnixDatagram)
    }

    fn into_kind(self, wanted: Type, method: &str) -> io::Result<Handle> {
        let is_datagram = self.0.os().r#type()? == Type::DGRAM;
        if is_datagram != (wanted == Type::DGRAM) {
            let kind = if is_datagram { "datagram" } else { "stream" };
            return Err(io::Error::other(format!("{method} cannot be called on a {kind} socket")));
        }
        Ok(self.0)
    }
}

impl_unused_socket!(UnixSocket, SocketAddr);
