//! `unmodified WORKLOAD COUNT` prints operations a second. `unmodified serve` prints its address.
//! A workload that starts with `built-` runs on a `Runtime` from a builder.

use std::time::{Duration, Instant};

use axum::extract::Path;
use axum::routing::get;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, LocalSet};

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let workload = arguments.first().expect("usage: unmodified serve | unmodified WORKLOAD COUNT");
    let count = arguments.get(1).map_or(0, |count| count.parse().expect("COUNT is a number"));
    match workload.strip_prefix("built-") {
        Some(workload) => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(run(workload, count));
        }
        None => run_by_attribute(workload, count),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run_by_attribute(workload: &str, count: u64) {
    run(workload, count).await;
}

async fn run(workload: &str, count: u64) {
    let began = Instant::now();
    // In a task, since tokio polls its driver between polls of the main future.
    let sum = match workload {
        "serve" => return serve().await,
        "spawn" => tokio::spawn(spawn_and_join(count)).await,
        "spawn-1000" => tokio::spawn(spawn_batches(count)).await,
        "join-set" => tokio::spawn(join_set(count)).await,
        "spawn-local" => {
            let set = LocalSet::new();
            set.run_until(set.spawn_local(spawn_local(count))).await
        }
        "timeout" => tokio::spawn(timeouts(count)).await,
        "actor" => tokio::spawn(actor(count)).await,
        _ => panic!("there is no workload {workload:?}"),
    };
    assert_eq!(sum.unwrap(), (0..count).sum());
    println!("{:.0}", count as f64 / began.elapsed().as_secs_f64());
}

async fn spawn_and_join(count: u64) -> u64 {
    let mut sum = 0;
    for number in 0..count {
        sum += tokio::spawn(async move { number }).await.unwrap();
    }
    sum
}

async fn spawn_batches(count: u64) -> u64 {
    let mut sum = 0;
    for first in (0..count).step_by(1000) {
        let numbers = first..count.min(first + 1000);
        for task in Vec::from_iter(numbers.map(|number| tokio::spawn(async move { number }))) {
            sum += task.await.unwrap();
        }
    }
    sum
}

async fn join_set(count: u64) -> u64 {
    let (mut set, mut sum) = (JoinSet::new(), 0);
    for number in 0..count {
        set.spawn(async move { number });
        if set.len() == 100 {
            sum += set.join_next().await.unwrap().unwrap();
        }
    }
    sum + set.join_all().await.iter().sum::<u64>()
}

async fn spawn_local(count: u64) -> u64 {
    let mut sum = 0;
    for number in 0..count {
        sum += tokio::task::spawn_local(async move { number }).await.unwrap();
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
