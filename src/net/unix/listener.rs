use std::path::Path;

use super::address::{SocketAddr, path_address};
use crate::net::UnixStream;
use crate::net::methods::*;

/// Accepts Unix streams. Dropping it leaves its file in place.
///
/// ```
/// use phaseloop::net::{UnixListener, UnixStream};
///
/// let path = std::env::temp_dir().join(format!("listener-{}", std::process::id()));
/// phaseloop::run(async {
///     let listener = UnixListener::bind(&path)?;
///     let _client = UnixStream::connect(&path).await?;
///     let (server, _address) = listener.accept().await?;
///     assert_eq!(server.local_addr()?.as_pathname(), Some(path.as_path()));
///     std::fs::remove_file(&path)
/// })
/// .unwrap();
/// ```
pub struct UnixListener(pub(in crate::net) Listener);

impl UnixListener {
    /// Listens at a path where there is no file yet. On Linux, one that begins with a zero byte
    /// is an abstract name.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::listen(&path_address(path)?)
    }

    /// Like [`Self::bind`], given an address.
    #[track_caller]
    pub fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        Self::listen(&address.to_system()?)
    }

    #[track_caller]
    fn listen(address: &socket2::SockAddr) -> io::Result<Self> {
        let handle = Handle::open(Domain::UNIX, Type::STREAM)?;
        handle.bind(address)?;
        Listener::listen(handle, u32::MAX, Peer::UnixListener, Location::caller()).map(Self)
    }

    accept_methods!(UnixStream, SocketAddr);
}

impl_live_socket!(
    UnixListener.0.socket,
    Listener(Peer::UnixListener),
    std::os::unix::net::UnixListener,
    SocketAddr
);
