//! A service with a race, which its test misses in the usual order. The manual shows the report.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::{Router, extract::State, routing::post};
use tokio::net::TcpListener;

/// Answers first, and records the sale in the background.
async fn buy(State(sold): State<Arc<AtomicU32>>) -> &'static str {
    tokio::spawn(async move { sold.fetch_add(1, SeqCst) });
    "thanks"
}

#[tokio::test]
async fn a_sale_is_recorded() {
    let sold = Arc::new(AtomicU32::new(0));
    let app = Router::new().route("/buy", post(buy)).with_state(sold.clone());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/buy", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());

    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.post(url).send().await.unwrap();
    assert_eq!(sold.load(SeqCst), 1);
}
