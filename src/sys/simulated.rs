//! What a simulation answers in place of the system: for a socket, and for libc's addresses.

use std::io;

use super::{Conditions, Interest, Trigger};

/// The questions that a [`Descriptor`](super::Descriptor) otherwise puts to the system.
pub(crate) trait SimulatedDescriptor: Send + Sync {
    fn conditions(&self) -> Conditions;

    /// How many bytes have arrived and wait to be read.
    fn unread(&self) -> usize;

    /// Has the simulation report the socket, under `key`, when it is ready for `interest`.
    fn set_interest(&self, key: usize, interest: Interest, trigger: Trigger) -> io::Result<()>;
}

/// A simulation's addresses, for the libc functions of `interpose_sockets.rs`.
#[cfg(feature = "sim")]
#[allow(dead_code, reason = "those functions are defined only on Linux")]
pub(crate) trait Addresses: Send + Sync {
    fn look_up(&self, name: &str) -> Option<std::net::IpAddr>;

    fn is_simulated(&self, ip: std::net::IpAddr) -> bool;

    /// The real socket with this identity was meant to have `address`.
    fn note_bind(&self, identity: u64, address: std::net::SocketAddr);
}

#[cfg(feature = "sim")]
pub(crate) use lending::*;

#[cfg(feature = "sim")]
mod lending {
    use std::sync::Arc;

    use super::Addresses;
    use crate::util::scoped::{self, Scoped};
    use crate::util::shim::per_thread;

    per_thread! {
        static LENT: Scoped<Arc<dyn Addresses>> = Scoped::new();
    }

    /// Has `addresses` answer on this thread while `f` runs.
    pub(crate) fn lend_addresses<R>(addresses: Arc<dyn Addresses>, f: impl FnOnce() -> R) -> R {
        scoped::lend(&LENT, &addresses, f)
    }

    #[allow(dead_code, reason = "only Linux asks")]
    pub(in crate::sys) fn with_addresses<R>(
        f: impl FnOnce(&dyn Addresses) -> Option<R>,
    ) -> Option<R> {
        scoped::with(&LENT, |lent| f(&**lent?))
    }
}
