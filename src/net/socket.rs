//! What every kind of socket is inside.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::net::{Shutdown, SocketAddr};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use socket2::{SockAddr, Socket};

use super::readiness::poll_rest;
use crate::io::evented::{ByteIo, Evented};
use crate::runtime::observe::Site;
use crate::runtime::{Core, Direction, Peer, Wait, current, with_loop};
use crate::schedule::Yield;
use crate::sys::UninitBuf;
use crate::sys::socket::{MOST_SLICES, NO_SIGPIPE, start_connect};

/// A full receiver mostly has room again within a turn, so rests start at 2 µs and double.
const REST_DOUBLINGS: u8 = 10;
const LONGEST_REST: std::time::Duration = std::time::Duration::from_millis(2);

pub(super) type Io = Evented<Socket>;

impl ByteIo for Socket {
    const IS_STREAM_SOCKET: bool = true;

    #[inline]
    fn read_into(&self, space: &mut UninitBuf<'_>) -> io::Result<usize> {
        space.receive(self, false)
    }

    fn read_slices(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let count = buffers.len().min(MOST_SLICES);
        Read::read_vectored(&mut &*self, &mut buffers[..count])
    }

    #[inline]
    fn write_from(&self, data: &[u8]) -> io::Result<usize> {
        self.send_with_flags(data, NO_SIGPIPE)
    }

    fn write_slices(&self, data: &[IoSlice<'_>]) -> io::Result<usize> {
        self.send_vectored_with_flags(&data[..data.len().min(MOST_SLICES)], NO_SIGPIPE)
    }

    fn stop_writing(&self) -> io::Result<()> {
        match self.shutdown(Shutdown::Write) {
            // The peer has reset it, so there is nothing left to stop.
            Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
            result => result,
        }
    }
}

/// Reports in the pending phase that a connect has failed at once.
pub(super) async fn fail_in_pending<T>(error: io::Error, site: Site) -> io::Result<T> {
    if current::with(|core| core.is_some()) {
        Yield::pending(site).await;
    }
    Err(error)
}

impl Io {
    /// Starts to connect.
    pub(super) fn dial(
        socket: Socket,
        address: &SockAddr,
        peer: Peer,
        site: Site,
    ) -> io::Result<Self> {
        start_connect(&socket, address)?;
        Self::adopt(socket, peer, site)
    }

    /// As in libuv, the outcome of [`Self::dial`] is told in the poll phase, even on loopback.
    pub(super) async fn connected(dialled: io::Result<Self>, site: Site) -> io::Result<Self> {
        let io = match dialled {
            Ok(io) => io,
            Err(error) => return fail_in_pending(error, site).await,
        };
        let mut wait = Wait::IDLE;
        poll_fn(|cx| io.registered.poll_ready(&mut wait, cx, (Direction::Write, site))).await?;
        io.registered.assume_ready(Direction::Write);
        io.get().take_error()?.map_or(Ok(io), Err)
    }

    fn send_datagram(socket: &Socket, data: &[u8], target: Option<&SockAddr>) -> io::Result<usize> {
        match target {
            Some(target) => socket.send_to_with_flags(data, target, NO_SIGPIPE),
            None => socket.write_from(data),
        }
    }

    fn poll_send_with(
        &self,
        (core, wait, site): (&Core, &mut Wait, Site),
        refusals: &AtomicU8,
        cx: &Context<'_>,
        data: &[u8],
        target: Option<&SockAddr>,
    ) -> Poll<io::Result<usize>> {
        loop {
            let send = |socket: &Socket| match Self::send_datagram(socket, data, target) {
                // A Unix socket is writable even while the one that it sends to is full.
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock
                        && target.is_some_and(SockAddr::is_unix)
                        && self.probe().is_writable() =>
                {
                    Ok(None)
                }
                result => result.map(Some),
            };
            match ready!(self.registered.poll_io((core, wait), cx, (Direction::Write, site), send))?
            {
                Some(count) => {
                    refusals.store(0, Relaxed);
                    return Poll::Ready(Ok(count));
                }
                None => {
                    let before = refusals.load(Relaxed);
                    refusals.store(REST_DOUBLINGS.min(before + 1), Relaxed);
                    let span = LONGEST_REST / (1 << (REST_DOUBLINGS - before));
                    ready!(poll_rest(wait, cx, span, site))?;
                }
            }
        }
    }

    pub(super) async fn send(
        &self,
        data: &[u8],
        target: Option<&SockAddr>,
        site: Site,
    ) -> io::Result<usize> {
        let (mut wait, refusals) = (Wait::IDLE, AtomicU8::new(0));
        poll_fn(|cx| {
            with_loop(|core| {
                self.poll_send_with((core, &mut wait, site), &refusals, cx, data, target)
            })
        })
        .await
    }

    pub(super) fn poll_send(
        &self,
        cx: &Context<'_>,
        data: &[u8],
        target: Option<&SockAddr>,
    ) -> Poll<io::Result<usize>> {
        self.registered.with_shared_wait(Direction::Write, |core, wait| {
            self.poll_send_with((core, wait, self.site), &self.refusals, cx, data, target)
        })
    }

    pub(super) fn try_send(&self, data: &[u8], target: Option<&SockAddr>) -> io::Result<usize> {
        self.attempt(Direction::Write, |socket| Self::send_datagram(socket, data, target))
    }
}

/// An address as users see it.
pub(super) trait Address: Sized + fmt::Debug {
    fn from_system(address: SockAddr) -> io::Result<Self>;

    fn local(socket: &Socket) -> io::Result<Self> {
        Self::from_system(socket.local_addr()?)
    }

    fn peer(socket: &Socket) -> io::Result<Self> {
        Self::from_system(socket.peer_addr()?)
    }

    /// The count and the sender of the next datagram.
    #[inline]
    fn receive(
        socket: &Socket,
        space: &mut UninitBuf<'_>,
        peek: bool,
    ) -> io::Result<(usize, Self)> {
        let (count, sender) = space.receive_from(socket, peek)?;
        Ok((count, Self::from_system(sender)?))
    }

    fn describe(name: &str, socket: &Socket, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(name);
        for (label, address) in [("addr", Self::local(socket)), ("peer", Self::peer(socket))] {
            if let Ok(address) = address {
                fields.field(label, &address);
            }
        }
        fields.finish_non_exhaustive()
    }
}

impl Address for SocketAddr {
    #[inline]
    fn from_system(address: SockAddr) -> io::Result<Self> {
        let wrong_kind = || io::Error::new(io::ErrorKind::InvalidInput, "not an IP socket");
        address.as_socket().ok_or_else(wrong_kind)
    }
}
