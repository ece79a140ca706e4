//! Mistakes give errors that name them.

use std::io::ErrorKind::{AddrInUse, InvalidInput};
use std::net::SocketAddr;

#[cfg(unix)]
use phaseloop::net::unix::pipe::{OpenOptions, Receiver, Sender};
use phaseloop::net::*;

use crate::pairs::*;

#[test]
fn an_address_in_use_is_refused() {
    check(async {
        let (tcp, udp) = (listener().await, udp().await);
        assert_eq!(
            TcpListener::bind(tcp.local_addr().unwrap()).await.unwrap_err().kind(),
            AddrInUse
        );
        assert_eq!(UdpSocket::bind(udp.local_addr().unwrap()).await.unwrap_err().kind(), AddrInUse);
        #[cfg(unix)]
        assert_eq!(
            UnixListener::bind(tempfile::NamedTempFile::new().unwrap().path()).unwrap_err().kind(),
            AddrInUse
        );
    });
}

#[test]
fn a_malformed_address_is_quoted() {
    check(async {
        for text in ["", "127.0.0.1", ":80", "127.0.0.1:65536", "localhost:http"] {
            let error = TcpListener::bind(text).await.unwrap_err();
            assert_eq!(error.kind(), InvalidInput);
            assert!(error.to_string().contains(&format!("{text:?}")), "{error}");
        }
        assert_eq!(
            TcpStream::connect(&[][..] as &[SocketAddr]).await.unwrap_err().kind(),
            InvalidInput
        );
    });
}

#[test]
#[cfg(unix)]
fn a_path_that_cannot_name_a_socket_is_refused() {
    check(async {
        let folder = tempfile::tempdir().unwrap();
        for path in [folder.path().join("x".repeat(200)), folder.path().join("a\0b"), "".into()] {
            assert_eq!(UnixListener::bind(&path).unwrap_err().kind(), InvalidInput);
            assert_eq!(UnixDatagram::bind(&path).unwrap_err().kind(), InvalidInput);
            assert_eq!(UnixStream::connect(&path).await.unwrap_err().kind(), InvalidInput);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_that_is_not_utf8_works() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    check(async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(OsStr::from_bytes(b"\xff\xfe"));
        let _listener = UnixListener::bind(&path).unwrap();
        let peer = UnixStream::connect(&path).await.unwrap().peer_addr().unwrap();
        assert_eq!(peer.as_pathname(), Some(&*path));
    });
}

#[test]
#[cfg(unix)]
fn only_the_right_end_of_a_pipe_is_taken() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    let errors = [
        OpenOptions::new().open_sender(file.path()).unwrap_err(),
        Receiver::from_file(file.reopen().unwrap()).unwrap_err(),
        Receiver::from_owned_fd(writer.into()).unwrap_err(),
        Sender::from_owned_fd(reader.into()).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [InvalidInput; 4]);
}

#[test]
fn a_datagram_that_is_too_large_is_refused() {
    check(async { udp().await.send(&vec![0; 70_000]).await.unwrap_err() });
}
