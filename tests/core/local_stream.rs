//! Connected sockets of the standard library, on any system.

use std::io::Write;
#[cfg(not(unix))]
pub(crate) use std::net::TcpStream as LocalStream;
#[cfg(unix)]
pub(crate) use std::os::unix::net::UnixStream as LocalStream;

#[cfg(unix)]
pub(crate) fn pair() -> (LocalStream, LocalStream) {
    LocalStream::pair().unwrap()
}

#[cfg(not(unix))]
pub(crate) fn pair() -> (LocalStream, LocalStream) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = LocalStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = listener.accept().unwrap().0;
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    (client, server)
}

/// A socket at which a byte has arrived, and its peer.
pub(crate) fn readable_pair() -> (LocalStream, LocalStream) {
    let (reader, mut writer) = pair();
    writer.write_all(b"x").unwrap();
    #[cfg(not(unix))]
    reader.peek(&mut [0]).unwrap();
    (reader, writer)
}
