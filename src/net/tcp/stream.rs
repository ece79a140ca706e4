use std::net::SocketAddr;

use super::race::{alternate_families, race};
use crate::net::ToSocketAddrs;
use crate::net::methods::*;

/// A TCP connection. The [module](crate::net) has an example.
pub struct TcpStream(pub(in crate::net) Socket);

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
        let connect = move |address: io::Result<SocketAddr>| {
            let request = address.map(|address| (None, address.into()));
            Socket::connect(request, (Self, Peer::TcpStream), site)
        };
        async move {
            let needs_lookup = target.needs_lookup();
            match target.resolve(site).await {
                Err(error) if needs_lookup => Err(error),
                Ok((first, mut others)) if !others.is_empty() => {
                    if needs_lookup {
                        alternate_families(first, &mut others);
                    }
                    Box::pin(race(first, others, |address| connect(Ok(address)))).await
                }
                found => connect(found.map(|(only, _)| only)).await,
            }
        }
    }

    tcp_options!();
    options! {
        "IP_TTL": u32, ttl set_ttl = ttl_v4 set_ttl_v4;
        #[cfg(any(target_os = "linux", target_os = "android"))]
        "TCP_QUICKACK": bool, quickack set_quickack = tcp_quickack set_tcp_quickack;
    }
}

impl_stream!(TcpStream, SocketAddr);
impl_live_socket!(TcpStream.0, Socket(Peer::TcpStream), std::net::TcpStream, SocketAddr);
