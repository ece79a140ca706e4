//! The addresses of simulated hosts.
//!
//! They lie within the real loopback range, so that nothing which escapes the simulation can leave
//! the machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// The first host has the address after this one.
const BASE: u32 = Ipv4Addr::new(127, 100, 0, 0).to_bits();

pub(crate) const MOST_HOSTS: usize = 65_000;

/// A host's place in the order of their creation. The body's host is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HostId(pub(crate) u32);

impl HostId {
    pub(crate) const BODY: Self = Self(0);

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn ip(self) -> IpAddr {
        Ipv4Addr::from_bits(BASE + 1 + self.0).into()
    }

    /// The host that would have this address, whether or not it has been created.
    #[inline]
    pub(crate) fn of(ip: IpAddr) -> Option<Self> {
        let IpAddr::V4(ip) = ip.to_canonical() else { return None };
        let number = ip.to_bits().checked_sub(BASE + 1)?;
        ((number as usize) < MOST_HOSTS).then_some(Self(number))
    }
}

/// Whether an address means whichever host uses it.
#[inline]
pub(super) fn is_local(ip: IpAddr) -> bool {
    let ip = ip.to_canonical();
    ip.is_unspecified() || ip.is_loopback() && HostId::of(ip).is_none()
}

/// Where a packet for `target` really goes: no address means loopback.
pub(super) fn destination(target: SocketAddr) -> SocketAddr {
    let ip = match target.ip().to_canonical() {
        IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, target.port())
}

/// The address that `host` sends from, on a socket that is bound to `bound`, to reach `target`.
pub(super) fn source(host: HostId, bound: SocketAddr, target: IpAddr) -> SocketAddr {
    let ip = match (bound.ip().to_canonical(), target) {
        (ip, _) if !ip.is_unspecified() => ip,
        (_, IpAddr::V6(_)) => Ipv6Addr::LOCALHOST.into(),
        (_, target) if is_local(target) => Ipv4Addr::LOCALHOST.into(),
        _ => host.ip(),
    };
    SocketAddr::new(ip, bound.port())
}

/// An IPv6 socket sees an IPv4 address as a mapped one.
#[inline]
pub(super) fn seen_by(is_v6: bool, address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if is_v6 => SocketAddr::new(ip.to_ipv6_mapped().into(), address.port()),
        _ => address,
    }
}

/// Whether a socket that is bound to `bound` takes packets for `target`.
#[inline]
pub(super) fn covers(bound: IpAddr, target: IpAddr) -> bool {
    let (bound, target) = (bound.to_canonical(), target.to_canonical());
    bound == target || bound.is_unspecified() && (bound.is_ipv6() || target.is_ipv4())
}
