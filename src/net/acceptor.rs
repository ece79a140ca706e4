//! What TCP and Unix listeners are inside.

use std::future::poll_fn;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockAddr, Socket};

use super::readiness::poll_rest;
use super::socket::Io;
use crate::runtime::observe::Site;
use crate::runtime::{Core, Direction, Peer, Wait, current, with_loop};
use crate::sys::socket::accept;

/// The rest after a failure starts at 1 ms, and doubles this often at most.
const MOST_DOUBLINGS: u32 = 6;

/// An error such as running out of descriptors leaves the listener readable, so a caller that
/// tries again would spin. Each error is reported, but the accept after it rests first.
pub(super) struct Acceptor {
    pub(super) io: Io,
    /// What the accepted streams have behind them.
    streams: Peer,
    failures_in_a_row: AtomicU32,
    must_rest: AtomicBool,
}

impl Acceptor {
    #[track_caller]
    pub(super) fn new(listener: Socket, [own, streams]: [Peer; 2], site: Site) -> io::Result<Self> {
        // The poller needs descriptors too, and must have them before connections take them all.
        current::with(|core| core.map(|core| core.remote.poller().map(drop))).transpose()?;
        let io = Io::adopt(listener, own, site)?;
        Ok(Self { io, streams, failures_in_a_row: 0.into(), must_rest: false.into() })
    }

    pub(super) async fn accept(&self, site: Site) -> io::Result<(Io, SockAddr)> {
        let mut wait = Wait::IDLE;
        poll_fn(|cx| with_loop(|core| self.poll_with((core, &mut wait), cx, site))).await
    }

    pub(super) fn poll_accept(&self, cx: &Context<'_>) -> Poll<io::Result<(Io, SockAddr)>> {
        let Io { registered, site, .. } = &self.io;
        registered
            .with_shared_wait(Direction::Read, |core, wait| self.poll_with((core, wait), cx, site))
    }

    fn poll_with(
        &self,
        (core, wait): (&Core, &mut Wait),
        cx: &Context<'_>,
        site: Site,
    ) -> Poll<io::Result<(Io, SockAddr)>> {
        let (registered, failures) = (&self.io.registered, self.failures_in_a_row.load(Relaxed));
        if self.must_rest.load(Relaxed) {
            let span = Duration::from_millis(1 << failures.saturating_sub(1).min(MOST_DOUBLINGS));
            ready!(poll_rest(wait, cx, span, site))?;
            self.must_rest.store(false, Relaxed);
            // This brings it back to the poll phase. If it fails, so will what follows.
            *wait = registered.start_wait(core, Direction::Read, site).unwrap_or_default();
        }
        let result =
            ready!(registered.poll_io((core, wait), cx, (Direction::Read, site), |listener| {
                core.remote.poller()?;
                self.accept_now(listener, site)
            }));
        let failures = if result.is_ok() { 0 } else { failures.saturating_add(1) };
        self.failures_in_a_row.store(failures, Relaxed);
        self.must_rest.store(result.is_err(), Relaxed);
        Poll::Ready(result)
    }

    fn accept_now(&self, listener: &Socket, site: Site) -> io::Result<(Io, SockAddr)> {
        use io::ErrorKind::{ConnectionAborted, Interrupted, InvalidInput, WouldBlock};

        let (socket, address) = accept(listener).map_err(|error| match error.kind() {
            WouldBlock | Interrupted | InvalidInput => error,
            // That client has given up, so go on to the next.
            ConnectionAborted => Interrupted.into(),
            // Linux finds that it is out of descriptors before it looks for a client.
            _ if !self.io.probe().is_readable() => WouldBlock.into(),
            _ => error,
        })?;
        let io = Io::adopt(socket, self.streams, site)?;
        // Clients tend to speak first, so reading is worth a try.
        io.registered.assume_ready(Direction::Read);
        io.registered.assume_ready(Direction::Write);
        Ok((io, address))
    }
}
