//! reqwest calls `axum::serve`, both on the loop's one thread and in Node's order.

use std::error::Error;
use std::thread;
use std::time::Duration;

use axum::{Router, routing::get};
use phaseloop::net::TcpListener;
use phaseloop::{next_tick, spawn, spawn_immediate, time::sleep};

async fn handler() -> String {
    spawn_immediate(async { println!("4 immediate") });
    spawn(async { println!("3 microtask") });
    next_tick(async { println!("2 tick") });
    println!("1 handler");
    sleep(Duration::from_millis(10)).await;
    format!("5 response, from thread {}", thread::current().name().unwrap_or_default())
}

#[phaseloop::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let server = spawn(axum::serve(listener, Router::new().route("/", get(handler))).into_future());

    // After main has returned, the program waits for its own tasks, but not for those of the
    // libraries, such as reqwest's pooled connection.
    let client = reqwest::Client::builder().no_proxy().build()?;
    spawn(async move {
        let response = client.get(url).send().await.expect("the server is up");
        println!("{}", response.text().await.expect("the body is whole"));
        server.abort();
    });
    Ok(())
}
