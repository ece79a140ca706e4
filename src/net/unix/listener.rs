use std::io;
use std::panic::Location;
use std::path::Path;

use socket2::{Domain, SockAddr, Socket, Type};

use super::address::{SocketAddr, task_key_of};
use crate::net::UnixStream;
use crate::net::acceptor::Acceptor;
use crate::net::methods::handle::{accept_methods, impl_live_socket};
use crate::runtime::Peer;
use crate::runtime::observe::Site;
use crate::sys::socket::{LARGEST_BACKLOG, open};

/// Accepts Unix streams. Dropping it leaves its file in place.
///
/// ```
/// use phaseloop::net::{UnixListener, UnixStream};
///
/// let path = std::env::temp_dir().join(format!("listener-{}", std::process::id()));
/// phaseloop::run(async {
///     let listener = UnixListener::bind(&path)?;
///     let _client = UnixStream::connect(&path).await?;
///     let (_server, _address) = listener.accept().await?;
///     std::fs::remove_file(&path)
/// })
/// .unwrap();
/// ```
pub struct UnixListener(Acceptor);

impl UnixListener {
    /// Listens at a path where there is no file yet. On Linux, one that begins with a zero byte
    /// is an abstract name.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::listen(&task_key_of(path)?, Location::caller())
    }

    /// Like [`Self::bind`], given an address.
    #[track_caller]
    pub fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        Self::listen(&address.to_system()?, Location::caller())
    }

    #[track_caller]
    fn listen(address: &SockAddr, site: Site) -> io::Result<Self> {
        let socket = open(Domain::UNIX, Type::STREAM)?;
        socket.bind(address)?;
        socket.listen(LARGEST_BACKLOG)?;
        Self::adopt(socket, site)
    }

    #[track_caller]
    pub(super) fn adopt(socket: Socket, site: Site) -> io::Result<Self> {
        Acceptor::new(socket, [Peer::UnixListener, Peer::UnixStream], site).map(Self)
    }

    accept_methods!(UnixStream, SocketAddr);
}

impl_live_socket!(UnixListener.0.io, std::os::unix::net::UnixListener, SocketAddr);
