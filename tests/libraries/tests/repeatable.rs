//! Uses all that would make runs differ. `scripts/check-libraries` compares two processes' output.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use axum::Router;
use axum::routing::get;
use tokio::net::{TcpListener, lookup_host};
use tokio::sync::watch;
use tokio::time::sleep;

#[tokio::test]
async fn clients_wake_look_up_and_fetch() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let app = Router::new().route("/", get(|| async { rand::random::<u32>().to_string() }));
    tokio::spawn(axum::serve(listener, app).into_future());

    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let (began, log) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let (go, waiting) = watch::channel(());
    let start = |number: u8| {
        let (client, log, mut waiting) = (client.clone(), log.clone(), waiting.clone());
        tokio::spawn(async move {
            waiting.changed().await.unwrap();
            log.lock().unwrap().push(format!("{number} woke"));
            sleep(Duration::from_millis(rand::random_range(0..50))).await;
            assert!(lookup_host(("localhost", port)).await.unwrap().count() > 0);
            let reply = client.get(format!("http://localhost:{port}/")).send().await.unwrap();
            let (date, body) = (reply.headers()["date"].clone(), reply.text().await.unwrap());
            log.lock().unwrap().push(format!("{number} {body} {date:?} {:?}", began.elapsed()));
        })
    };
    let tasks = Vec::from_iter(HashSet::<u8>::from_iter(0..5).into_iter().map(start));
    sleep(Duration::from_millis(100)).await;
    go.send(()).unwrap();
    for task in tasks {
        task.await.unwrap();
    }
    println!("saw: {:?} {:?}", log.lock().unwrap(), SystemTime::now());
}
