//! reqwest and tungstenite against `axum::serve`.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::Router;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use futures_util::{SinkExt, StreamExt, stream};
use reqwest::{Client, ClientBuilder, Version};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};
use tokio_tungstenite::tungstenite::Message;

use crate::{MINUTE, assert_minutes_since};

pub fn slow_app() -> Router {
    let answer = || async {
        sleep(MINUTE * 5).await;
        "hello"
    };
    Router::new().route("/", get(answer))
}

async fn serve(app: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

pub fn client() -> ClientBuilder {
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([])
}

async fn answers_in_five_minutes(client: ClientBuilder, version: Version) {
    let (address, began) = (serve(slow_app()).await, Instant::now());
    let response = client.build().unwrap().get(format!("http://{address}/")).send().await.unwrap();
    assert_eq!(response.version(), version);
    assert_eq!(response.text().await.unwrap(), "hello");
    assert_minutes_since(began, 5);
}

#[tokio::test(start_paused = true)]
async fn http_1() {
    answers_in_five_minutes(client(), Version::HTTP_11).await;
}

#[tokio::test(start_paused = true)]
async fn http_2() {
    answers_in_five_minutes(client().http2_prior_knowledge(), Version::HTTP_2).await;
}

#[tokio::test(start_paused = true)]
async fn reqwests_own_timeout_follows_the_clock() {
    let (address, began) = (serve(slow_app()).await, Instant::now());
    let client = client().timeout(MINUTE * 2).build().unwrap();
    assert!(client.get(format!("http://{address}/")).send().await.unwrap_err().is_timeout());
    assert_minutes_since(began, 2);
}

#[tokio::test(start_paused = true)]
async fn a_graceful_shutdown_waits_for_a_request() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, began) = (listener.local_addr().unwrap(), Instant::now());
    let request = tokio::spawn(client().build().unwrap().get(format!("http://{address}/")).send());
    axum::serve(listener, slow_app()).with_graceful_shutdown(sleep(MINUTE)).await.unwrap();
    assert_minutes_since(began, 5);
    assert_eq!(request.await.unwrap().unwrap().text().await.unwrap(), "hello");
}

#[tokio::test(start_paused = true)]
async fn websocket() {
    let echo_late = |mut socket: WebSocket| async move {
        let message = socket.recv().await.unwrap().unwrap();
        sleep(MINUTE * 3).await;
        socket.send(message).await.unwrap();
    };
    let upgrade = move |request: WebSocketUpgrade| async move { request.on_upgrade(echo_late) };
    let (address, began) = (serve(Router::new().route("/", get(upgrade))).await, Instant::now());
    let (mut socket, _) =
        tokio_tungstenite::connect_async(format!("ws://{address}/")).await.unwrap();
    socket.send(Message::text("ping")).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::text("ping"));
    assert_minutes_since(began, 3);
}

#[tokio::test(start_paused = true)]
async fn server_sent_events_are_kept_alive() {
    let events = || async {
        let event = stream::once(sleep(MINUTE * 5)).map(|()| Event::default().data("done"));
        let keep_alive = KeepAlive::new().interval(MINUTE * 2).text("beat");
        Sse::new(event.map(Ok::<_, Infallible>)).keep_alive(keep_alive)
    };
    let (address, began) = (serve(Router::new().route("/", get(events))).await, Instant::now());
    let response = client().build().unwrap().get(format!("http://{address}/")).send().await;
    let text = response.unwrap().text().await.unwrap();
    assert_eq!(text, ": beat\n\n: beat\n\ndata: done\n\n");
    assert_minutes_since(began, 5);
}
