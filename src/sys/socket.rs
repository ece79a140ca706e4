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

/// Gives how many bytes were written to `bytes`. A datagram that does not fit is cut short.
#[inline]
pub(super) fn receive(
    socket: &Socket,
    bytes: &mut [MaybeUninit<u8>],
    peek: bool,
) -> io::Result<usize> {
    // socket2's plain calls pass on WSAEMSGSIZE for such a datagram. The vectored ones do not.
    #[cfg(windows)]
    return socket
        .recv_vectored_with_flags(&mut one_slice(bytes), peek_flag(peek))
        .map(|(count, _)| count);
    #[cfg(not(windows))]
    if peek { socket.peek(bytes) } else { socket.recv(bytes) }
}

/// [`receive`], with the sender.
#[inline]
pub(super) fn receive_from(
    socket: &Socket,
    bytes: &mut [MaybeUninit<u8>],
    peek: bool,
) -> io::Result<(usize, SockAddr)> {
    #[cfg(windows)]
    return socket
        .recv_from_vectored_with_flags(&mut one_slice(bytes), peek_flag(peek))
        .map(|(count, _, sender)| (count, sender));
    #[cfg(not(windows))]
    if peek { socket.peek_from(bytes) } else { socket.recv_from(bytes) }
}

/// A slice's length has 32 bits on Windows.
#[cfg(windows)]
fn one_slice(bytes: &mut [MaybeUninit<u8>]) -> [socket2::MaybeUninitSlice<'_>; 1] {
    let length = bytes.len().min(i32::MAX as usize);
    [socket2::MaybeUninitSlice::new(&mut bytes[..length])]
}

#[cfg(windows)]
fn peek_flag(peek: bool) -> i32 {
    const MSG_PEEK: i32 = 2;
    if peek { MSG_PEEK } else { 0 }
}

/// Whether the peer has yet to acknowledge something that was written.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) fn has_unacknowledged(socket: super::Borrowed<'_>) -> bool {
    let mut count: libc::c_int = 0;
    // SAFETY: see the ownership rule above.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) };
    count > 0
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
