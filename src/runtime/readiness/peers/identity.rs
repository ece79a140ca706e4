//! How a paused clock learns which descriptors are each other's peers.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::time::Duration;

use socket2::SockRef;

use super::{Link, Peer};
use crate::sys::socket::endpoint;
use crate::sys::{Borrowed, Descriptor, probe};

/// Gives `None` if the link cannot be told yet.
pub(super) fn identify(kind: Peer, source: Borrowed<'_>) -> Option<Link> {
    match kind {
        Peer::TcpStream => tcp_stream(source),
        Peer::TcpListener => tcp_listener(source),
        #[cfg(unix)]
        Peer::UnixStream => unix::stream(source),
        #[cfg(unix)]
        Peer::UnixListener => unix::listener(source),
        #[cfg(unix)]
        Peer::PipeSender => unix::pipe(source, true),
        #[cfg(unix)]
        Peer::PipeReceiver => unix::pipe(source, false),
        _ => Some(Link::Stranger),
    }
}

fn name_of(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// With no address, the listener takes all of this machine's.
fn tcp_listener_name(ip: Option<IpAddr>, port: u16) -> u64 {
    name_of(("tcp listener", ip, port))
}

fn tcp_listener(source: Borrowed<'_>) -> Option<Link> {
    let (ip, port) = endpoint(SockRef::from(&source).local_addr()).unzip();
    let name = tcp_listener_name(ip.filter(|ip| !ip.is_unspecified()), port.unwrap_or(0));
    Some(Link::Listener { name })
}

fn tcp_stream(source: Borrowed<'_>) -> Option<Link> {
    let socket = SockRef::from(&source);
    // Nagle's algorithm would hold small writes back for real time.
    let _ = socket.set_tcp_nodelay(true);
    let (local, peer @ (ip, port)) =
        (endpoint(socket.local_addr())?, endpoint(socket.peer_addr())?);
    let is_this_machine = ip.is_loopback() || ip == local.0;
    Some(Link::End {
        name: name_of(("tcp", local, peer)),
        peer: name_of(("tcp", peer, local)),
        listeners: [
            Some(tcp_listener_name(Some(ip), port)),
            is_this_machine.then(|| tcp_listener_name(None, port)),
        ],
        is_in_flight: Some(is_in_flight),
    })
}

/// Blocks for a moment, unless there is something to read sooner.
fn arrives_soon(receiver: &Descriptor) -> bool {
    let arrives = |source: Borrowed<'_>| probe(source, [true, false], Duration::from_millis(1));
    receiver.with_open(arrives).is_none_or(|found| found.is_any())
}

/// What was sent has all arrived once it is acknowledged, which the receiver can be made to do.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn is_in_flight(sender: &Descriptor, receiver: &Descriptor) -> bool {
    let is_owed = || sender.with_open(crate::sys::socket::has_unacknowledged) == Some(true);
    for _ in 0..1000 {
        if !is_owed() {
            return false;
        }
        receiver.with_open(|source| SockRef::from(&source).set_tcp_quickack(true));
        if is_owed() && arrives_soon(receiver) {
            break;
        }
    }
    true
}

/// Other systems cannot be made to acknowledge, so loopback is given time to deliver.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn is_in_flight(_: &Descriptor, receiver: &Descriptor) -> bool {
    arrives_soon(receiver)
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::sync::atomic::{AtomicU64, Ordering};

    use socket2::SockAddr;

    use super::{Borrowed, Link, Peer, SockRef, name_of};
    use crate::sys::socket::peer_credentials;

    /// Only Linux lets us find the other end of a descriptor that has no address.
    const IS_LINUX: bool = cfg!(any(target_os = "linux", target_os = "android"));

    /// Begins the abstract addresses that we give to sockets without one, and hide from users.
    const TAG: &str = "phaseloop-paused-";

    fn next_number() -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        COUNT.fetch_add(1, Ordering::Relaxed)
    }

    impl Peer {
        /// The kinds of two ends that were made together.
        pub(crate) fn twins(usual: [Self; 2]) -> [Self; 2] {
            if IS_LINUX {
                return usual;
            }
            let name = name_of(("twins", next_number()));
            [Self::Twin(name), Self::Twin(name ^ 1)]
        }

        /// Whether an abstract address is one that a paused clock gave, which users do not see.
        pub(crate) fn is_hidden_address(name: &[u8]) -> bool {
            name.starts_with(TAG.as_bytes())
        }
    }

    fn address_name(address: std::io::Result<SockAddr>) -> Option<u64> {
        let address = address.ok()?;
        let parts = (address.as_pathname(), address.as_abstract_namespace());
        (parts != (None, None)).then(|| name_of(parts))
    }

    pub(super) fn listener(source: Borrowed<'_>) -> Option<Link> {
        Some(Link::Listener {
            name: address_name(SockRef::from(&source).local_addr()).unwrap_or(0),
        })
    }

    pub(super) fn stream(source: Borrowed<'_>) -> Option<Link> {
        let (socket, process) = (SockRef::from(&source), std::process::id());
        let peer_process = peer_credentials(&socket).ok()?.2;
        if peer_process.is_some_and(|peer| peer as u32 != process) {
            return Some(Link::Stranger);
        }
        if IS_LINUX && address_name(socket.local_addr()).is_none() {
            let tag = format!("\0{TAG}{process}-{}", next_number());
            socket.bind(&SockAddr::unix(OsStr::from_bytes(tag.as_bytes())).ok()?).ok()?;
        }
        let (local, peer) = (address_name(socket.local_addr())?, address_name(socket.peer_addr())?);
        Some(Link::End {
            name: name_of(("unix", local, peer)),
            peer: name_of(("unix", peer, local)),
            listeners: [Some(peer), None],
            is_in_flight: None,
        })
    }

    /// The ends of a pipe are one file.
    pub(super) fn pipe(source: Borrowed<'_>, sends: bool) -> Option<Link> {
        let status = rustix::fs::fstat(source).ok()?;
        let name = |sends| name_of(("pipe", status.st_dev, status.st_ino, sends));
        Some(Link::between(name(sends), name(!sends)))
    }
}
