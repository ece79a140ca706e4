use std::net::SocketAddr;

use crate::net::methods::*;
use crate::net::{TcpStream, ToSocketAddrs};
use crate::runtime::current;
use crate::runtime::observe::Site;

/// Accepts TCP connections. The [module](crate::net) has an example.
pub struct TcpListener(pub(in crate::net) Listener);

impl TcpListener {
    /// Listens on the first of the addresses that will do. Port 0 asks for any free one.
    ///
    /// The backlog is as large as the system allows, and a port can be taken again as soon as
    /// its last listener is gone. For other settings, use [`TcpSocket`](crate::net::TcpSocket).
    #[track_caller]
    pub fn bind<A: ToSocketAddrs>(addr: A) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        addr.target().try_each(site, move |address| {
            Self::listen_in_exploration(address, site)
                .unwrap_or_else(|| Self::listen(address, site))
        })
    }

    fn listen(address: SocketAddr, site: Site) -> io::Result<Self> {
        let handle = Handle::open(Domain::for_address(address), Type::STREAM)?;
        handle.reuse_address()?;
        handle.bind(&address.into())?;
        Listener::listen(handle, u32::MAX, Peer::TcpListener, site).map(Self)
    }

    /// Where any port will do, an exploration chooses it, so that its runs do not use them all up.
    fn listen_in_exploration(mut address: SocketAddr, site: Site) -> Option<io::Result<Self>> {
        let mut result = None;
        current::with(|core| {
            let core = core.filter(|core| address.port() == 0 && core.simulation().is_none())?;
            core.schedule_hook()?.choose_port(&mut |port| {
                address.set_port(port);
                let listener = result.insert(Self::listen(address, site)).as_ref().ok()?;
                Some(listener.local_addr().ok()?.port())
            });
            result
        })
    }

    accept_methods!(TcpStream, SocketAddr);
    options! {
        "IP_TTL": u32, ttl set_ttl = ttl_v4 set_ttl_v4;
    }
}

impl_live_socket!(
    TcpListener.0.socket,
    Listener(Peer::TcpListener),
    std::net::TcpListener,
    SocketAddr
);
