//! The libc functions by which libraries reach around `net`, as a build with the feature `sim`
//! defines them. Each does just what libc's does, unless the calling thread has been lent
//! [`Addresses`](super::simulated::Addresses).
//!
//! # Ownership
//! Each function has the contract of its namesake in libc, and so may rely on what that demands of
//! pointers. None keeps one.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;

use libc::{addrinfo, msghdr, sockaddr, socklen_t};
use socket2::{SockAddr, SockAddrStorage, SockRef};

use super::simulated::with_addresses;

/// The IP address at `address`, if there is one.
unsafe fn read(address: *const sockaddr, length: socklen_t) -> Option<SocketAddr> {
    let mut storage = SockAddrStorage::zeroed();
    let length = length.min(storage.size_of());
    // SAFETY: the caller lends `length` bytes, and the storage has room for them.
    unsafe {
        let room = std::ptr::from_mut(storage.view_as::<libc::sockaddr_storage>()).cast::<u8>();
        room.copy_from_nonoverlapping(
            Some(address).filter(|it| !it.is_null())?.cast(),
            length as usize,
        );
        SockAddr::new(storage, length).as_socket()
    }
}

/// Fails instead of making `call`, if that would send something real to a simulated host.
unsafe fn unless_simulated(
    target: *const sockaddr,
    length: socklen_t,
    call: impl FnOnce() -> libc::c_long,
) -> libc::c_long {
    // SAFETY: see the ownership rule above.
    let is_simulated =
        with_addresses(|lent| Some(lent.is_simulated(unsafe { read(target, length) }?.ip())));
    if is_simulated != Some(true) {
        return call();
    }
    // SAFETY: it points at this thread's `errno`.
    unsafe { *libc::__errno_location() = libc::ENETUNREACH };
    -1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn connect(socket: c_int, target: *const sockaddr, length: socklen_t) -> c_int {
    // SAFETY: see the ownership rule above.
    unsafe {
        unless_simulated(target, length, || {
            libc::syscall(libc::SYS_connect, socket as isize, target, length as usize)
        }) as c_int
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sendto(
    socket: c_int,
    data: *const c_void,
    size: usize,
    flags: c_int,
    target: *const sockaddr,
    length: socklen_t,
) -> isize {
    // SAFETY: see the ownership rule above.
    unsafe {
        let send = || {
            libc::syscall(
                libc::SYS_sendto,
                socket as isize,
                data,
                size,
                flags as isize,
                target,
                length as usize,
            )
        };
        unless_simulated(target, length, send) as isize
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sendmsg(socket: c_int, message: *const msghdr, flags: c_int) -> isize {
    // SAFETY: see the ownership rule above.
    unsafe {
        let (target, length) =
            message.as_ref().map_or((std::ptr::null_mut(), 0), |it| (it.msg_name, it.msg_namelen));
        unless_simulated(target.cast(), length, || {
            libc::syscall(libc::SYS_sendmsg, socket as isize, message, flags as isize)
        }) as isize
    }
}

/// A library may bind with std and then call `from_std`. The port that it names is its host's,
/// which another host or test may have too. So the real socket gets any port on loopback.
#[unsafe(no_mangle)]
unsafe extern "C" fn bind(socket: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
    // SAFETY: see the ownership rule above.
    unsafe {
        let stand_in = with_addresses(|lent| {
            let wanted =
                read(address, length).filter(|wanted| wanted.port() != 0 && socket >= 0)?;
            let identity = super::socket::identity(&SockRef::from(&BorrowedFd::borrow_raw(socket)));
            let loopback: IpAddr = if wanted.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            };
            lent.note_bind(identity.ok()?, wanted);
            Some(SockAddr::from(SocketAddr::new(loopback, 0)))
        });
        let (address, length) =
            stand_in.as_ref().map_or((address, length), |it| (it.as_ptr().cast(), it.len()));
        libc::syscall(libc::SYS_bind, socket as isize, address, length as usize) as c_int
    }
}

type LookUp = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    *const addrinfo,
    *mut *mut addrinfo,
) -> c_int;

/// Gives libc's own a number in place of a name, so that it asks nobody and allocates the answer.
#[unsafe(no_mangle)]
unsafe extern "C" fn getaddrinfo(
    name: *const c_char,
    service: *const c_char,
    hints: *const addrinfo,
    found: *mut *mut addrinfo,
) -> c_int {
    static LIBC: OnceLock<Option<LookUp>> = OnceLock::new();
    // SAFETY: see the ownership rule above. The symbol is null or a function of this type.
    unsafe {
        let find = || {
            std::mem::transmute::<*mut c_void, Option<LookUp>>(libc::dlsym(
                libc::RTLD_NEXT,
                c"getaddrinfo".as_ptr(),
            ))
        };
        let Some(look_up) = LIBC.get_or_init(find) else { return libc::EAI_FAIL };
        let simulated = with_addresses(|lent| {
            let name = CStr::from_ptr(Some(name).filter(|name| !name.is_null())?).to_string_lossy();
            Some(name.parse().ok().or_else(|| lent.look_up(&name)))
        });
        match simulated.map(|ip| CString::new(ip?.to_string()).ok()) {
            None => look_up(name, service, hints, found),
            Some(Some(number)) => look_up(number.as_ptr(), service, hints, found),
            Some(None) => libc::EAI_NONAME,
        }
    }
}
