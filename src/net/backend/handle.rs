//! The operations that never wait.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::net::Shutdown;

use socket2::{Domain, SockAddr, Type};

use super::Address;
use crate::io::evented::{ByteIo, Evented};
use crate::runtime::observe::Site;
use crate::runtime::{Peer, current, refuse_in_simulation};
use crate::sys::UninitBuf;
use crate::sys::socket::{self as sys, MOST_SLICES, NO_SIGPIPE};

const REAL_SOCKET: &str = "a socket of the real network";

/// A socket in any state, on a loop or not.
pub(crate) enum Handle {
    Os(socket2::Socket),
    #[cfg(feature = "sim")]
    Simulated(crate::sim::Socket),
}

/// Returns from the function with the simulation's answer, if the socket is simulated.
macro_rules! if_simulated {
    ($handle:expr, $socket:ident => $answer:expr) => {
        #[cfg(feature = "sim")]
        if let Handle::Simulated($socket) = $handle {
            return $answer;
        }
    };
}

impl Handle {
    pub(crate) fn open(domain: Domain, kind: Type) -> io::Result<Self> {
        #[cfg(feature = "sim")]
        if let Some(opened) = crate::sim::Socket::open(domain, kind) {
            return opened.map(Self::Simulated);
        }
        sys::open(domain, kind).map(Self::Os)
    }

    /// Takes a socket that was made elsewhere, and may be blocking.
    pub(crate) fn from_os(socket: impl Into<socket2::Socket>) -> Self {
        let socket = socket.into();
        // If this fails, so does the socket's first use, which can say why.
        #[cfg(feature = "sim")]
        if let Some(Ok(simulated)) = crate::sim::Socket::standing_for(&socket) {
            return Self::Simulated(simulated);
        }
        Self::Os(socket)
    }

    /// The system's socket, for an operation that a simulation must not let through.
    pub(crate) fn real(&self, what: &str) -> io::Result<&socket2::Socket> {
        refuse_in_simulation(what).map(|()| self.os())
    }

    pub(crate) fn nonblocking(self) -> io::Result<Self> {
        if_simulated!(&self, _socket => Ok(self));
        #[cfg(feature = "sim")]
        crate::sim::Socket::standing_for(self.os()).transpose()?;
        self.os().set_nonblocking(true).map(|()| self)
    }

    /// The system's socket, or a simulated one's placeholder, for options and the descriptor.
    #[inline]
    pub(crate) fn os(&self) -> &socket2::Socket {
        match self {
            Self::Os(socket) => socket,
            #[cfg(feature = "sim")]
            Self::Simulated(socket) => socket.placeholder(),
        }
    }

    pub(crate) fn into_os(self) -> socket2::Socket {
        match self {
            Self::Os(socket) => socket,
            #[cfg(feature = "sim")]
            Self::Simulated(socket) => socket.into_placeholder(),
        }
    }

    /// Puts the socket on the running loop.
    #[track_caller]
    pub(super) fn adopt(self, peer: Peer, site: Site) -> io::Result<Evented<Self>> {
        if_simulated!(&self, socket => {
            let descriptor = socket.descriptor();
            let watched = crate::sys::Watched::simulated(self, descriptor);
            let registered = crate::runtime::Registered::from_watched(watched, Peer::Nobody);
            Evented { registered, site }.join_running_loop()
        });
        Evented::adopt(self, peer, site)
    }

    /// Lets a listener take a port as soon as the last one on it is gone.
    pub(crate) fn reuse_address(&self) -> io::Result<()> {
        if_simulated!(self, _socket => Ok(()));
        // On Windows this would let two listeners share the port.
        if cfg!(unix) { self.os().set_reuse_address(true) } else { Ok(()) }
    }

    pub(crate) fn nodelay(&self) -> io::Result<bool> {
        if_simulated!(self, socket => Ok(socket.nodelay.load(std::sync::atomic::Ordering::Relaxed)));
        self.os().tcp_nodelay()
    }

