use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use socket2::{Domain, Socket, Type};

use crate::net::acceptor::Acceptor;
use crate::net::methods::handle::{accept_methods, impl_live_socket};
use crate::net::methods::options::options;
use crate::net::{TcpStream, ToSocketAddrs};
use crate::runtime::Peer;
use crate::runtime::observe::Site;
use crate::sys::socket::{LARGEST_BACKLOG, open};

/// Accepts TCP connections. The [module](crate::net) has an example.
pub struct TcpListener(Acceptor);

impl TcpListener {
    /// Listens on the first of the addresses that will do. Port 0 asks for any free one.
    ///
    /// The backlog is as large as the system allows, and a port can be taken again as soon as
    /// its last listener is gone. For other settings, use [`TcpSocket`](crate::net::TcpSocket).
    #[track_caller]
    pub fn bind<A: ToSocketAddrs>(addr: A) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        addr.target().try_each(site, move |address| {
            let socket = open(Domain::for_address(address), Type::STREAM)?;
            // On Windows this would let two listeners share the port.
            #[cfg(unix)]
            socket.set_reuse_address(true)?;
            socket.bind(&address.into())?;
            socket.listen(LARGEST_BACKLOG)?;
            Self::adopt(socket, site)
        })
    }

    #[track_caller]
    pub(super) fn adopt(socket: Socket, site: Site) -> io::Result<Self> {
        Acceptor::new(socket, [Peer::TcpListener, Peer::TcpStream], site).map(Self)
    }

    accept_methods!(TcpStream, SocketAddr);
    options! {
        "IP_TTL": u32, ttl set_ttl = ttl_v4 set_ttl_v4;
    }
}

impl_live_socket!(TcpListener.0.io, std::net::TcpListener, SocketAddr);
