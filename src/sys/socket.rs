//! The socket calls that differ between systems, or that `socket2` lacks.
//!
//! # Ownership
//! Each foreign call is given a descriptor that is borrowed for its length, and pointers to
//! locals of the type that the call documents.

use std::io;
use std::mem::MaybeUninit;
#[cfg(unix)]
use std::os::fd::AsRawFd;

use socket2::{Domain, SockAddr, Socket, Type};

/// For every send, so that a closed peer gives an error and no signal.
#[cfg(unix)]
pub(crate) const NO_SIGPIPE: i32 = libc::MSG_NOSIGNAL;
#[cfg(not(unix))]
pub(crate) const NO_SIGPIPE: i32 = 0;

/// A vectored call with more slices is refused.
pub(crate) const MOST_SLICES: usize = 1024;

#[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd"))]
mod flagged {
    use super::{Domain, SockAddr, Socket, Type, io};

    pub(crate) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
        Socket::new(domain, kind.nonblocking(), None)
    }

    pub(crate) fn open_pair(kind: Type) -> io::Result<(Socket, Socket)> {
        Socket::pair(Domain::UNIX, kind.nonblocking(), None)
    }

    pub(super) fn accept_any(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK).map_err(|error| {
            let blames_listener = error.kind() == io::ErrorKind::InvalidInput;
            if blames_listener && listener.is_listener().unwrap_or(false) {
                io::Error::other(error)
            } else {
                error
            }
        })
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_os = "freebsd")))]
mod flagged {
    use super::{Domain, SockAddr, Socket, Type, io};

    fn nonblocking(socket: Socket) -> io::Result<Socket> {
        socket.set_nonblocking(true).map(|()| socket)
    }

    pub(crate) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
        nonblocking(Socket::new(domain, kind, None)?)
    }

    #[cfg(unix)]
    pub(crate) fn open_pair(kind: Type) -> io::Result<(Socket, Socket)> {
        let (first, second) = Socket::pair(Domain::UNIX, kind, None)?;
        Ok((nonblocking(first)?, nonblocking(second)?))
    }

    pub(super) fn accept_any(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        // `Socket::accept` would give the errors of the next steps as if they were the listener's.
        let (socket, address) = listener.accept_raw()?;
        let set_up = || {
            #[cfg(unix)]
            socket.set_cloexec(true)?;
            #[cfg(windows)]
            socket.set_no_inherit(true)?;
            #[cfg(target_vendor = "apple")]
            socket.set_nosigpipe(true)?;
            socket.set_nonblocking(true)
        };
        // macOS refuses options with EINVAL once the client has reset the connection.
        set_up().map_err(|error| io::Error::new(io::ErrorKind::ConnectionAborted, error))?;
        Ok((socket, address))
    }
}

/// These give sockets that are non-blocking and that children do not inherit.
pub(crate) use flagged::*;

/// `ConnectionAborted` means that this client has gone, and `InvalidInput` that the socket does not
/// listen. No client can cause the latter.
pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    let (socket, address) = accept_any(listener)?;
    // macOS gives no address for a TCP client that has reset. A Unix client need not have one.
    if (address.len() == 0 || address.family() == 0) && !listener.local_addr()?.is_unix() {
        let address = socket.peer_addr().map_err(|_| io::ErrorKind::ConnectionAborted)?;
        return Ok((socket, address));
    }
    Ok((socket, address))
}

/// Succeeds if the connection is made or under way.
pub(crate) fn start_connect(socket: &Socket, address: &SockAddr) -> io::Result<()> {
    match socket.connect(address) {
        #[cfg(unix)]
        Err(error) if matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EINTR)) => {
            Ok(())
        }
        #[cfg(windows)]
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
        result => result,
    }
}

/// These give how many bytes were written to `bytes`. A datagram that does not fit is cut short.
#[cfg(not(windows))]
mod transfer {
    use super::{MaybeUninit, SockAddr, Socket, io};

    #[inline]
    pub(crate) fn receive(
        socket: &Socket,
        bytes: &mut [MaybeUninit<u8>],
        peek: bool,
    ) -> io::Result<usize> {
        if peek { socket.peek(bytes) } else { socket.recv(bytes) }
    }

    #[inline]
    pub(crate) fn receive_from(
        socket: &Socket,
        bytes: &mut [MaybeUninit<u8>],
        peek: bool,
    ) -> io::Result<(usize, SockAddr)> {
        if peek { socket.peek_from(bytes) } else { socket.recv_from(bytes) }
    }
}

/// Windows fills the buffer with the start of such a datagram, and gives WSAEMSGSIZE. Only socket2's
/// vectored calls take that for success, and their count is then not to be trusted.
#[cfg(windows)]
mod transfer {
    use socket2::MaybeUninitSlice;

    use super::{MaybeUninit, SockAddr, Socket, io};

    const MSG_PEEK: i32 = 2;

    pub(crate) fn receive(
        socket: &Socket,
        bytes: &mut [MaybeUninit<u8>],
        peek: bool,
    ) -> io::Result<usize> {
        let (room, flags) = (bytes.len().min(i32::MAX as usize), if peek { MSG_PEEK } else { 0 });
        let slices = &mut [MaybeUninitSlice::new(&mut bytes[..room])];
        let (count, found) = socket.recv_vectored_with_flags(slices, flags)?;
        Ok(if found.is_truncated() { room } else { count })
    }

