//! The operations of TCP and Unix listeners.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Poll, ready};
use std::time::Duration;

use super::{Address, Caller, Handle, Socket};
use crate::runtime::observe::Site;
use crate::runtime::{Direction, Peer};

/// The rest after a failure starts at 1 ms, and doubles this often at most.
const MOST_DOUBLINGS: u32 = 6;

/// An error such as running out of descriptors leaves the listener readable, so a caller that
/// tries again would spin. Each error is reported, but the accept after it rests first.
pub(crate) struct Listener {
    pub(crate) socket: Socket,
    /// What the accepted streams have behind them.
    streams: Peer,
    failures_in_a_row: AtomicU32,
    must_rest: AtomicBool,
}

impl Listener {
    #[track_caller]
    pub(crate) fn listen(handle: Handle, backlog: u32, peer: Peer, site: Site) -> io::Result<Self> {
        handle.listen(backlog)?;
        Self::adopt(handle, peer, site)
    }

    /// Puts a socket that listens on the running loop.
    #[track_caller]
    pub(crate) fn adopt(handle: Handle, peer: Peer, site: Site) -> io::Result<Self> {
        handle.prepare_to_accept()?;
        let streams = match peer {
            #[cfg(unix)]
            Peer::UnixListener => Peer::UnixStream,
            _ => Peer::TcpStream,
        };
        let socket = Socket::adopt(handle, peer, site)?;
        Ok(Self { socket, streams, failures_in_a_row: 0.into(), must_rest: false.into() })
    }

    pub(crate) fn accept<A: Address>(&self, caller: Caller<'_>) -> Poll<io::Result<(Socket, A)>> {
        self.socket.with_wait((caller, Direction::Read), |(core, wait), cx, site| {
            let (registered, failures) =
                (&self.socket.io.registered, self.failures_in_a_row.load(Relaxed));
            if self.must_rest.load(Relaxed) {
                if !wait.is_of(core) {
                    let millis = 1 << failures.saturating_sub(1).min(MOST_DOUBLINGS);
                    *wait = core.timers.start_rest(core, Duration::from_millis(millis), site);
                }
                ready!(wait.poll(core, cx));
                self.must_rest.store(false, Relaxed);
                // This brings the caller back to the poll phase. If it fails, so will what follows.
                *wait = registered.start_wait(core, Direction::Read, site).unwrap_or_default();
            }
            let accept = |_: &Handle| self.accept_now(site);
            let result =
                ready!(registered.poll_io((core, wait), cx, (Direction::Read, site), accept));
            let failures = if result.is_ok() { 0 } else { failures.saturating_add(1) };
            self.failures_in_a_row.store(failures, Relaxed);
            self.must_rest.store(result.is_err(), Relaxed);
            Poll::Ready(result)
        })
    }

    fn accept_now<A: Address>(&self, site: Site) -> io::Result<(Socket, A)> {
        use io::ErrorKind::{ConnectionAborted, Interrupted, InvalidInput, WouldBlock};

        let accepted = self.socket.handle().accept();
        let (client, address) = accepted.map_err(|error| match error.kind() {
            WouldBlock | Interrupted | InvalidInput => error,
            // That client has given up, so go on to the next.
            ConnectionAborted => Interrupted.into(),
            // Linux finds that it is out of descriptors before it looks for a client.
            _ if !self.socket.io.probe().is_readable() => WouldBlock.into(),
            _ => error,
        })?;
        let stream = Socket::adopt(client, self.streams, site)?;
        // Clients tend to speak first, so reading is worth a try.
        stream.io.registered.assume_ready(Direction::Read);
        stream.io.registered.assume_ready(Direction::Write);
        Ok((stream, A::from_system(address)?))
    }
}
