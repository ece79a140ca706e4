use std::net::SocketAddr;
use std::time::Duration;

use async_compat::Compat;
use phaseloop::net::TcpListener;
use phaseloop::prelude::{AsyncReadExt, AsyncWriteExt};
use reqwest_recipe::{fetch, fetch_within};

const HOUR: Duration = Duration::from_secs(3600);

/// Answers one request on loopback, from the running loop, after `delay`.
async fn serve(delay: Duration) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    phaseloop::spawn(async move {
        let (mut stream, _) = listener.accept().await?;
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            stream.read_exact(&mut byte).await?;
            request.extend(byte);
        }
        phaseloop::time::sleep(delay).await;
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello").await
    });
    address
}

#[tokio::test]
async fn under_the_facade_reqwest_needs_nothing() {
    let address = serve(Duration::ZERO).await;
    assert_eq!(tokio::spawn(fetch(address)).await.unwrap().unwrap(), "hello");
    assert!(phaseloop::Handle::try_current().is_some());
}

#[phaseloop::test]
async fn on_plain_phaseloop_it_needs_async_compat() {
    let address = serve(Duration::ZERO).await;
    assert_eq!(Compat::new(fetch(address)).await.unwrap(), "hello");
}

#[phaseloop::test]
#[should_panic = "there is no reactor running"]
async fn on_plain_phaseloop_it_fails_clearly_without() {
    let _ = fetch(serve(Duration::ZERO).await).await;
}

#[test]
fn a_detached_request_needs_keep_alive() {
    let page = std::rc::Rc::new(std::cell::Cell::new(None));
    phaseloop::run(async {
        let (address, page) = (serve(Duration::ZERO).await, page.clone());
        phaseloop::spawn(async move {
            let _alive = phaseloop::keep_alive();
            page.set(Compat::new(fetch(address)).await.ok());
        });
    });
    assert_eq!(page.take().as_deref(), Some("hello"));
}

#[tokio::test(start_paused = true)]
async fn a_hold_keeps_a_paused_clock_from_timing_a_request_out() {
    let address = serve(Duration::from_millis(20)).await;
    let _hold = phaseloop::time::hold();
    assert_eq!(fetch_within(HOUR, address).await.as_deref(), Some("hello"));
}

#[tokio::test(start_paused = true)]
async fn without_a_hold_the_clock_jumps_past_a_request() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(fetch_within(HOUR, silent.local_addr().unwrap()).await, None);
}
