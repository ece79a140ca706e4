//! The named operations that every public socket type is made of.
//!
//! Nothing else in `net` touches a system socket, except for its options and its descriptor, which
//! [`Handle::os`] gives. So a simulated socket needs only its own answer to each operation of `Handle`.

mod handle;
mod listener;
mod socket;

use std::future::poll_fn;
use std::io;
use std::task::{Poll, Waker};

pub(super) use self::{handle::Handle, listener::Listener, socket::Socket};
use crate::runtime::Wait;
use crate::runtime::observe::Site;

/// Which of an operation's three forms was called, and so what happens if it cannot go on.
pub(super) enum Caller<'a> {
    /// `try_*` gives `WouldBlock`, through [`tried`].
    Try,
    /// `poll_*` uses the socket's one wait for that direction.
    Poll(&'a Waker),
    /// A future from [`awaited`] has a wait of its own, so many can wait at once.
    Await(&'a Waker, &'a mut Wait, Site),
}

#[inline]
pub(super) fn tried<R>(outcome: Poll<io::Result<R>>) -> io::Result<R> {
    if let Poll::Ready(result) = outcome { result } else { Err(io::ErrorKind::WouldBlock.into()) }
}

#[inline]
pub(super) fn awaited<R>(
    site: Site,
    mut operation: impl FnMut(Caller<'_>) -> Poll<R>,
) -> impl Future<Output = R> {
    let mut wait = Wait::IDLE;
    poll_fn(move |cx| operation(Caller::Await(cx.waker(), &mut wait, site)))
}

/// An address as users see it.
pub(super) trait Address: Sized + std::fmt::Debug {
    fn from_system(address: socket2::SockAddr) -> io::Result<Self>;
}

impl Address for std::net::SocketAddr {
    #[inline]
    fn from_system(address: socket2::SockAddr) -> io::Result<Self> {
        let wrong_kind = || io::Error::new(io::ErrorKind::InvalidInput, "not an IP socket");
        address.as_socket().ok_or_else(wrong_kind)
    }
}
