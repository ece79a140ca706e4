//! tower, tokio-util and tokio-stream.

use std::convert::Infallible;

use tokio::time::{Instant, interval, sleep};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::IntervalStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::time::DelayQueue;
use tower::timeout::error::Elapsed;
use tower::{ServiceBuilder, ServiceExt};

use crate::{MINUTE, assert_minutes_since};

async fn wait(minutes: u32) -> Result<u32, Infallible> {
    sleep(MINUTE * minutes).await;
    Ok(minutes)
}

#[tokio::test(start_paused = true)]
async fn towers_timeout_behind_its_buffer() {
    let service = ServiceBuilder::new().buffer(2).timeout(MINUTE * 4).service_fn(wait);
    let began = Instant::now();
    let (quick, slow) = tokio::join!(service.clone().oneshot(1), service.oneshot(9));
    assert_eq!(quick.unwrap(), 1);
    assert!(slow.unwrap_err().is::<Elapsed>());
    assert_minutes_since(began, 4);
}

#[tokio::test(start_paused = true)]
async fn a_delay_queue_expires_in_order() {
    let (mut queue, began) = (DelayQueue::new(), Instant::now());
    let moved = queue.insert("moved", MINUTE);
    queue.insert("late", MINUTE * 6);
    queue.insert("early", MINUTE * 2);
    queue.reset(&moved, MINUTE * 4);
    for (name, minutes) in [("early", 2), ("moved", 4), ("late", 6)] {
        assert_eq!(queue.next().await.unwrap().into_inner(), name);
        assert_minutes_since(began, minutes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_tracker_waits_for_cancelled_tasks() {
    let (tracker, token, began) = (TaskTracker::new(), CancellationToken::new(), Instant::now());
    for minutes in 1..=3 {
        let token = token.clone();
        tracker.spawn(async move {
            token.cancelled().await;
            wait(minutes).await
        });
    }
    tracker.close();
    sleep(MINUTE).await;
    token.cancel();
    tracker.wait().await;
    assert_minutes_since(began, 4);
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_ticks_is_cut_into_chunks_by_time() {
    let began = Instant::now();
    let ticks = IntervalStream::new(interval(MINUTE * 2)).take(4);
    let sizes: Vec<_> = ticks.chunks_timeout(9, MINUTE * 3).map(|it| it.len()).collect().await;
    assert_eq!(sizes, [2, 2]);
    assert_minutes_since(began, 6);
}
