use std::path::Path;

use super::UCred;
use super::address::{SocketAddr, path_address};
use crate::net::methods::*;
use crate::sys::socket::peer_credentials;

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
pub struct UnixStream(pub(in crate::net) Socket);

impl UnixStream {
    /// Connects to a listener. It resumes in the poll phase, or with an error in the pending phase.
    #[track_caller]
    pub fn connect<P: AsRef<Path>>(path: P) -> impl Future<Output = io::Result<Self>> {
        let request = path_address(path).map(|address| (None, address));
        Socket::connect(request, (Self, Peer::UnixStream), Location::caller())
    }

    /// Like [`Self::connect`], given an address.
    #[track_caller]
    pub fn connect_addr(address: &SocketAddr) -> impl Future<Output = io::Result<Self>> {
        let request = address.to_system().map(|address| (None, address));
        Socket::connect(request, (Self, Peer::UnixStream), Location::caller())
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let peers = Peer::twins([Peer::UnixStream; 2]);
        Ok(Socket::pair(Type::STREAM, peers, Location::caller())?.map(Self).into())
    }

    /// Who is at the other end.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        peer_credentials(self.handle().os()).map(|(uid, gid, pid)| UCred { uid, gid, pid })
    }
}

impl_stream!(UnixStream, SocketAddr);
impl_live_socket!(
    UnixStream.0,
    Socket(Peer::UnixStream),
    std::os::unix::net::UnixStream,
    SocketAddr
);
