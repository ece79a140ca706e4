//! Peers that do not answer, and clients that are gone by the time they are accepted.

use std::cell::Cell;
use std::io::ErrorKind;

use phaseloop::net::{TcpSocket, TcpStream};

use crate::pairs::*;

#[test]
fn connect_moves_on_from_a_silent_address() {
    check(async {
        let (silent, open) = (TcpSocket::new_v4().unwrap(), listener().await);
        silent.bind(ANY_PORT.parse().unwrap()).unwrap();
        // Once its backlog is full, a listener does not answer.
        let silent = silent.listen(0).unwrap();
        let _filler = dial(&silent).await;
        let both = [&silent, &open].map(|listener| listener.local_addr().unwrap());
        assert_eq!(TcpStream::connect(&both[..]).await.unwrap().peer_addr().unwrap(), both[1]);
    });
}

#[derive(Clone, Copy)]
enum Mishap {
    NoAddress,
    Error(i32),
}

thread_local! {
    /// What happens to the next client that this thread accepts.
    static NEXT: Cell<Option<Mishap>> = const { Cell::new(None) };
}

/// Takes the place of the C library's function, in order to answer as other systems do.
#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    listener: i32,
    address: *mut libc::sockaddr,
    size: *mut libc::socklen_t,
    flags: i32,
) -> i32 {
    // SAFETY: the arguments are the caller's, and socket2 always gives room for an address.
    unsafe {
        let client = libc::syscall(libc::SYS_accept4, listener, address, size, flags) as i32;
        match (client >= 0).then(|| NEXT.take()).flatten() {
            None => {}
            Some(Mishap::NoAddress) => ((*address).sa_family, *size) = (0, 0),
            Some(Mishap::Error(code)) => {
                libc::close(client);
                *libc::__errno_location() = code;
                return -1;
            }
        }
        client
    }
}

#[test]
fn no_client_makes_the_listener_seem_broken() {
    let errors = [libc::EINVAL, libc::ECONNABORTED, libc::EPROTO, libc::EPERM, libc::ENOBUFS];
    check(async {
        let listener = listener().await;
        for mishap in errors.map(Mishap::Error).into_iter().chain([Mishap::NoAddress]) {
            let (_unlucky, next) = (dial(&listener).await, dial(&listener).await);
            NEXT.set(Some(mishap));
            loop {
                match listener.accept().await {
                    Ok((_, address)) if address == next.local_addr().unwrap() => break,
                    Ok(_) => {}
                    Err(error) => assert_ne!(error.kind(), ErrorKind::InvalidInput),
                }
            }
            assert!(NEXT.get().is_none());
        }
    });
}
