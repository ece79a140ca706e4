//! The ways in that only phaseloop and tokio have.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use super::tasks::{spawn_join, yields};
use super::threads::round_trips;
use super::{FAR_OFF, drive};
use crate::job::{Job, Report};
use crate::runtime::{Abort, Extended, Hook, Needs, Reset};
use crate::support::future::{self_wake, start};
use crate::support::latch;
use crate::support::measure::{calls, rounds};

pub fn run<R: Extended>(job: Job) -> Report {
    let needs = Needs::Tasks;
    let task = |n| async move { n };
    match job.workload {
        "next-tick" => drive::<R>(job, needs, spawn_join(job, move |n| R::next_tick(task(n)))),
        "immediate" => {
            drive::<R>(job, needs, spawn_join(job, move |n| R::spawn_immediate(task(n))))
        }
        "eager" => drive::<R>(job, needs, spawn_join(job, move |n| R::spawn_eager(task(n)))),
        "yield-tick" => drive::<R>(job, needs, yields::<R, _>(job, R::yield_to_next_tick)),
        "yield-microtask" => drive::<R>(job, needs, yields::<R, _>(job, R::yield_to_microtask)),
        "yield-now" => drive::<R>(job, needs, yields::<R, _>(job, R::yield_now)),
        "abort" => drive::<R>(job, needs, abort::<R>(job)),
        "hooks" => drive::<R>(job, needs, hooks::<R>(job)),
        "handle-spawn" => drive::<R>(job, needs, handle_spawn::<R>(job)),
        "wakeup" => drive::<R>(job, needs, async move { round_trips(job, R::wakeup()).await }),
        "reset" => drive::<R>(job, Needs::Timers, reset::<R>(job, |n| n)),
        "reset-earlier" => drive::<R>(job, Needs::Timers, reset::<R>(job, |n| 1000 - n)),
        "clear-timeout" => drive::<R>(job, Needs::Timers, clear_timeout::<R>(job)),
        "turn" => turn::<R>(job),
        "test" => calls(job, || {
            latch::expect(1);
            R::run_test(latch::arrive);
        }),
        _ => job.unsupported(),
    }
}

/// Spawns `size` tasks, lets them start, aborts them and joins them.
async fn abort<R: Extended>(job: Job) -> Report {
    let task = || async {
        latch::arrive();
        pending().await
    };
    let mut handles = Vec::with_capacity(job.size);
    rounds(job, job.size, async || {
        latch::expect(job.size);
        handles.extend((0..job.size).map(|_| R::spawn_abortable(task())));
        latch::all_arrived().await;
        handles.iter().for_each(Abort::abort);
        for handle in handles.drain(..) {
            assert!(handle.was_cancelled().await);
        }
    })
    .await
}

/// One turn with an idle hook that counts, and at size 3 a prepare and a check hook as well.
async fn hooks<R: Extended>(job: Job) -> Report {
    let others = [Hook::Prepare, Hook::Check].into_iter().take(job.size - 1);
    let counts: Vec<_> = others.map(|hook| count_forever::<R>(R::hook(hook))).collect();
    let (mut idle, mut turns) = (R::hook(Hook::Idle), 0);
    let report = rounds(job, 1000, async || {
        for _ in 0..1000 {
            idle().await;
        }
        turns += 1000;
    })
    .await;
    assert!(counts.iter().all(|count| count.get().abs_diff(turns) <= 2), "a hook missed turns");
    report
}

fn count_forever<R: Extended>(wait: impl AsyncFnMut() + 'static) -> Rc<Cell<usize>> {
    let count = Rc::new(Cell::new(0));
    R::detach(count_into(count.clone(), wait));
    count
}

async fn count_into(count: Rc<Cell<usize>>, mut wait: impl AsyncFnMut()) {
    loop {
        wait().await;
        count.set(count.get() + 1);
    }
}

/// One turn, stepped by hand, in which one task runs.
fn turn<R: Extended>(job: Job) -> Report {
    let count = Rc::new(Cell::new(0));
    let counting = count_into(count.clone(), R::yield_now);
    let needs = if job.background { Needs::Io } else { Needs::Tasks };
    let mut step = R::stepped(needs, async move {
        if job.background {
            R::register_idle_sources().await;
        }
        counting.await
    });
    let mut steps = 0;
    let report = calls(job, || {
        step();
        steps += 1;
    });
    assert!(count.get() + 10 >= steps, "the task missed turns");
    report
}

/// Another thread spawns `size` tasks on this runtime.
async fn handle_spawn<R: Extended>(job: Job) -> Report {
    let (request, requests) = mpsc::channel();
    let handle = R::handle();
    std::thread::spawn(move || {
        for () in requests {
            (0..job.size).for_each(|_| R::spawn_through(&handle, async { latch::arrive() }));
        }
    });
    rounds(job, job.size, async || {
        latch::expect(job.size);
        request.send(()).unwrap();
        latch::all_arrived().await;
    })
    .await
}

/// Moves the deadlines of `size` pending timers in turn to `offset(n)` milliseconds, and polls
/// each again.
async fn reset<R: Extended>(job: Job, offset: impl Fn(u64) -> u64) -> Report {
    let (base, each) = (R::now() + FAR_OFF, job.share_of(1000, 10));
    let mut sleeps: Vec<_> = (0..job.size).map(|_| Box::pin(R::resettable_sleep(base))).collect();
    rounds(job, each * job.size, async || {
        for n in 0..each as u64 {
            for sleep in &mut sleeps {
                sleep.as_mut().reset(base + Duration::from_millis(offset(n)));
                start(sleep.as_mut()).await;
            }
        }
        self_wake().await;
    })
    .await
}

/// Arms `size` callbacks and cancels them.
async fn clear_timeout<R: Extended>(job: Job) -> Report {
    let mut timers = Vec::with_capacity(job.size);
    rounds(job, job.size, async || {
        timers.extend((0..job.size).map(|_| R::set_timeout(FAR_OFF, || panic!("fired"))));
        timers.drain(..).for_each(|cancel| cancel());
        // Where a timer is a task, this waits until the cancelled ones are gone.
        R::spawn(async {}).await;
    })
    .await
}
