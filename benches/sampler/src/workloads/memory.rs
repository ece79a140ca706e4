//! Memory, both as bytes asked of the allocator (`heap`) and as resident pages (`rss`).

use std::future::pending;
use std::time::Duration;

use super::{FAR_OFF, drive, fan_out, join};
use crate::job::{Job, Report};
use crate::runtime::{Abort, Extended, Needs, Runtime, Timers};
use crate::support::future::self_wake;
use crate::support::measure::sum_below;
use crate::support::{heap, latch, process};

pub fn run<R: Timers>(job: Job) -> Report {
    let sleep = || R::sleep(FAR_OFF);
    match job.workload {
        "sleeping-task" => drive::<R>(job, Needs::Timers, per_task::<R, _>(job, sleep)),
        "task-burst" => drive::<R>(job, Needs::Timers, burst::<R, _>(job, self_wake)),
        "timer-burst" => drive::<R>(job, Needs::Timers, timer_burst::<R>(job)),
        _ => run_without_timers::<R>(job),
    }
}

pub fn run_without_timers<R: Runtime>(job: Job) -> Report {
    match job.workload {
        "idle-task" => drive::<R>(job, Needs::Tasks, per_task::<R, _>(job, pending::<()>)),
        "allocations" => drive::<R>(job, Needs::Tasks, allocations::<R>(job)),
        _ => job.unsupported(),
    }
}

const METRICS: [&str; 2] = ["heap", "rss"];

/// Bytes in use, for each of [`METRICS`].
fn usage() -> [f64; 2] {
    [heap::live_bytes(), process::resident_bytes()]
}

fn each_metric(figure: impl Fn(usize) -> f64) -> Report {
    METRICS.into_iter().enumerate().map(|(index, metric)| (metric, figure(index))).collect()
}

/// Bytes for each of `size` tasks that are waiting on `wait()`, not counting their handles.
async fn per_task<R: Runtime, F: Future>(
    job: Job,
    wait: impl Fn() -> F + Copy + 'static,
) -> Report {
    let task = move || async move {
        latch::arrive();
        wait().await;
    };
    let before = usage();
    latch::expect(job.size);
    // Some runtimes free a task that has neither a handle nor a waker.
    let handles: Vec<_> = (0..job.size).map(|_| R::spawn(task())).collect();
    latch::all_arrived().await;
    let (after, handle_bytes) = (usage(), size_of_val(handles.as_slice()) as f64);
    each_metric(|m| (after[m] - before[m] - handle_bytes) / job.size as f64)
}

/// Allocations in 100 batches of `size` spawns and joins, after ten batches to warm up.
async fn allocations<R: Runtime>(job: Job) -> Report {
    let mut handles = Vec::with_capacity(job.size);
    let mut before = 0.0;
    for batch in 0..110 {
        if batch == 10 {
            before = heap::allocations();
        }
        handles.extend((0..job.size).map(|n| R::spawn(async move { n })));
        assert_eq!(join(&mut handles).await, sum_below(job.size));
    }
    let count = heap::allocations() - before;
    vec![("count", count)]
}

/// A burst of `size` timers. The first is due only once all are armed.
async fn timer_burst<R: Timers>(job: Job) -> Report {
    let time_to_arm = Duration::from_micros(if cfg!(debug_assertions) { 8 } else { 1 });
    let first = R::now() + time_to_arm * job.size as u32;
    let spread = || Duration::from_micros(fastrand::u64(..100_000));
    burst::<R, _>(job, move || R::sleep_until(first + spread())).await
}

/// The percentage of what `size` tasks took that has been given back after a second of idling.
async fn burst<R: Timers, F: Future>(job: Job, wait: impl Fn() -> F + Copy + 'static) -> Report {
    R::sleep(Duration::from_millis(1)).await;
    let before = usage();
    latch::expect(job.size);
    for _ in 0..job.size {
        R::detach(async move {
            wait().await;
            latch::arrive();
        });
    }
    let spawned = usage();
    let started = R::spawn(async { usage() }).await;
    latch::all_arrived().await;
    R::sleep(Duration::from_secs(1)).await;
    let after = usage();
    each_metric(|m| {
        let peak = spawned[m].max(started[m]);
        100.0 * (peak - after[m]) / (peak - before[m])
    })
}

/// An hour on a paused clock, in which every second `size` tasks finish, time out or are aborted.
/// Reports how many KiB the last ten minutes' peak lies above that of the first ten.
pub(super) async fn churn<R: Extended>(job: Job) -> Report {
    let mut peaks = [[0.0_f64; 2]; 6];
    let mut random = fastrand::Rng::with_seed(1);
    let began = R::now();
    for second in 0..3600 {
        let doomed = R::spawn_abortable(async {
            R::sleep(FAR_OFF).await;
        });
        let cancel = R::set_timeout(FAR_OFF * 2, || panic!("fired"));
        let request = |n: usize| {
            let work = Duration::from_millis(random.u64(1..400));
            let limit = if n.is_multiple_of(2) { work / 4 } else { FAR_OFF * 2 };
            let work = work + Duration::from_millis(10);
            R::spawn(async move { R::timeout(limit, R::sleep(work)).await.map_or(0, |_| 1) })
        };
        assert_eq!(fan_out(job.size, request).await, job.size / 2);
        cancel();
        doomed.abort();
        assert!(doomed.was_cancelled().await);
        R::sleep_until(began + Duration::from_secs(second as u64 + 1)).await;
        if second % 10 == 0 {
            let (peak, now) = (&mut peaks[second / 600], usage());
            *peak = [0, 1].map(|m| peak[m].max(now[m]));
        }
    }
    each_metric(|m| (peaks[5][m] - peaks[0][m]) / 1024.0)
}
