//! Each test starts from nothing, so that it can be explored.

use std::time::Duration;

use redis::AsyncCommands;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_stream::StreamExt;

/// A paused clock must not jump this far while a server is working.
const PATIENCE: Duration = Duration::from_secs(30);

fn url(name: &str) -> String {
    std::env::var(name).expect("`scripts/check-servers` starts the servers")
}

#[tokio::test]
async fn redis_counts_for_many_tasks_on_one_connection() {
    let client = redis::Client::open(url("TEST_REDIS")).unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.unwrap();
    let () = connection.set("count", 0).await.unwrap();
    let mut tasks = JoinSet::new();
    for _ in 0..5 {
        let mut connection = connection.clone();
        tasks.spawn(async move { connection.incr::<_, _, u32>("count", 1).await.unwrap() });
    }
    let mut counts = timeout(PATIENCE, tasks.join_all()).await.unwrap();
    counts.sort();
    assert_eq!(counts, [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn redis_delivers_to_a_subscriber() {
    let client = redis::Client::open(url("TEST_REDIS")).unwrap();
    let mut subscriber = client.get_async_pubsub().await.unwrap();
    subscriber.subscribe("news").await.unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.unwrap();
    let () = connection.publish("news", "hello").await.unwrap();
    let message = timeout(PATIENCE, subscriber.on_message().next()).await.unwrap().unwrap();
    assert_eq!(message.get_payload::<String>().unwrap(), "hello");
}

#[tokio::test]
async fn tokio_postgres_pipelines_queries() {
    let connecting = tokio_postgres::connect(&url("TEST_POSTGRES"), tokio_postgres::NoTls).await;
    let (client, connection) = connecting.unwrap();
    tokio::spawn(connection);
    let queries = async {
        tokio::try_join!(client.query_one("SELECT 6 * 7", &[]), client.query_one("SELECT 'a'", &[]))
    };
    let (number, text) = timeout(PATIENCE, queries).await.unwrap().unwrap();
    assert_eq!((number.get(0), text.get(0)), (42, "a"));
}
