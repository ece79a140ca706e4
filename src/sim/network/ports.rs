//! Which socket has which port on which host.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;

use rustix::io::Errno;

use super::address::covers;
use super::{HostId, SocketId};
use crate::util::Map;

/// As on Linux.
const EPHEMERAL: RangeInclusive<u16> = 32_768..=60_999;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Protocol {
    Tcp,
    Udp,
}

struct Binding {
    ip: IpAddr,
    socket: SocketId,
    shares_port: bool,
}

#[derive(Default)]
pub(super) struct Ports {
    bound: Map<u64, Vec<Binding>>,
    /// How many ephemeral ports each host has tried. They go round, so that a late packet for an
    /// old socket seldom finds a new one.
    tried: Vec<usize>,
}

#[inline]
fn key(host: HostId, protocol: Protocol, port: u16) -> u64 {
    u64::from(host.0) << 32 | (protocol as u64) << 16 | u64::from(port)
}

impl Ports {
    /// Returns the port, which is a free one if `address` has none.
    pub(super) fn bind(
        &mut self,
        (host, protocol): (HostId, Protocol),
        address: SocketAddr,
        (socket, shares_port): (SocketId, bool),
    ) -> Result<u16, Errno> {
        let (ip, mut port) = (address.ip(), address.port());
        if port == 0 {
            port = self.free_port(host, protocol).ok_or(Errno::ADDRINUSE)?;
        }
        let bindings = self.bound.entry(key(host, protocol, port)).or_default();
        let collides = |other: &Binding| {
            (covers(other.ip, ip) || covers(ip, other.ip)) && !(shares_port && other.shares_port)
        };
        if bindings.iter().any(collides) {
            return Err(Errno::ADDRINUSE);
        }
        bindings.push(Binding { ip, socket, shares_port });
        Ok(port)
    }

    fn free_port(&mut self, host: HostId, protocol: Protocol) -> Option<u16> {
        if self.tried.len() <= host.index() {
            self.tried.resize(host.index() + 1, 0);
        }
        let tried = &mut self.tried[host.index()];
        let next = |_| {
            *tried += 1;
            EPHEMERAL.start() + (*tried % EPHEMERAL.len()) as u16
        };
        EPHEMERAL.map(next).find(|port| !self.bound.contains_key(&key(host, protocol, *port)))
    }

    pub(super) fn release(
        &mut self,
        (host, protocol): (HostId, Protocol),
        port: u16,
        socket: SocketId,
    ) {
        if let std::collections::hash_map::Entry::Occupied(mut bindings) =
            self.bound.entry(key(host, protocol, port))
        {
            bindings.get_mut().retain(|binding| binding.socket != socket);
            if bindings.get().is_empty() {
                bindings.remove();
            }
        }
    }

    /// The socket that takes a packet. Those that share a port divide the senders among them.
    #[inline]
    pub(super) fn find(
        &self,
        (host, protocol): (HostId, Protocol),
        target: SocketAddr,
        source: SocketAddr,
    ) -> Option<SocketId> {
        let bindings = self.bound.get(&key(host, protocol, target.port()))?;
        let mut takers = bindings.iter().filter(|binding| covers(binding.ip, target.ip()));
        let place = usize::from(source.port()).checked_rem(takers.clone().count())?;
        takers.nth(place).map(|binding| binding.socket)
    }
}