    pub(crate) fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        if_simulated!(self, socket => {
            socket.nodelay.store(nodelay, std::sync::atomic::Ordering::Relaxed);
            Ok(())
        });
        self.os().set_tcp_nodelay(nodelay)
    }

    pub(crate) fn bind(&self, address: &SockAddr) -> io::Result<()> {
        if_simulated!(self, socket => socket.bind(address));
        self.real(REAL_SOCKET)?.bind(address)
    }

    /// Every system cuts the backlog down to its own limit.
    pub(super) fn listen(&self, backlog: u32) -> io::Result<()> {
        if_simulated!(self, socket => socket.listen(backlog));
        self.real(REAL_SOCKET)?.listen(backlog.try_into().unwrap_or(i32::MAX))
    }

    /// For a socket that listens, or stands for a real one that did.
    pub(super) fn prepare_to_accept(&self) -> io::Result<()> {
        if_simulated!(self, socket => socket.listen(u32::MAX));
        // The poller needs descriptors too, and must have them before connections take them all.
        current::with(|core| core.map_or(Ok(()), |core| core.poller().map(drop)))
    }

    pub(super) fn accept(&self) -> io::Result<(Self, SockAddr)> {
        if_simulated!(self, socket => socket.accept().map(|(it, from)| (Self::Simulated(it), from.into())));
        self.prepare_to_accept()?;
        sys::accept(self.os()).map(|(client, address)| (Self::Os(client), address))
    }

    pub(super) fn start_connect(&self, address: &SockAddr) -> io::Result<()> {
        if_simulated!(self, socket => socket.connect(address));
        sys::start_connect(self.real(REAL_SOCKET)?, address)
    }

    /// Connects a datagram socket.
    pub(crate) fn set_peer(&self, address: &SockAddr) -> io::Result<()> {
        if_simulated!(self, socket => socket.connect(address));
        self.real(REAL_SOCKET)?.connect(address)
    }

    /// Only Unix sockets, which are never simulated, can stop reading.
    pub(crate) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        if_simulated!(self, socket => socket.stop_writing());
        self.os().shutdown(how)
    }

    /// Takes or copies a datagram, or what a stream has.
    #[inline]
    pub(super) fn receive(&self, space: &mut UninitBuf<'_>, peek: bool) -> io::Result<usize> {
        if_simulated!(self, socket => receive_simulated(socket, space, peek).map(|(count, _)| count));
        space.receive(self.os(), peek)
    }

    #[inline]
    pub(super) fn receive_from(
        &self,
        space: &mut UninitBuf<'_>,
        peek: bool,
    ) -> io::Result<(usize, SockAddr)> {
        if_simulated!(self, socket => {
            let (count, sender) = receive_simulated(socket, space, peek)?;
            Ok((count, sender.expect("a datagram has a sender").into()))
        });
        space.receive_from(self.os(), peek)
    }

    #[inline]
    pub(super) fn send_datagram(
        &self,
        data: &[u8],
        target: Option<&SockAddr>,
    ) -> io::Result<usize> {
        if_simulated!(self, socket => socket.send_to(data, target));
        match target {
            Some(target) => self.real(REAL_SOCKET)?.send_to_with_flags(data, target, NO_SIGPIPE),
            None => self.write_from(data),
        }
    }

    pub(crate) fn take_error(&self) -> io::Result<Option<io::Error>> {
        if_simulated!(self, socket => socket.take_error());
        self.os().take_error()
    }

    pub(crate) fn local_addr<A: Address>(&self) -> io::Result<A> {
        if_simulated!(self, socket => A::from_system(socket.local_addr()?.into()));
        A::from_system(self.os().local_addr()?)
    }

    pub(crate) fn peer_addr<A: Address>(&self) -> io::Result<A> {
        if_simulated!(self, socket => A::from_system(socket.peer_addr()?.into()));
        A::from_system(self.os().peer_addr()?)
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

#[cfg(feature = "sim")]
#[inline]
fn receive_simulated(
    socket: &crate::sim::Socket,
    space: &mut UninitBuf<'_>,
    peek: bool,
) -> io::Result<(usize, Option<std::net::SocketAddr>)> {
    let mut count = 0;
    let sender = socket.receive(space.remaining(), peek, |piece| count += space.put(piece))?;
    Ok((count, sender))
}

impl_as_raw!(Handle => .os());

impl ByteIo for Handle {
    const IS_STREAM_SOCKET: bool = true;

    #[inline]
    fn read_into(&self, space: &mut UninitBuf<'_>) -> io::Result<usize> {
        self.receive(space, false)
    }

    fn read_slices(&self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if_simulated!(self, socket => {
            let (room, mut count) = (buffers.iter().map(|it| it.len()).sum(), 0);
            let mut rest = buffers.iter_mut().flat_map(|buffer| buffer.iter_mut());
            let fill = |piece: &[u8]| count += piece.iter().zip(&mut rest).map(|(from, to)| *to = *from).count();
            socket.receive(room, false, fill).map(|_| count)
        });
        let count = buffers.len().min(MOST_SLICES);
        self.os().read_vectored(&mut buffers[..count])
    }

    #[inline]
    fn write_from(&self, data: &[u8]) -> io::Result<usize> {
        if_simulated!(self, socket => socket.write(&[IoSlice::new(data)]));
        self.os().send_with_flags(data, NO_SIGPIPE).map_err(sys::write_error)
    }

    fn write_slices(&self, data: &[IoSlice<'_>]) -> io::Result<usize> {
        let data = &data[..data.len().min(MOST_SLICES)];
        if_simulated!(self, socket => socket.write(data));
        self.os().send_vectored_with_flags(data, NO_SIGPIPE).map_err(sys::write_error)
    }

    fn stop_writing(&self) -> io::Result<()> {
        match self.shutdown(Shutdown::Write) {
            // The peer has reset the connection, so there is nothing left to stop.
            Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
            result => result,
        }
    }
}
