use std::io;
use std::panic::Location;
use std::path::Path;

use socket2::{Domain, SockAddr, Socket, Type};

use super::UCred;
use super::address::{SocketAddr, task_key_of};
use crate::net::methods::halves::impl_stream;
use crate::net::methods::handle::impl_live_socket;
use crate::net::socket::Io;
use crate::runtime::Peer;
use crate::runtime::observe::Site;
use crate::sys::socket::{open, open_pair, peer_credentials};

/// A connection between Unix sockets.
///
/// ```
/// use phaseloop::prelude::*;
///
/// phaseloop::run(async {
///     let (mut left, mut right) = phaseloop::net::UnixStream::pair()?;
///     left.write_all(b"hi").await?;
///     assert_eq!(right.read(&mut [0; 8]).await?, 2);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct UnixStream(pub(in crate::net) Io);

impl UnixStream {
    /// Connects to a listener. It resumes in the poll phase, or with an error in the pending phase.
    #[track_caller]
    pub fn connect<P: AsRef<Path>>(path: P) -> impl Future<Output = io::Result<Self>> {
        Self::connect_socket(Self::open, task_key_of(path), Location::caller())
    }

    /// Like [`Self::connect`], given an address.
    #[track_caller]
    pub fn connect_addr(address: &SocketAddr) -> impl Future<Output = io::Result<Self>> {
        Self::connect_socket(Self::open, address.to_system(), Location::caller())
    }

    fn open() -> io::Result<Socket> {
        open(Domain::UNIX, Type::STREAM)
    }

    pub(super) async fn connect_socket(
        socket: impl FnOnce() -> io::Result<Socket>,
        address: io::Result<SockAddr>,
        site: Site,
    ) -> io::Result<Self> {
        let dialled =
            address.and_then(|address| Io::dial(socket()?, &address, Peer::UnixStream, site));
        Io::connected(dialled, site).await.map(Self)
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (sockets, site) = (open_pair(Type::STREAM)?, Location::caller());
        let peers = Peer::twins([Peer::UnixStream; 2]);
        Ok((
            Self(Io::adopt(sockets.0, peers[0], site)?),
            Self(Io::adopt(sockets.1, peers[1], site)?),
        ))
    }

    #[track_caller]
    fn adopt(socket: Socket, site: Site) -> io::Result<Self> {
        Io::adopt(socket, Peer::UnixStream, site).map(Self)
    }

    /// Who is at the other end.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        peer_credentials(self.socket()).map(|(uid, gid, pid)| UCred { uid, gid, pid })
    }
}

impl_stream!(UnixStream, SocketAddr);
impl_live_socket!(UnixStream.0, std::os::unix::net::UnixStream, SocketAddr);
