use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use socket2::{Domain, Socket, Type};

use super::race::{alternate_families, race};
use crate::net::ToSocketAddrs;
use crate::net::methods::halves::impl_stream;
use crate::net::methods::handle::impl_live_socket;
use crate::net::methods::options::{options, tcp_options};
use crate::net::socket::{Io, fail_in_pending};
use crate::runtime::Peer;
use crate::runtime::observe::Site;
use crate::sys::socket::open;

/// A TCP connection. The [module](crate::net) has an example.
pub struct TcpStream(pub(in crate::net) Io);

impl TcpStream {
    /// Connects to the first of the addresses that accepts, or gives the error of the last.
    ///
    /// When an address has been silent for 250 ms, the next is tried too, as in Node. If the last
    /// fails, those that are still silent get 1.5 s more.
    ///
    /// The caller resumes in the poll phase, or in the pending phase if the system refuses at once.
    #[track_caller]
    pub fn connect<A: ToSocketAddrs>(addr: A) -> impl Future<Output = io::Result<Self>> {
        let (target, site) = (addr.target(), Location::caller());
        async move {
            let needs_lookup = target.needs_lookup();
            let (first, mut others) = match target.resolve(site).await {
                Err(error) if !needs_lookup => return fail_in_pending(error, site).await,
                found => found?,
            };
            let connect = |address| {
                Self::connect_socket(
                    open(Domain::for_address(address), Type::STREAM),
                    address,
                    site,
                )
            };
            if others.is_empty() {
                return connect(first).await;
            }
            if needs_lookup {
                alternate_families(first, &mut others);
            }
            Box::pin(race(first, others, connect)).await
        }
    }

    pub(super) async fn connect_socket(
        socket: io::Result<Socket>,
        address: SocketAddr,
        site: Site,
    ) -> io::Result<Self> {
        let dialled =
            socket.and_then(|socket| Io::dial(socket, &address.into(), Peer::TcpStream, site));
        Io::connected(dialled, site).await.map(Self)
    }

    #[track_caller]
    fn adopt(socket: Socket, site: Site) -> io::Result<Self> {
        Io::adopt(socket, Peer::TcpStream, site).map(Self)
    }

    tcp_options!();
    options! {
        "IP_TTL": u32, ttl set_ttl = ttl_v4 set_ttl_v4;
        #[cfg(any(target_os = "linux", target_os = "android"))]
        "TCP_QUICKACK": bool, quickack set_quickack = tcp_quickack set_tcp_quickack;
    }
}

impl_stream!(TcpStream, SocketAddr);
impl_live_socket!(TcpStream.0, std::net::TcpStream, SocketAddr);
