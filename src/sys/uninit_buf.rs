//! Room to read into, which need not be initialised.
//!
//! # Ownership
//! A [`UninitBuf`] is only ever given initialised bytes, so it may stand for a `&mut [u8]`. Its first
//! `filled` bytes are initialised: only this module moves that mark, after writing them.

use std::io;
use std::mem::MaybeUninit;

/// The unfilled part of whichever kind of buffer the caller brought.
pub(crate) struct UninitBuf<'a> {
    bytes: &'a mut [MaybeUninit<u8>],
    filled: usize,
}

impl<'a> UninitBuf<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a mut [u8]) -> Self {
        // SAFETY: the layouts are equal, and nothing uninitialised is ever written.
        let bytes = unsafe { &mut *(std::ptr::from_mut(bytes) as *mut [MaybeUninit<u8>]) };
        Self { bytes, filled: 0 }
    }

    #[inline]
    pub(crate) fn filled(&self) -> usize {
        self.filled
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.bytes.len() - self.filled
    }

    /// Copies as much of `data` as fits, and returns how much that was.
    #[cfg(any(feature = "fs", all(unix, feature = "stdio")))]
    pub(crate) fn put(&mut self, data: &[u8]) -> usize {
        let count = data.len().min(self.remaining());
        let room = &mut self.bytes[self.filled..][..count];
        // SAFETY: both have `count` bytes, and a unique borrow overlaps no other.
        unsafe { room.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(data.as_ptr(), count) };
        self.filled += count;
        count
    }

    /// One `read` call.
    #[cfg(unix)]
    #[inline]
    pub(crate) fn read(&mut self, source: impl std::os::fd::AsFd) -> io::Result<usize> {
        let count = rustix::io::read(source, &mut self.bytes[self.filled..])?.0.len();
        self.filled += count;
        Ok(count)
    }
}

#[cfg(feature = "net")]
impl UninitBuf<'_> {
    /// One `recv` call.
    #[inline]
    pub(crate) fn receive(&mut self, socket: &socket2::Socket, peek: bool) -> io::Result<usize> {
        let rest = &mut self.bytes[self.filled..];
        let count = super::socket::receive(socket, rest, peek)?.min(rest.len());
        self.filled += count;
        Ok(count)
    }

    /// One `recvfrom` call.
    #[inline]
    pub(crate) fn receive_from(
        &mut self,
        socket: &socket2::Socket,
        peek: bool,
    ) -> io::Result<(usize, socket2::SockAddr)> {
        let rest = &mut self.bytes[self.filled..];
        let (count, sender) = super::socket::receive_from(socket, rest, peek)?;
        let count = count.min(rest.len());
        self.filled += count;
        Ok((count, sender))
    }
}

#[cfg(feature = "tokio")]
impl UninitBuf<'_> {
    /// Lets `fill` append to `buffer`.
    #[cfg(feature = "net")]
    pub(crate) fn of_buf_mut<R>(
        buffer: &mut impl bytes::BufMut,
        fill: impl FnOnce(&mut UninitBuf<'_>) -> R,
    ) -> R {
        // SAFETY: nothing uninitialised is ever written.
        let (result, filled) =
            Self::lend(unsafe { buffer.chunk_mut().as_uninit_slice_mut() }, fill);
        // SAFETY: that many bytes have been written.
        unsafe { buffer.advance_mut(filled) };
        result
    }

    /// Lets `fill` append to `buffer`.
    #[inline]
    pub(crate) fn of_read_buf<R>(
        buffer: &mut tokio::io::ReadBuf<'_>,
        fill: impl FnOnce(&mut UninitBuf<'_>) -> R,
    ) -> R {
        // SAFETY: nothing uninitialised is ever written.
        let (result, filled) = Self::lend(unsafe { buffer.unfilled_mut() }, fill);
        // SAFETY: that many bytes have been written.
        unsafe { buffer.assume_init(filled) };
        buffer.advance(filled);
        result
    }
}

#[cfg(any(feature = "tokio", feature = "hyper"))]
impl UninitBuf<'_> {
    /// Lets `fill` append to hyper's buffer.
    #[cfg(feature = "hyper")]
    #[inline]
    pub(crate) fn of_cursor<R>(
        mut cursor: hyper::rt::ReadBufCursor<'_>,
        fill: impl FnOnce(&mut UninitBuf<'_>) -> R,
    ) -> R {
        // SAFETY: nothing uninitialised is ever written.
        let (result, filled) = Self::lend(unsafe { cursor.as_mut() }, fill);
        // SAFETY: that many bytes have been written.
        unsafe { cursor.advance(filled) };
        result
    }

    #[inline]
    fn lend<R>(
        bytes: &mut [MaybeUninit<u8>],
        fill: impl FnOnce(&mut UninitBuf<'_>) -> R,
    ) -> (R, usize) {
        let start = bytes.as_ptr();
        let mut space = UninitBuf { bytes, filled: 0 };
        let result = fill(&mut space);
        assert!(space.bytes.as_ptr() == start, "the space was swapped for another");
        (result, space.filled)
    }
}
