use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::panic::Location;
use std::task::{Context, Poll};

use socket2::{Domain, Socket, Type};

use super::ToSocketAddrs;
use super::methods::datagram::impl_datagram;
use super::methods::handle::impl_live_socket;
use super::methods::options::{options, routing_options};
use super::socket::{Address, Io};
use crate::runtime::Direction;
use crate::sys::socket::open;

/// A UDP socket. Every method takes `&self`, so tasks can share one.
///
/// ```
/// phaseloop::run(async {
///     let socket = phaseloop::net::UdpSocket::bind("127.0.0.1:0").await?;
///     let address = socket.local_addr()?;
///     socket.send_to(b"ping", address).await?;
///     assert_eq!(socket.recv_from(&mut [0; 8]).await?, (4, address));
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct UdpSocket(Io);

impl UdpSocket {
    /// Binds to the first of the addresses that will do. Port 0 asks for any free one.
    #[track_caller]
    pub fn bind<A: ToSocketAddrs>(addr: A) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        addr.target().try_each(site, move |address| {
            let socket = open(Domain::for_address(address), Type::DGRAM)?;
            socket.bind(&address.into())?;
            Self::adopt(socket, site)
        })
    }

    /// Sets where [`Self::send`] sends, and from then on receives only from there.
    #[track_caller]
    pub fn connect<A: ToSocketAddrs>(&self, addr: A) -> impl Future<Output = io::Result<()>> {
        addr.target().try_each(Location::caller(), |address| self.socket().connect(&address.into()))
    }

    /// Sends one datagram. Of several addresses it takes the first of this socket's family.
    /// It is cancel-safe.
    #[track_caller]
    pub fn send_to<A: ToSocketAddrs>(
        &self,
        buf: &[u8],
        addr: A,
    ) -> impl Future<Output = io::Result<usize>> {
        let (target, site) = (addr.target(), Location::caller());
        async move {
            let (mut address, others) = target.resolve(site).await?;
            if !others.is_empty() && address.is_ipv4() != self.local_addr()?.is_ipv4() {
                let is_other_family = |other: &SocketAddr| other.is_ipv4() != address.is_ipv4();
                address = others.into_iter().find(is_other_family).unwrap_or(address);
            }
            self.0.send(buf, Some(&address.into()), site).await
        }
    }

    /// Like [`Self::send_to`], but gives `WouldBlock` and does not wait.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.0.try_send(buf, Some(&target.into()))
    }

    /// Polls [`Self::send_to`]. Of all `poll_*` calls that send, only the latest is woken.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.0.poll_send(cx, buf, Some(&target.into()))
    }

    /// Waits for a datagram and says who sent it, leaving it to be received.
    #[track_caller]
    pub fn peek_sender(&self) -> impl Future<Output = io::Result<SocketAddr>> {
        let origin = (Direction::Read, Location::caller());
        async move { self.0.retry(origin, next_sender).await }
    }

    /// Like [`Self::peek_sender`], but gives `WouldBlock` and does not wait.
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        self.0.attempt(Direction::Read, next_sender)
    }

    /// Polls [`Self::peek_sender`]. Of all `poll_*` calls that receive, only the latest is woken.
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.0.poll_receive(cx, next_sender)
    }

    /// Joins a multicast group on the interface with this address, or on any if it is unspecified.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().join_multicast_v4(&group, &interface)
    }

    /// Undoes [`Self::join_multicast_v4`].
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().leave_multicast_v4(&group, &interface)
    }

    /// Joins a multicast group on the interface with this index, or on any if it is 0.
    pub fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().join_multicast_v6(group, interface)
    }

    /// Undoes [`Self::join_multicast_v6`].
    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().leave_multicast_v6(group, interface)
    }

    options! {
        "SO_BROADCAST": bool, broadcast set_broadcast = broadcast set_broadcast;
        "IP_TTL": u32, ttl set_ttl = ttl_v4 set_ttl_v4;
        "IP_MULTICAST_TTL": u32, multicast_ttl_v4 set_multicast_ttl_v4 = multicast_ttl_v4 set_multicast_ttl_v4;
        "IP_MULTICAST_LOOP": bool, multicast_loop_v4 set_multicast_loop_v4 = multicast_loop_v4 set_multicast_loop_v4;
        "IPV6_MULTICAST_LOOP": bool, multicast_loop_v6 set_multicast_loop_v6 = multicast_loop_v6 set_multicast_loop_v6;
    }
    routing_options!();
}

fn next_sender(socket: &Socket) -> io::Result<SocketAddr> {
    Address::from_system(socket.peek_sender()?)
}

impl_datagram!(UdpSocket, SocketAddr);
impl_live_socket!(UdpSocket.0, std::net::UdpSocket, SocketAddr);
