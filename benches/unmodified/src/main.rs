//! `unmodified WORKLOAD COUNT` prints operations a second. `unmodified serve` prints its address.

use std::time::{Duration, Instant};

use axum::extract::Path;
use axum::routing::get;
use tokio::sync::{mpsc, oneshot};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let (workload, count) = match &arguments[..] {
        [workload] if workload == "serve" => return serve().await,
        [workload, count] => (workload.as_str(), count.parse().expect("COUNT is a number")),
        _ => panic!("usage: unmodified serve | unmodified spawn|timeout|actor COUNT"),
    };
    let began = Instant::now();
    // In a task, since tokio polls its driver between polls of the main future.
    let task = match workload {
        "spawn" => tokio::spawn(spawn_and_join(count)),
        "timeout" => tokio::spawn(timeouts(count)),
        "actor" => tokio::spawn(actor(count)),
        _ => panic!("there is no workload {workload:?}"),
    };
    assert_eq!(task.await.unwrap(), (0..count).sum());
    println!("{:.0}", count as f64 / began.elapsed().as_secs_f64());
}

async fn spawn_and_join(count: u64) -> u64 {
    let mut sum = 0;
    for number in 0..count {
        sum += tokio::spawn(async move { number }).await.unwrap();
    }
    sum
}

/// Each timeout is armed, and then beaten by its future.
async fn timeouts(count: u64) -> u64 {
    let mut sum = 0;
    for number in 0..count {
        let answer = async {
            tokio::task::yield_now().await;
            number
        };
        sum += tokio::time::timeout(Duration::from_secs(10), answer).await.unwrap();
    }
    sum
}

/// Requests go to a task that owns the state, and each waits for its reply.
async fn actor(count: u64) -> u64 {
    let (requests, mut inbox) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(32);
    tokio::spawn(async move {
        let mut sum = 0;
        while let Some((number, reply)) = inbox.recv().await {
            sum += number;
            reply.send(sum).unwrap();
        }
    });
    let mut sum = 0;
    for number in 0..count {
        let (reply, answer) = oneshot::channel();
        requests.send((number, reply)).await.unwrap();
        sum = answer.await.unwrap();
    }
    sum
}

async fn serve() {
    let hello = |Path(name): Path<String>| async move { format!("Hello, {name}!") };
    let app = axum::Router::new().route("/hello/{name}", get(hello));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap());
    axum::serve(listener, app).await.unwrap();
}
