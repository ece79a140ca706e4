//! tungstenite over our sockets.

use async_tungstenite::tungstenite::handshake::server::create_response_with_body;
use async_tungstenite::tungstenite::protocol::Role;
use async_tungstenite::tungstenite::{Error, Message};
use async_tungstenite::{WebSocketStream, client_async};
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::get;
use futures::StreamExt;
use phaseloop::hyper::{Io, serve};
use phaseloop::net::TcpStream;
use phaseloop::spawn;

use crate::app::*;

async fn echo(request: Request) -> Response {
    let response = create_response_with_body(&request, Body::empty).unwrap();
    spawn(async {
        let stream = Io::new(hyper::upgrade::on(request).await.unwrap());
        let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        while let Some(message) = socket.next().await {
            socket.send(message?).await?;
        }
        Ok::<_, Error>(())
    });
    response
}

#[test]
fn an_upgraded_connection_echoes() {
    paused(async {
        let (listener, address) = listen().await;
        spawn(serve(listener, Router::new().route("/", get(echo))).into_future());

        let stream = TcpStream::connect(address).await.unwrap();
        let (mut socket, _) = client_async(format!("ws://{address}/"), stream).await.unwrap();
        for message in [Message::text("hello"), Message::Binary(large_body())] {
            socket.send(message.clone()).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap() == message);
            // HTTP's timeouts no longer apply.
            phaseloop::time::sleep(secs(100)).await;
        }
    });
}
