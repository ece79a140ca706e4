//! Spawning, joining and waking.

use std::hint::black_box;

use super::{drive, fan_out, join};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Runtime};
use crate::support::future::self_wake;
use crate::support::latch;
use crate::support::measure::{calls, rounds, sum_below};

pub fn run<R: Runtime>(job: Job) -> Report {
    let needs = Needs::Tasks;
    match job.workload {
        "spawn-join" => drive::<R>(job, needs, spawn_join(job, |n| R::spawn(async move { n }))),
        "spawn-detach" => drive::<R>(job, needs, spawn_detach::<R>(job)),
        "spawn-chain" => drive::<R>(job, needs, spawn_chain::<R>(job)),
        "self-wake" => drive::<R>(job, needs, yields::<R, _>(job, self_wake)),
        "self-wake-inline" => drive::<R>(job, needs, self_wake_inline(job)),
        "start-up" => calls(job, || {
            assert_eq!(R::block_on(job.runtime, Needs::Io, async { black_box(1) }), 1);
        }),
        _ => job.unsupported(),
    }
}

/// Spawns `size` tasks, of which the nth returns n, then joins them.
pub(super) async fn spawn_join<H>(job: Job, spawn: impl Fn(usize) -> H) -> Report
where
    H: Future<Output = usize>,
{
    let batches = job.share_of(1000, 1);
    let mut handles = Vec::with_capacity(job.size);
    rounds(job, batches * job.size, async || {
        for _ in 0..batches {
            handles.extend((0..job.size).map(&spawn));
            assert_eq!(join(&mut handles).await, sum_below(job.size));
        }
    })
    .await
}

async fn spawn_detach<R: Runtime>(job: Job) -> Report {
    rounds(job, job.size, async || {
        latch::expect(job.size);
        (0..job.size).for_each(|_| R::detach(async { latch::arrive() }));
        latch::all_arrived().await;
    })
    .await
}

/// Each of `size` tasks spawns the next.
async fn spawn_chain<R: Runtime>(job: Job) -> Report {
    fn link<R: Runtime>(left: usize) {
        R::detach(async move {
            match left {
                1 => latch::arrive(),
                _ => link::<R>(left - 1),
            }
        });
    }
    rounds(job, job.size, async || {
        latch::expect(1);
        link::<R>(job.size);
        latch::all_arrived().await;
    })
    .await
}

/// Each of `size` tasks awaits `pause()` over and over. Their spawning is in the figure, so each
/// pauses at least twenty times.
pub(super) async fn yields<R: Runtime, F: Future>(
    job: Job,
    pause: impl Fn() -> F + Copy + 'static,
) -> Report {
    let each = job.share_of(if job.size == 1 { 10_000 } else { 200_000 }, 20);
    let task = move || async move {
        let mut resumed = 0;
        while resumed < each {
            pause().await;
            resumed += 1;
        }
        resumed
    };
    rounds(job, each * job.size, async || {
        assert_eq!(fan_out(job.size, |_| R::spawn(task())).await, each * job.size);
    })
    .await
}

/// The workload's own future wakes itself, which with `--in-main` is the main future.
async fn self_wake_inline(job: Job) -> Report {
    rounds(job, 1000, async || {
        for _ in 0..1000 {
            self_wake().await;
        }
    })
    .await
}
