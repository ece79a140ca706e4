//! One end of a pipe, or anything else that is read with `read` and written with `write`.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::evented::{ByteIo, Evented, Plain};
use crate::runtime::Peer;
use crate::sys::{AsSource, UninitBuf, probe};

/// It has the methods that `impl_read!` and `impl_write!` need.
pub(crate) type Pipe = Evented<Plain<OwnedFd>>;

#[allow(dead_code, reason = "each feature that has pipes uses some of these")]
impl Pipe {
    /// Takes an end whose peer is another process. Makes it non-blocking, for all who share it.
    #[track_caller]
    pub(crate) fn new(end: impl Into<OwnedFd>) -> io::Result<Self> {
        let end = end.into();
        rustix::io::ioctl_fionbio(&end, true)?;
        Ok(Self::of(
            Plain { is_nonblocking: true.into(), ..Plain::new(end) },
            Peer::Outside,
            Location::caller(),
        ))
    }

    pub(crate) fn into_blocking(self) -> io::Result<OwnedFd> {
        let end = self.registered.into_inner().object;
        rustix::io::ioctl_fionbio(&end, false)?;
        Ok(end)
    }
}

super::traits::impl_read!(Pipe, vectored);
super::traits::impl_write!(Pipe);

/// The write traits for a type whose field is an `Option<Pipe>`, which closing empties. It needs
/// `pipe(&self) -> io::Result<&Pipe>`.
#[cfg(any(feature = "net", feature = "process"))]
macro_rules! impl_closing_write {
    ($type:ident) => {
        const _: () = {
            use std::io::{IoSlice, Result};
            use std::task::{Context, Poll};

            impl $type {
                fn poll_write_from(&self, cx: &Context<'_>, data: &[u8]) -> Poll<Result<usize>> {
                    self.pipe()?.poll_write_from(cx, data)
                }

                fn poll_write_slices(
                    &self,
                    cx: &Context<'_>,
                    data: &[IoSlice<'_>],
                ) -> Poll<Result<usize>> {
                    self.pipe()?.poll_write_slices(cx, data)
                }

                fn poll_flushed(&self, _: &Context<'_>) -> Poll<Result<()>> {
                    Poll::Ready(Ok(()))
                }

                fn poll_closed(&mut self, _: &Context<'_>) -> Poll<Result<()>> {
                    self.0 = None;
                    Poll::Ready(Ok(()))
                }
            }
        };
        $crate::io::traits::impl_write!($type);
    };
}
#[cfg(any(feature = "net", feature = "process"))]
pub(crate) use impl_closing_write;

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get().as_fd()
    }
}

impl std::fmt::Debug for Pipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().object.fmt(f)
    }
}

impl<T: AsSource> AsFd for Plain<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.object.source()
    }
}

impl<T: AsSource> Plain<T> {
    #[inline]
    fn nonblocking(&self) -> io::Result<BorrowedFd<'_>> {
        if !self.is_nonblocking.load(Relaxed) {
            rustix::io::ioctl_fionbio(self, true)?;
            self.is_nonblocking.store(true, Relaxed);
        }
        Ok(self.as_fd())
    }

    /// A named pipe that no sender has opened yet reads as ended, though it is not readable.
    /// On macOS it is not readable at its real end either, so the first sender is remembered.
    fn unless_early(&self, result: io::Result<usize>, had_room: bool) -> io::Result<usize> {
        if had_room && self.may_lack_sender.load(Relaxed) {
            if !matches!(result, Ok(0)) {
                self.may_lack_sender.store(false, Relaxed);
            } else if !probe(self.as_fd(), [true, false], Duration::ZERO).is_any() {
                return Err(io::ErrorKind::WouldBlock.into());
            }
        }
        result
    }
}

impl<T: AsSource> ByteIo for Plain<T> {
    const IS_STREAM_SOCKET: bool = false;

    fn read_into(&self, space: &mut UninitBuf<'_>) -> io::Result<usize> {
        let has_room = space.remaining() > 0;
        self.unless_early(space.read(self.nonblocking()?), has_room)
    }

    fn read_slices(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let has_room = buffers.iter().any(|buffer| !buffer.is_empty());
        self.unless_early(
            rustix::io::readv(self.nonblocking()?, buffers).map_err(Into::into),
            has_room,
        )
    }

    fn write_from(&self, data: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(self.nonblocking()?, data)?)
    }

    fn write_slices(&self, data: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(rustix::io::writev(self.nonblocking()?, data)?)
    }

    /// Only dropping closes it.
    fn stop_writing(&self) -> io::Result<()> {
        Ok(())
    }
}
