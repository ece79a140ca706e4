//! Each test waits for minutes of virtual time inside a library, and then checks the clock. Under
//! exploration anything may be a little late, so the checks leave room for that.

mod grpc;
mod http;
mod tls;
mod utilities;

use std::time::Duration;

use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

#[track_caller]
fn assert_minutes_since(began: Instant, minutes: u32) {
    let elapsed = began.elapsed();
    assert!((MINUTE * minutes..MINUTE * (minutes + 1)).contains(&elapsed), "{elapsed:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_librarys_tasks_share_the_tests_thread_and_tokio_has_none() {
    let task = tokio_util::task::TaskTracker::new().spawn(async { std::thread::current().id() });
    assert_eq!(task.await.unwrap(), std::thread::current().id());

    for thread in std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten() {
        let name = std::fs::read_to_string(thread.path().join("comm")).unwrap_or_default();
        assert!(!name.starts_with("tokio-") && !name.starts_with("real-tokio"), "{name}");
    }
}
