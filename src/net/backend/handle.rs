//! The operations that never wait.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::net::Shutdown;

use socket2::{Domain, SockAddr, Type};

use super::Address;
use crate::io::evented::ByteIo;
use crate::sys::UninitBuf;
use crate::sys::socket::{self as sys, MOST_SLICES, NO_SIGPIPE};

/// A socket in any state, on a loop or not.
pub(crate) struct Handle(pub(super) socket2::Socket);

impl Handle {
    pub(crate) fn open(domain: Domain, kind: Type) -> io::Result<Self> {
        sys::open(domain, kind).map(Self)
    }

    /// Takes a socket that was made elsewhere, and may be blocking.
    pub(crate) fn from_os(socket: impl Into<socket2::Socket>) -> Self {
        Self(socket.into())
    }

    pub(crate) fn nonblocking(self) -> io::Result<Self> {
        self.0.set_nonblocking(true).map(|()| self)
    }

    pub(crate) fn os(&self) -> &socket2::Socket {
        &self.0
    }

    pub(crate) fn into_os(self) -> socket2::Socket {
        self.0
    }

    pub(crate) fn bind(&self, address: &SockAddr) -> io::Result<()> {
        self.0.bind(address)
    }

    /// Connects a datagram socket.
    pub(crate) fn set_peer(&self, address: &SockAddr) -> io::Result<()> {
        self.0.connect(address)
    }

    pub(crate) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.shutdown(how)
    }

    pub(crate) fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.0.take_error()
    }

    pub(crate) fn local_addr<A: Address>(&self) -> io::Result<A> {
        A::from_system(self.0.local_addr()?)
    }

    pub(crate) fn peer_addr<A: Address>(&self) -> io::Result<A> {
        A::from_system(self.0.peer_addr()?)
    }

    pub(crate) fn describe<A: Address>(
        &self,
        mut fields: std::fmt::DebugStruct<'_, '_>,
    ) -> std::fmt::Result {
        for (label, address) in [("addr", self.local_addr::<A>()), ("peer", self.peer_addr())] {
            if let Ok(address) = address {
                fields.field(label, &address);
            }
        }
        fields.finish_non_exhaustive()
    }
}

impl_as_raw!(Handle => .os());

impl ByteIo for Handle {
    const IS_STREAM_SOCKET: bool = true;

    #[inline]
    fn read_into(&self, space: &mut UninitBuf<'_>) -> io::Result<usize> {
        space.receive(&self.0, false)
    }

    fn read_slices(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let count = buffers.len().min(MOST_SLICES);
        (&self.0).read_vectored(&mut buffers[..count])
    }

    #[inline]
    fn write_from(&self, data: &[u8]) -> io::Result<usize> {
        self.0.send_with_flags(data, NO_SIGPIPE).map_err(sys::write_error)
    }

    fn write_slices(&self, data: &[IoSlice<'_>]) -> io::Result<usize> {
        let data = &data[..data.len().min(MOST_SLICES)];
        self.0.send_vectored_with_flags(data, NO_SIGPIPE).map_err(sys::write_error)
    }

    fn stop_writing(&self) -> io::Result<()> {
        match self.shutdown(Shutdown::Write) {
            // The peer has reset the connection, so there is nothing left to stop.
            Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
            result => result,
        }
    }
}
