//! Timers on a paused clock, where firing them takes no real waiting.

use std::time::Duration;

use super::memory::churn;
use super::sync::unordered;
use super::timers::delays;
use super::{drive, fan_out};
use crate::job::{Job, Report};
use crate::runtime::{Extended, Needs};
use crate::support::future::map;
use crate::support::latch;
use crate::support::measure::rounds;

const PERIOD: Duration = Duration::from_millis(10);

pub fn run<R: Extended>(job: Job) -> Report {
    let needs = Needs::PausedClock;
    match job.workload {
        "sleep" => drive::<R>(job, needs, periodic::<R, _>(job, sleeps::<R>)),
        "interval" => drive::<R>(job, needs, periodic::<R, _>(job, ticks::<R>)),
        "set-interval" => drive::<R>(job, needs, set_interval::<R>(job)),
        "set-timeout" => drive::<R>(job, needs, set_timeout::<R>(job)),
        "unordered" => {
            let member = |n| map(R::sleep(PERIOD * (n as u32 % 100 + 1)), move |_| n);
            drive::<R>(job, needs, unordered(job, member))
        }
        "join-all" => drive::<R>(job, needs, join_all::<R>(job)),
        "churn" => drive::<R>(job, needs, churn::<R>(job)),
        name => match name.strip_prefix("fire-") {
            Some(order) => drive::<R>(job, needs, fire::<R>(job, delays(job, order))),
            None => job.unsupported(),
        },
    }
}

/// Each of `size` tasks waits out one of 100 periods, over and over.
async fn periodic<R: Extended, F>(
    job: Job,
    wait: impl Fn(Duration, usize) -> F + Copy + 'static,
) -> Report
where
    F: Future<Output = ()>,
{
    let each = job.share_of(5000, 10);
    let task = |n: usize| async move {
        let (period, before) = (PERIOD + Duration::from_millis(n as u64 % 100), R::now());
        wait(period, each).await;
        assert!(R::now() - before >= period * each as u32, "a timer fired early");
        each
    };
    rounds(job, each * job.size, async || {
        assert_eq!(fan_out(job.size, |n| R::spawn(task(n))).await, each * job.size);
    })
    .await
}

async fn sleeps<R: Extended>(period: Duration, count: usize) {
    for _ in 0..count {
        R::sleep(period).await;
    }
}

async fn ticks<R: Extended>(period: Duration, count: usize) {
    let mut tick = R::interval(period);
    // The first tick comes at once.
    for _ in 0..=count {
        tick().await;
    }
}

/// One task awaits `size` equal sleeps. Up to 30, `join_all` polls them all whenever it is woken.
async fn join_all<R: Extended>(job: Job) -> Report {
    rounds(job, job.size, async || {
        let sleeps = (0..job.size).map(|_| R::sleep(PERIOD));
        assert_eq!(futures_util::future::join_all(sleeps).await.len(), job.size);
    })
    .await
}

/// `size` callbacks run on one period.
async fn set_interval<R: Extended>(job: Job) -> Report {
    let each = job.share_of(5000, 10);
    rounds(job, each * job.size, async || {
        latch::expect(each * job.size);
        let start = |_| R::set_interval(PERIOD, latch::arrive);
        let timers: Vec<_> = (0..job.size).map(start).collect();
        latch::all_arrived().await;
        timers.into_iter().for_each(|cancel| cancel());
    })
    .await
}

/// Arms `size` callbacks and lets them all fire.
async fn set_timeout<R: Extended>(job: Job) -> Report {
    let delays = delays(job, "random");
    rounds(job, job.size, async || {
        latch::expect(job.size);
        delays.iter().for_each(|&delay| drop(R::set_timeout(delay, latch::arrive)));
        latch::all_arrived().await;
    })
    .await
}

/// Spawns a sleeping task for each delay and lets them all fire.
async fn fire<R: Extended>(job: Job, delays: Vec<Duration>) -> Report {
    let longest = *delays.iter().max().unwrap();
    rounds(job, job.size, async || {
        let base = R::now();
        latch::expect(job.size);
        for &delay in &delays {
            R::detach(async move {
                R::sleep_until(base + delay).await;
                latch::arrive();
            });
        }
        latch::all_arrived().await;
        assert!(R::now() >= base + longest, "a timer fired early");
    })
    .await
}
