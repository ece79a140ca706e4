//! The app that the tests serve, and the ways they reach it.

use std::net::SocketAddr;
use std::sync::RwLock;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::http::{Response, Version};
use axum::routing::{get, post};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use phaseloop::hyper::{Client, Connector, Serve, client_builder, serve};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::prelude::*;
use phaseloop::time::{sleep, timeout};
use phaseloop::{Builder, JoinHandle, spawn};

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

async fn panic() {
    panic!("in a handler");
}

pub(crate) fn app() -> Router {
    let slow = |Path(seconds): Path<u64>| async move {
        sleep(secs(seconds)).await;
        "done"
    };
    Router::new()
        .route("/version", get(|version: Version| async move { format!("{version:?}") }))
        .route("/echo", post(|body: Bytes| async { body }))
        .route("/slow/{seconds}", get(slow))
        .route("/panic", get(panic))
}

/// Written while a child runs. Until it execs, a child keeps every socket of this process open,
/// and a paused clock would wait in real time for the end of one that a test has closed.
pub(crate) static CHILDREN: RwLock<()> = RwLock::new(());

/// Runs a test on virtual time, where one that hangs fails within the hour.
pub(crate) fn paused(test: impl Future<Output = ()>) {
    let _no_child = CHILDREN.read();
    let event_loop = Builder::new().start_paused(true).build().unwrap();
    event_loop.block_on(timeout(secs(3600), test)).expect("the test hung");
}

pub(crate) async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(crate) async fn start_with(
    change: impl FnOnce(Serve) -> Serve,
) -> (SocketAddr, JoinHandle<std::io::Result<()>>) {
    let (listener, address) = listen().await;
    (address, spawn(change(serve(listener, app())).into_future()))
}

pub(crate) async fn start() -> SocketAddr {
    start_with(|server| server).await.0
}

pub(crate) fn client(version: Version) -> Client<Body> {
    client_builder().http2_only(version == Version::HTTP_2).build(Connector)
}

pub(crate) async fn bytes_of(response: Response<Incoming>) -> Bytes {
    assert_eq!(response.status(), 200);
    response.into_body().collect().await.unwrap().to_bytes()
}

/// `None` if the request fails.
pub(crate) async fn fetch(client: Client<Body>, address: SocketAddr, path: &str) -> Option<Bytes> {
    let response = client.get(format!("http://{address}{path}").parse().unwrap()).await;
    Some(bytes_of(response.ok()?).await)
}

/// Sends `bytes`, and returns all that comes back until the server closes.
pub(crate) async fn exchange(address: SocketAddr, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).await.unwrap();
    String::from_utf8_lossy(&answer).into()
}

/// More than a socket's buffer or an HTTP/2 window holds.
pub(crate) fn large_body() -> Bytes {
    (0..1_500_000_u32).map(|index| (index % 251) as u8).collect()
}