    pub(crate) fn receive_from(
        socket: &Socket,
        bytes: &mut [MaybeUninit<u8>],
        peek: bool,
    ) -> io::Result<(usize, SockAddr)> {
        let (room, flags) = (bytes.len().min(i32::MAX as usize), if peek { MSG_PEEK } else { 0 });
        let slices = &mut [MaybeUninitSlice::new(&mut bytes[..room])];
        let (count, found, sender) = socket.recv_from_vectored_with_flags(slices, flags)?;
        Ok((if found.is_truncated() { room } else { count }, sender))
    }
}

pub(super) use transfer::*;

/// Makes a write after a shutdown `BrokenPipe` on Windows too, as libuv does.
#[inline]
pub(crate) fn write_error(error: io::Error) -> io::Error {
    const WSAESHUTDOWN: i32 = 10058;
    if cfg!(windows) && error.raw_os_error() == Some(WSAESHUTDOWN) {
        return io::Error::new(io::ErrorKind::BrokenPipe, error);
    }
    error
}

/// An IP address and port in the form that both ends agree on: an IPv6 socket sees an IPv4 peer
/// under a mapped address.
pub(crate) fn endpoint(address: io::Result<SockAddr>) -> Option<(std::net::IpAddr, u16)> {
    let address = address.ok()?.as_socket()?;
    Some((address.ip().to_canonical(), address.port()))
}

/// Whether the peer has yet to acknowledge something that was written.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) fn has_unacknowledged(socket: super::Borrowed<'_>) -> bool {
    let mut count: libc::c_int = 0;
    // SAFETY: see the ownership rule above.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) };
    count > 0
}

/// Whether `other` has bytes waiting that `written` may have sent. Unix sockets need have no
/// address, so any two whose peers this process made are taken to be a pair.
#[cfg(all(unix, any(feature = "fs", feature = "stdio")))]
pub(super) fn may_be_unread_peer(written: super::Borrowed<'_>, other: super::Borrowed<'_>) -> bool {
    let [ours, theirs] = [&written, &other].map(socket2::SockRef::from);
    let is_own_unix = |socket: &Socket| {
        socket.local_addr().is_ok_and(|address| address.is_unix())
            && peer_credentials(socket).is_ok_and(|peer| peer.2 == Some(std::process::id() as i32))
    };
    let is_pair = match (endpoint(ours.local_addr()), endpoint(ours.peer_addr())) {
        ends @ (Some(_), Some(_)) => {
            ends == (endpoint(theirs.peer_addr()), endpoint(theirs.local_addr()))
        }
        _ => is_own_unix(&ours) && is_own_unix(&theirs),
    };
    is_pair && rustix::io::ioctl_fionread(other).is_ok_and(|unread| unread > 0)
}

/// The user, the group and perhaps the process at the other end.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) fn peer_credentials(socket: &Socket) -> io::Result<(u32, u32, Option<i32>)> {
    let blank = libc::ucred { pid: 0, uid: 0, gid: 0 };
    // SAFETY: the option is a `ucred`.
    let peer = unsafe { option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, blank)? };
    // A process in another namespace has no number in ours.
    Ok((peer.uid, peer.gid, Some(peer.pid).filter(|pid| *pid > 0)))
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "android"))))]
pub(crate) fn peer_credentials(socket: &Socket) -> io::Result<(u32, u32, Option<i32>)> {
    let (mut user, mut group) = (0, 0);
    // SAFETY: see the ownership rule above.
    if unsafe { libc::getpeereid(socket.as_raw_fd(), &raw mut user, &raw mut group) } < 0 {
        return Err(io::Error::last_os_error());
    }
    #[cfg(target_vendor = "apple")]
    // SAFETY: the option is a `pid_t`.
    let process = unsafe { option(socket, libc::SOL_LOCAL, libc::LOCAL_PEEREPID, 0_i32).ok() };
    #[cfg(not(target_vendor = "apple"))]
    let process = None;
    Ok((user, group, process))
}

/// # Safety
/// The option's value must be a `T`.
#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
unsafe fn option<T>(socket: &Socket, level: i32, name: i32, mut value: T) -> io::Result<T> {
    let (place, mut size) = ((&raw mut value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the call writes at most `size` bytes, which make a `T`.
    match unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, place, &raw mut size) } {
        0 => Ok(value),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Gives a type the trait whose method is unsafe. `$wrap` makes its only field of a `Socket`.
macro_rules! impl_from_raw {
    ($type:ident, $wrap:path) => {
        #[cfg(unix)]
        impl std::os::fd::FromRawFd for $type {
            unsafe fn from_raw_fd(raw: std::os::fd::RawFd) -> Self {
                // SAFETY: the caller gives the descriptor away.
                Self($wrap(unsafe { socket2::Socket::from_raw_fd(raw) }))
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::FromRawSocket for $type {
            unsafe fn from_raw_socket(raw: std::os::windows::io::RawSocket) -> Self {
                // SAFETY: the caller gives the socket away.
                Self($wrap(unsafe { socket2::Socket::from_raw_socket(raw) }))
            }
        }
    };
}
pub(crate) use impl_from_raw;

/// Tells an open socket from every other, and is the same for its duplicates on Unix.
#[cfg(feature = "sim")]
pub(crate) fn identity(socket: &Socket) -> io::Result<u64> {
    #[cfg(unix)]
    return Ok(rustix::fs::fstat(socket)?.st_ino as _);
    #[cfg(windows)]
    Ok(std::os::windows::io::AsRawSocket::as_raw_socket(socket) as _)
}

/// Whether `SO_REUSEPORT` is set, where there is such an option.
#[cfg(feature = "sim")]
pub(crate) fn shares_port(_socket: &Socket) -> bool {
    #[cfg(all(unix, not(any(target_os = "solaris", target_os = "illumos", target_os = "cygwin"))))]
    if _socket.reuse_port().is_ok_and(|is_set| is_set) {
        return true;
    }
    false
}
