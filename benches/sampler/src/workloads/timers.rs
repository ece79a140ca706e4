//! Timers on the real clock.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::sync::unordered;
use super::{FAR_OFF, drive};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Timers};
use crate::support::future::{map, self_wake, start};
use crate::support::measure::{calls, percentile, rounds, sum_below};
use crate::support::{latch, process};

pub fn run<R: Timers>(job: Job) -> Report {
    let needs = Needs::Timers;
    match job.workload {
        "timeout" => drive::<R>(job, needs, timeout::<R>(job)),
        "create-drop" => drive::<R>(job, needs, create_drop::<R>(job)),
        "unordered" => {
            let member =
                |n| map(R::timeout(FAR_OFF, self_wake()), move |done| done.map_or(0, |()| n));
            drive::<R>(job, needs, unordered(job, member))
        }
        "dense" => drive::<R>(job, needs, spaced::<R>(job, Duration::from_micros(5))),
        "sparse" => drive::<R>(job, needs, spaced::<R>(job, Duration::from_micros(200))),
        "lateness" => drive::<R>(job, needs, lateness::<R>(job)),
        "start-up" => calls(job, || {
            R::block_on(job.runtime, Needs::Io, async { start(pin!(R::sleep(FAR_OFF))).await });
        }),
        name => match name.strip_prefix("cancel-") {
            Some(order) => drive::<R>(job, needs, cancel::<R>(job, delays(job, order))),
            None => job.unsupported(),
        },
    }
}

/// `size` delays of a second and more, 10 µs apart, in the named order.
pub(super) fn delays(job: Job, order: &str) -> Vec<Duration> {
    let delay = |n| Duration::from_micros(1_000_000 + 10 * n as u64);
    let mut delays: Vec<_> = (0..job.size).map(delay).collect();
    match order {
        "rising" => {}
        "falling" => delays.reverse(),
        "equal" => delays.fill(delay(0)),
        "random" => fastrand::Rng::with_seed(1).shuffle(&mut delays),
        _ => job.unsupported(),
    }
    delays
}

/// A timeout around a future that is pending once.
async fn timeout<R: Timers>(job: Job) -> Report {
    rounds(job, 1000, async || {
        let mut sum = 0;
        for n in 0..1000 {
            let work = map(self_wake(), |()| n);
            sum += R::timeout(Duration::from_secs(30), work).await.expect("timed out early");
        }
        assert_eq!(sum, sum_below(1000));
    })
    .await
}

/// Creates, polls and drops a timer, whose deadline lies amid those of `size` others.
async fn create_drop<R: Timers>(job: Job) -> Report {
    fastrand::seed(1);
    // Several tasks arm the others, because glommio allows a task only 32,767 wakers.
    for armed in (0..job.size).step_by(10_000) {
        R::spawn(async move {
            for _ in armed..job.size.min(armed + 10_000) {
                let mut other = Box::pin(R::sleep(FAR_OFF.mul_f64(0.5 + fastrand::f64())));
                start(other.as_mut()).await;
                // It stays pending for the rest of the process.
                std::mem::forget(other);
            }
        })
        .await;
    }
    rounds(job, 1000, async || {
        for _ in 0..1000 {
            start(pin!(R::sleep(FAR_OFF))).await;
        }
        // Lets the runtime tidy up, so that work it has put off is in the figure.
        self_wake().await;
    })
    .await
}

/// Arms a timer for each delay, then drops them in the same order.
async fn cancel<R: Timers>(job: Job, delays: Vec<Duration>) -> Report {
    let mut slots: Vec<_> = delays.iter().map(|_| Box::pin(None)).collect();
    rounds(job, job.size, async || {
        let base = R::now() + Duration::from_secs(60);
        for (slot, &delay) in slots.iter_mut().zip(&delays) {
            slot.set(Some(R::sleep_until(base + delay)));
            start(slot.as_mut().as_pin_mut().unwrap()).await;
        }
        self_wake().await;
        slots.iter_mut().for_each(|slot| slot.set(None));
        self_wake().await;
    })
    .await
}

/// CPU time to fire each of `size` timers, one due every `gap`, and to finish its task.
async fn spaced<R: Timers>(job: Job, gap: Duration) -> Report {
    let time_to_arm =
        Duration::from_micros(5) * job.size as u32 / if cfg!(debug_assertions) { 1 } else { 4 };
    let armed_by = R::now() + Duration::from_millis(10) + time_to_arm;
    let first = armed_by + Duration::from_millis(2);
    let fired = Rc::new(Cell::new(0));
    latch::expect(job.size);
    for n in 0..job.size {
        let (deadline, fired) = (first + gap * n as u32, fired.clone());
        R::detach(async move {
            R::sleep_until(deadline).await;
            assert!(R::now() >= deadline, "a timer fired early");
            fired.set(fired.get() + 1);
            latch::arrive();
        });
    }
    R::sleep_until(armed_by).await;
    let (cpu_before, left) = (process::cpu_time(), job.size - fired.get());
    assert!(left > job.size / 2, "most timers were due before all were armed");
    latch::all_arrived().await;
    vec![("ns", (process::cpu_time() - cpu_before).as_nanos() as f64 / left as f64)]
}

/// The median lateness of a lone 1 ms sleep.
async fn lateness<R: Timers>(job: Job) -> Report {
    let delay = Duration::from_millis(1);
    let mut late = Vec::new();
    for _ in 0..job.duration.as_millis().max(1) {
        let before = Instant::now();
        R::sleep(delay).await;
        late.push(before.elapsed().checked_sub(delay).expect("a timer fired early"));
    }
    vec![("us", percentile(late, 50))]
}
