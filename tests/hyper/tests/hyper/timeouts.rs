//! hyper's timeouts on virtual time.

use std::future::pending;

use axum::Router;
use phaseloop::hyper::serve_with;
use phaseloop::net::TcpStream;
use phaseloop::prelude::*;
use phaseloop::time::{Instant, consume, sleep};
use phaseloop::{spawn, yield_now};

use crate::app::*;

const REQUEST: &[u8] = b"GET /version HTTP/1.1\r\nhost: test\r\n\r\n";
const HTTP2_GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

#[test]
fn a_silent_slow_or_idle_client_is_dropped_after_30_seconds() {
    paused(async {
        let address = start().await;
        // Far from the real clock, which hyper must then not consult.
        sleep(secs(1000)).await;
        for sent in [b"", &REQUEST[..20], REQUEST] {
            let began = Instant::now();
            let answer = exchange(address, sent).await;
            assert_eq!(began.elapsed(), secs(30));
            assert_eq!(answer.starts_with("HTTP/1.1 200"), sent == REQUEST);
        }
    });
}

#[test]
fn each_request_starts_the_30_seconds_again() {
    paused(async {
        let (began, mut stream) =
            (Instant::now(), TcpStream::connect(start().await).await.unwrap());
        for _ in 0..3 {
            sleep(secs(20)).await;
            stream.write_all(REQUEST).await.unwrap();
        }
        let mut answers = String::new();
        stream.read_to_string(&mut answers).await.unwrap();
        assert_eq!((answers.matches("200 OK").count(), began.elapsed()), (3, secs(90)));
    });
}

#[test]
fn an_http2_client_that_answers_no_ping_is_dropped() {
    paused(async {
        let (address, _) = start_with(|server| {
            server.configure(|http| {
                http.http2().keep_alive_interval(secs(100)).keep_alive_timeout(secs(11));
            })
        })
        .await;
        let began = Instant::now();
        exchange(address, HTTP2_GREETING).await;
        assert_eq!(began.elapsed(), secs(111));
    });
}

#[test]
fn a_slow_callback_does_not_time_out_a_request_that_has_arrived() {
    paused(async {
        let mut stream = TcpStream::connect(start().await).await.unwrap();
        sleep(secs(1)).await;
        // The timers phase comes before the next poll for I/O.
        yield_now().await;
        stream.write_all(REQUEST).await.unwrap();
        consume(secs(40));
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
    });
}

#[test]
fn a_set_up_that_hangs_ends_by_its_timeout_or_by_a_shutdown() {
    paused(async {
        let (began, (listener, address)) = (Instant::now(), listen().await);
        let server = serve_with(listener, |stream, _| async {
            let app: Router = pending().await;
            Ok((stream, app))
        });
        let server = spawn(server.with_graceful_shutdown(sleep(secs(35))).into_future());
        for closed_at in [30, 35] {
            exchange(address, b"").await;
            assert_eq!(began.elapsed(), secs(closed_at));
        }
        server.await.unwrap().unwrap();
    });
}

#[test]
fn an_http2_client_that_has_gone_silent_does_not_hold_up_a_shutdown_for_ever() {
    paused(async {
        let began = Instant::now();
        let (address, server) =
            start_with(|server| server.with_graceful_shutdown(sleep(secs(1)))).await;
        exchange(address, HTTP2_GREETING).await;
        server.await.unwrap().unwrap();
        assert_eq!(began.elapsed(), secs(60));
    });
}
