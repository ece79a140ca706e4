//! From what users call an address to what the system does.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::panic::Location;
use std::task::Poll;
use std::{future, io};

use sealed::{Sealed, Target};

use crate::runtime::observe::Site;
use crate::runtime::with_loop;
use crate::schedule::start_job;

/// An address, or a host name with a port. Names are looked up on the thread pool, and spaces
/// around text are ignored. See [`lookup_host`] for an example.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

pub(super) mod sealed {
    use std::net::SocketAddr;

    pub trait Sealed {
        fn target(&self) -> Target;
    }

    #[derive(Debug)]
    pub enum Target {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        Name(String, u16),
        Malformed(String),
    }
}

macro_rules! literal_addresses {
    ($($type:ty),*) => {$(
        impl Sealed for $type {
            fn target(&self) -> Target {
                Target::One(SocketAddr::from(*self))
            }
        }
    )*};
}
literal_addresses!(SocketAddr, SocketAddrV4, SocketAddrV6);
literal_addresses!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        T::target(self)
    }
}

impl Sealed for [SocketAddr] {
    fn target(&self) -> Target {
        Target::Many(self.to_vec())
    }
}

impl Sealed for (&str, u16) {
    fn target(&self) -> Target {
        let host = self.0.trim();
        let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
        match host.parse::<IpAddr>() {
            Ok(ip) => (ip, self.1).target(),
            Err(_) => Target::Name(host.to_owned(), self.1),
        }
    }
}

impl Sealed for (String, u16) {
    fn target(&self) -> Target {
        (self.0.as_str(), self.1).target()
    }
}

impl Sealed for str {
    fn target(&self) -> Target {
        let text = self.trim();
        if let Ok(address) = text.parse() {
            return Target::One(address);
        }
        match text.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
            Some((host, Ok(port))) if !host.is_empty() => (host, port).target(),
            _ => Target::Malformed(self.to_owned()),
        }
    }
}

impl Sealed for String {
    fn target(&self) -> Target {
        self.as_str().target()
    }
}

impl Target {
    pub(super) fn needs_lookup(&self) -> bool {
        matches!(self, Self::Name(..))
    }

    /// Gives the first address, and the others.
    pub(super) async fn resolve(self, site: Site) -> io::Result<(SocketAddr, Vec<SocketAddr>)> {
        let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        let mut all = match self {
            Self::One(address) => return Ok((address, Vec::new())),
            Self::Many(all) => all,
            Self::Name(host, port) => look_up(host, port, site).await?,
            Self::Malformed(text) => {
                return invalid(format!(
                    "invalid socket address {text:?}: expected a host, a colon and a port up to 65535"
                ));
            }
        };
        if all.is_empty() {
            return invalid("could not resolve to any address".to_owned());
        }
        Ok((all.remove(0), all))
    }

    /// Gives the result for the first address that works, or else for the last.
    pub(super) async fn try_each<R>(
        self,
        site: Site,
        mut attempt: impl FnMut(SocketAddr) -> io::Result<R>,
    ) -> io::Result<R> {
        let (first, others) = self.resolve(site).await?;
        others.into_iter().fold(attempt(first), |result, next| result.or_else(|_| attempt(next)))
    }
}

async fn look_up(host: String, port: u16, site: Site) -> io::Result<Vec<SocketAddr>> {
    #[cfg(feature = "sim")]
    if let Some(found) = crate::sim::look_up(&host) {
        // A real lookup resumes in the poll phase too.
        let mut wait = crate::runtime::Wait::IDLE;
        future::poll_fn(|cx| with_loop(|core| wait.poll_next_phase(core, cx, site).map(Ok)))
            .await?;
        return Ok(vec![SocketAddr::new(found?, port)]);
    }
    let mut work = Some(move || match std::net::ToSocketAddrs::to_socket_addrs(&(&*host, port)) {
        Ok(found) => Ok(found.collect()),
        Err(error) => Err(io::Error::new(error.kind(), format!("{error} (for {host:?})"))),
    });
    let job = future::poll_fn(|_| {
        let work = work.take().expect("it is ready at the first poll");
        with_loop(|core| Poll::Ready(start_job(core, site, false, work)))
    });
    job.await?.await.map_err(|error| io::Error::other(error.to_string()))?
}

/// Gives the addresses of a host. A name resumes in the poll phase, and an address at once.
///
/// ```
/// phaseloop::run(async {
///     let mut found = phaseloop::net::lookup_host("localhost:80").await.unwrap();
///     assert!(found.all(|address| address.ip().is_loopback()));
/// });
/// ```
#[track_caller]
pub fn lookup_host<T: ToSocketAddrs>(
    host: T,
) -> impl Future<Output = io::Result<impl Iterator<Item = SocketAddr>>> {
    let found = host.target().resolve(Location::caller());
    async move { found.await.map(|(first, others)| std::iter::once(first).chain(others)) }
}
