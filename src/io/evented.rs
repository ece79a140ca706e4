//! What sockets, pipes and [`Async`](super::Async) share: operations that wait for a descriptor.
#![cfg_attr(not(any(unix, feature = "net")), allow(dead_code, reason = "only sockets are read"))]

use std::io::{self, IoSlice, IoSliceMut};
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll, ready};

use crate::runtime::observe::Site;
use crate::runtime::{Direction, Outcome, Peer, Registered};
use crate::sys::{AsSource, UninitBuf};

/// A non-blocking object whose operations can be awaited.
pub(crate) struct Evented<T> {
    pub(crate) registered: Registered<T>,
    /// Where it was made. Reports name this for the waits of `poll_*` methods.
    pub(crate) site: Site,
}

/// Something that carries bytes. No call blocks.
pub(crate) trait ByteIo {
    /// Only then does a transfer that falls short mean that the next would block: a pipe may hold
    /// packets. And only then can a failed write leave an answer to read.
    const IS_STREAM_SOCKET: bool;

    fn read_into(&self, space: &mut UninitBuf<'_>) -> io::Result<usize>;
    fn read_slices(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize>;
    fn write_from(&self, data: &[u8]) -> io::Result<usize>;
    fn write_slices(&self, data: &[IoSlice<'_>]) -> io::Result<usize>;
    fn stop_writing(&self) -> io::Result<()>;
}

impl<T: AsSource> Evented<T> {
    pub(crate) fn of(object: T, peer: Peer, site: Site) -> Self {
        Self { registered: Registered::new(object, peer), site }
    }
}

impl<T> Evented<T> {
    #[inline]
    pub(crate) fn get(&self) -> &T {
        self.registered.get()
    }
}

fn is_from_close(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset)
}

/// The methods that `impl_read!` and `impl_write!` need.
impl<T: ByteIo> Evented<T> {
    /// `operation` moves at most `size` bytes.
    #[inline]
    fn poll_transfer(
        &self,
        cx: &Context<'_>,
        (direction, size): (Direction, usize),
        operation: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let Self { registered, site, .. } = self;
        let is_short = |count: &usize| T::IS_STREAM_SOCKET && (1..size).contains(count);
        registered.with_shared_wait(direction, |core, wait| {
            let origin = (direction, *site);
            let result =
                ready!(registered.poll_draining((core, wait), cx, origin, operation, is_short));
            match (direction, result) {
                (Direction::Read, Ok(count @ 1..)) if core.in_place.is_last_poll() => {
                    registered.note_last_poll_read(core, count);
                    Poll::Ready(Ok(count))
                }
                (Direction::Write, Err(error)) if T::IS_STREAM_SOCKET && is_from_close(&error) => {
                    registered.poll_write_error((core, wait), cx, error, site).map(Err)
                }
                (_, result) => Poll::Ready(result),
            }
        })
    }

    #[inline]
    pub(crate) fn poll_read_into(
        &self,
        cx: &Context<'_>,
        space: &mut UninitBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match space.remaining() {
            0 => Poll::Ready(Ok(())),
            size => self
                .poll_transfer(cx, (Direction::Read, size), |io| io.read_into(space))
                .map_ok(drop),
        }
    }

    /// Only some of the slices may be used, so a vectored transfer is never taken to be short.
    pub(crate) fn poll_read_slices(
        &self,
        cx: &Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        let Some(first) = buffers.iter().position(|buffer| !buffer.is_empty()) else {
            return Poll::Ready(Ok(0));
        };
        self.poll_transfer(cx, (Direction::Read, 0), |io| io.read_slices(&mut buffers[first..]))
    }

    #[inline]
    pub(crate) fn poll_write_from(&self, cx: &Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_transfer(cx, (Direction::Write, data.len()), |io| io.write_from(data))
    }

    pub(crate) fn poll_write_slices(
        &self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let first = data.iter().position(|slice| !slice.is_empty()).unwrap_or(0);
        self.poll_transfer(cx, (Direction::Write, 0), |io| io.write_slices(&data[first..]))
    }

    #[inline]
    pub(crate) fn poll_flushed(&self, _: &Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    pub(crate) fn poll_closed(&self, _: &Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.close_for_writing())
    }

    pub(crate) fn close_for_writing(&self) -> io::Result<()> {
        self.registered.note_here(Direction::Write, Outcome::Done);
        self.get().stop_writing()
    }
}

/// An object that is read with `read` and written with `write`.
#[cfg_attr(not(unix), allow(dead_code, reason = "only Unix has those calls"))]
pub(crate) struct Plain<T> {
    pub(crate) object: T,
    pub(crate) is_nonblocking: AtomicBool,
    /// The object is known to be a pipe, and no read has yet shown that a sender has opened it.
    pub(crate) may_lack_sender: AtomicBool,
}

impl<T> Plain<T> {
    pub(crate) fn new(object: T) -> Self {
        Self { object, is_nonblocking: false.into(), may_lack_sender: false.into() }
    }

    /// For an end that is non-blocking already.
    #[cfg(all(unix, feature = "net"))]
    pub(crate) fn pipe(object: T) -> Self {
        Self { object, is_nonblocking: true.into(), may_lack_sender: true.into() }
    }
}

#[cfg(windows)]
impl<T: AsSource> std::os::windows::io::AsSocket for Plain<T> {
    fn as_socket(&self) -> crate::sys::Borrowed<'_> {
        self.object.source()
    }
}
