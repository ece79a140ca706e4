//! One end of a pipe, or anything else that is read with `read` and written with `write`.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::Location;
use std::task::{Context, Poll};

use crate::driver::{Direction, Peer, Registered};
use crate::observe::Site;
use crate::sys::Space;

/// It has the methods that `impl_read!` and `impl_write!` need.
pub(crate) struct Pipe {
    io: Registered<OwnedFd>,
    site: Site,
}

impl Pipe {
    /// Makes `end` non-blocking, for every process that shares it.
    #[track_caller]
    pub(crate) fn new(end: impl Into<OwnedFd>) -> io::Result<Self> {
        let end = end.into();
        rustix::io::ioctl_fionbio(&end, true)?;
        Ok(Self { io: Registered::new(end, Peer::Outside), site: Location::caller() })
    }

    pub(crate) fn into_blocking(self) -> io::Result<OwnedFd> {
        let end = self.io.into_inner();
        rustix::io::ioctl_fionbio(&end, false)?;
        Ok(end)
    }

    fn poll<R>(
        &self,
        cx: &Context<'_>,
        direction: Direction,
        operation: impl FnMut(&OwnedFd) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.io.with_shared_wait(direction, |wait| {
            self.io.poll_io(wait, cx, (direction, self.site), operation)
        })
    }

    pub(crate) fn poll_read_into(
        &self,
        cx: &Context<'_>,
        space: &mut Space<'_>,
    ) -> Poll<io::Result<()>> {
        self.poll(cx, Direction::Read, |end| space.read(end).map(drop))
    }

    pub(crate) fn poll_read_slices(
        &self,
        cx: &Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll(cx, Direction::Read, |end| Ok(rustix::io::readv(end, buffers)?))
    }

    pub(crate) fn poll_write_from(&self, cx: &Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, Direction::Write, |end| Ok(rustix::io::write(end, data)?))
    }

    pub(crate) fn poll_write_slices(
        &self,
        cx: &Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll(cx, Direction::Write, |end| Ok(rustix::io::writev(end, data)?))
    }

    pub(crate) fn poll_flushed(&self, _: &Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Only dropping closes a pipe.
    pub(crate) fn poll_closed(&self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flushed(cx)
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.io.get().as_fd()
    }
}

impl std::fmt::Debug for Pipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.io.get().fmt(f)
    }
}

super::traits::impl_read!(Pipe, vectored);
super::traits::impl_write!(Pipe);
