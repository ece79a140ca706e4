//! Our client against our server.

use std::cell::Cell;
use std::convert::Infallible;
use std::error::Error;
use std::future::ready;
use std::rc::Rc;

use axum::http::{Request, Response, Version};
use futures::future::join_all;
use phaseloop::hyper::{serve, serve_with};
use phaseloop::time::Instant;
use phaseloop::{run, spawn};

use crate::app::*;

#[test]
fn both_versions_carry_large_bodies_and_many_requests_at_once() {
    for version in [Version::HTTP_11, Version::HTTP_2] {
        paused(async {
            let (address, client) = (start().await, client(version));
            let answer = fetch(client.clone(), address, "/version").await;
            assert_eq!(answer.unwrap(), format!("{version:?}"));

            let request = Request::post(format!("http://{address}/echo")).body(large_body().into());
            assert!(
                bytes_of(client.request(request.unwrap()).await.unwrap()).await == large_body()
            );

            let began = Instant::now();
            let answers =
                join_all((0..50).map(|_| fetch(client.clone(), address, "/slow/7"))).await;
            assert!(answers.iter().all(|answer| answer.as_deref() == Some(b"done")));
            assert_eq!(began.elapsed(), secs(7));
        });
    }
}

#[test]
fn a_connection_is_reused_and_its_service_need_not_be_send() {
    for version in [Version::HTTP_11, Version::HTTP_2] {
        paused(async {
            let (listener, address) = listen().await;
            let server = serve_with(listener, |stream, peer| {
                let count = Rc::new(Cell::new(0));
                let service = tower::service_fn(move |_| {
                    count.set(count.get() + 1);
                    let count = count.clone();
                    async move {
                        Ok::<_, Infallible>(Response::new(format!("{} {}", peer.ip(), count.get())))
                    }
                });
                ready(Ok((stream, service)))
            });
            spawn(server.into_future());
            let client = client(version);
            for expected in ["127.0.0.1 1", "127.0.0.1 2"] {
                assert_eq!(fetch(client.clone(), address, "/").await.unwrap(), expected);
                phaseloop::time::sleep(secs(1)).await;
            }
        });
    }
}

#[test]
fn bad_requests_and_panics_cost_only_their_own_connection() {
    paused(async {
        let address = start().await;
        assert!(exchange(address, b"no request\r\n\r\n").await.starts_with("HTTP/1.1 400"));
        for version in [Version::HTTP_11, Version::HTTP_2] {
            assert_eq!(fetch(client(version), address, "/panic").await, None);
            assert!(fetch(client(version), address, "/version").await.is_some());
        }
    });
}

#[test]
fn https_is_refused_and_not_sent_in_the_clear() {
    paused(async {
        let uri = format!("https://{}/version", start().await).parse().unwrap();
        let error = client(Version::HTTP_11).get(uri).await.unwrap_err();
        assert!(error.source().unwrap().to_string().contains("needs a TLS connector"));
    });
}

#[test]
fn a_program_ends_once_its_client_is_dropped_and_its_server_has_shut_down() {
    for version in [Version::HTTP_11, Version::HTTP_2] {
        let began = std::time::Instant::now();
        run(async {
            let (listener, address) = listen().await;
            let request = spawn(fetch(client(version), address, "/version"));
            let answered = async { assert!(request.await.unwrap().is_some()) };
            serve(listener, app()).with_graceful_shutdown(answered).await.unwrap();
        });
        assert!(began.elapsed() < secs(25), "a timeout of hyper's held the loop");
    }
}
