use std::io;
use std::panic::Location;
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::address::{SocketAddr, task_key_of};
use crate::net::methods::handle::impl_unused_socket;
use crate::net::{UnixDatagram, UnixListener, UnixStream};
use crate::sys::socket::{LARGEST_BACKLOG, nonblocking, open};

/// A Unix socket that can be set up before it is used.
///
/// ```
/// let socket = phaseloop::net::UnixSocket::new_datagram().unwrap();
/// assert!(socket.datagram().is_ok());
/// ```
pub struct UnixSocket(Socket);

impl UnixSocket {
    /// A socket that will listen or connect.
    pub fn new_stream() -> io::Result<Self> {
        open(Domain::UNIX, Type::STREAM).map(Self)
    }

    /// A socket that will become a [`UnixDatagram`].
    pub fn new_datagram() -> io::Result<Self> {
        open(Domain::UNIX, Type::DGRAM).map(Self)
    }

    /// Gives it a path where there is no file yet.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.bind(&task_key_of(path)?)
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
        let socket = self.into_kind(Type::STREAM, "listen")?;
        socket.listen(backlog.try_into().unwrap_or(LARGEST_BACKLOG))?;
        UnixListener::adopt(socket, Location::caller())
    }

    /// Connects, as [`UnixStream::connect`] does.
    #[track_caller]
    pub fn connect(self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<UnixStream>> {
        let socket = || self.into_kind(Type::STREAM, "connect");
        UnixStream::connect_socket(socket, task_key_of(path), Location::caller())
    }

    /// Puts a datagram socket to use.
    #[track_caller]
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        UnixDatagram::adopt(self.into_kind(Type::DGRAM, "datagram")?, Location::caller())
    }

    fn into_kind(self, wanted: Type, method: &str) -> io::Result<Socket> {
        let is_datagram = self.0.r#type()? == Type::DGRAM;
        if is_datagram != (wanted == Type::DGRAM) {
            let kind = if is_datagram { "datagram" } else { "stream" };
            return Err(io::Error::other(format!("{method} cannot be called on a {kind} socket")));
        }
        nonblocking(self.0)
    }
}

impl_unused_socket!(UnixSocket, SocketAddr);
