//! Ordinary tokio code that uses reqwest.

use std::net::SocketAddr;
use std::time::Duration;

/// Gets the page at `address`.
pub async fn fetch(address: SocketAddr) -> reqwest::Result<String> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    client.get(format!("http://{address}/")).send().await?.text().await
}

/// The same, or `None` after `limit`.
pub async fn fetch_within(limit: Duration, address: SocketAddr) -> Option<String> {
    tokio::time::timeout(limit, fetch(address)).await.ok()?.ok()
}
