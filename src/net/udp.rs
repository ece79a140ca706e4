use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use super::ToSocketAddrs;
use super::methods::*;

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
pub struct UdpSocket(Socket);

impl UdpSocket {
    /// Binds to the first of the addresses that will do. Port 0 asks for any free one.
    #[track_caller]
    pub fn bind<A: ToSocketAddrs>(addr: A) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        addr.target().try_each(site, move |address| {
            let handle = Handle::open(Domain::for_address(address), Type::DGRAM)?;
            handle.bind(&address.into())?;
            Socket::adopt(handle, Peer::Nobody, site).map(Self)
        })
    }

    /// Sets where [`Self::send`] sends, and from then on receives only from there.
    #[track_caller]
    pub fn connect<A: ToSocketAddrs>(&self, addr: A) -> impl Future<Output = io::Result<()>> {
        addr.target()
            .try_each(Location::caller(), |address| self.handle().set_peer(&address.into()))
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
            let address = address.into();
            awaited(site, |caller| self.0.send(caller, buf, Some(&address))).await
        }
    }

    /// Like [`Self::send_to`], but gives `WouldBlock` and does not wait.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        tried(self.0.send(Caller::Try, buf, Some(&target.into())))
    }

    /// Polls [`Self::send_to`]. Of all `poll_*` calls that send, only the latest is woken.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.0.send(Caller::Poll(cx.waker()), buf, Some(&target.into()))
    }

    /// Waits for a datagram and says who sent it, leaving it to be received.
    #[track_caller]
    pub fn peek_sender(&self) -> impl Future<Output = io::Result<SocketAddr>> {
        awaited(Location::caller(), |caller| self.next_sender(caller))
    }

    /// Like [`Self::peek_sender`], but gives `WouldBlock` and does not wait.
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        tried(self.next_sender(Caller::Try))
    }

    /// Polls [`Self::peek_sender`]. Of all `poll_*` calls that receive, only the latest is woken.
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.next_sender(Caller::Poll(cx.waker()))
    }

    fn next_sender(&self, caller: Caller<'_>) -> Poll<io::Result<SocketAddr>> {
        // With no room at all, some systems give no sender.
        let peeked = self.0.receive_from(caller, &mut UninitBuf::new(&mut [0]), true);
        peeked.map_ok(|(_, sender)| sender)
    }

    /// Joins a multicast group on the interface with this address, or on any if it is unspecified.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.handle().real("multicast")?.join_multicast_v4(&group, &interface)
    }

    /// Undoes [`Self::join_multicast_v4`].
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.handle().real("multicast")?.leave_multicast_v4(&group, &interface)
    }

    /// Joins a multicast group on the interface with this index, or on any if it is 0.
    pub fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.handle().real("multicast")?.join_multicast_v6(group, interface)
    }

    /// Undoes [`Self::join_multicast_v6`].
    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.handle().real("multicast")?.leave_multicast_v6(group, interface)
    }

    options! {
        "SO_BROADCAST": bool, broadcast set_broadcast = broadcast set_broadcast;
        "IP_TTL": u32, ttl set_ttl = ttl_v4 set_ttl_v4;
        "IP_MULTICAST_TTL": u32, multicast_ttl_v4 set_multicast_ttl_v4 = multicast_ttl_v4 set_multicast_ttl_v4;
        "IP_MULTICAST_LOOP": bool, multicast_loop_v4 set_multicast_loop_v4 = multicast_loop_v4 set_multicast_loop_v4;
        "IPV6_MULTICAST_LOOP": bool, multicast_loop_v6 set_multicast_loop_v6 = multicast_loop_v6 set_multicast_loop_v6;
    }
    routing_options!();
    datagram_methods!(SocketAddr);
}

impl_live_socket!(UdpSocket.0, Socket(Peer::Nobody), std::net::UdpSocket, SocketAddr);
