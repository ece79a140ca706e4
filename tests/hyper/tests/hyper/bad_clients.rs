use std::io;
use std::task::{Context, Poll};

use axum::http::Version;
use phaseloop::hyper::{Listener, serve, serve_with};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::spawn;

use crate::app::*;

#[test]
fn a_panic_while_a_connection_is_set_up_ends_only_that_connection() {
    paused(async {
        let ((listener, address), mut is_first) = (listen().await, true);
        let server = serve_with(listener, move |stream, _| {
            assert!(!std::mem::take(&mut is_first), "the first client is unwelcome");
            std::future::ready(Ok((stream, app())))
        });
        spawn(server.into_future());
        assert_eq!(exchange(address, b"").await, "");
        assert!(fetch(client(Version::HTTP_11), address, "/version").await.is_some());
    });
}

/// Takes one client, and then fails at once for ever.
struct Exhausted(Option<TcpListener>);

impl Listener for Exhausted {
    type Stream = TcpStream;
    type Address = std::net::SocketAddr;

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, Self::Address)>> {
        let Some(listener) = &self.0 else {
            return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
        };
        listener.poll_accept(cx).map_ok(|client| (self.0 = None, client).1)
    }
}

#[test]
fn a_listener_that_keeps_failing_does_not_starve_the_connections() {
    paused(async {
        let (listener, address) = listen().await;
        spawn(serve(Exhausted(Some(listener)), app()).into_future());
        assert!(fetch(client(Version::HTTP_11), address, "/version").await.is_some());
    });
}

#[test]
fn a_socket_that_does_not_listen_ends_the_server() {
    paused(async {
        let (_listener, address) = listen().await;
        let socket = std::os::fd::OwnedFd::from(std::net::TcpStream::connect(address).unwrap());
        let ended = serve(TcpListener::from_std(socket.into()).unwrap(), app()).await;
        assert_eq!(ended.unwrap_err().kind(), io::ErrorKind::InvalidInput);
    });
}
