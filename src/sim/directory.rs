//! The hosts' names, which the loop and its pool jobs both look up.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Mutex;

use super::network::HostId;
use crate::sys::simulated::Addresses;
use crate::util::Map;
use crate::util::shim::unpoison;

#[derive(Default)]
pub(super) struct Directory {
    /// In lower case.
    names: Mutex<Map<String, HostId>>,
    /// The addresses that real sockets were meant to have, by the identity of each.
    intended_addresses: Mutex<Map<u64, SocketAddr>>,
}

impl Directory {
    pub(super) fn insert(&self, name: &str, host: HostId) {
        unpoison(self.names.lock()).insert(name.to_ascii_lowercase(), host);
    }

    pub(super) fn find(&self, name: &str) -> Option<HostId> {
        unpoison(self.names.lock()).get(&name.to_ascii_lowercase()).copied()
    }

    pub(super) fn take_intended_address(&self, identity: u64) -> Option<SocketAddr> {
        unpoison(self.intended_addresses.lock()).remove(&identity)
    }
}

impl Addresses for Directory {
    fn look_up(&self, name: &str) -> Option<IpAddr> {
        let name = name.strip_suffix('.').unwrap_or(name);
        let own = || name.eq_ignore_ascii_case("localhost").then_some(Ipv4Addr::LOCALHOST.into());
        self.find(name).map(HostId::ip).or_else(own)
    }

    fn is_simulated(&self, ip: IpAddr) -> bool {
        HostId::of(ip).is_some()
    }

    fn note_bind(&self, identity: u64, address: SocketAddr) {
        unpoison(self.intended_addresses.lock()).insert(identity, address);
    }
}
