//! The paused clock.

use std::future::pending;
use std::thread;

use phaseloop::testing::{Runner, run_until_stalled};
use phaseloop::time::{self, Duration, Instant, advance, interval, sleep, timeout};
use phaseloop::{set_timeout, spawn, spawn_blocking, spawn_immediate, yield_now};
use tokio::sync::{mpsc, oneshot};

use crate::{Log, ms};

#[phaseloop::test(start_paused = true)]
async fn short_sleeps_add_up_exactly() {
    let start = Instant::now();
    for _ in 0..10 {
        sleep(Duration::from_micros(100)).await;
    }
    sleep(Duration::from_nanos(1)).await;
    assert_eq!(start.elapsed(), Duration::from_nanos(1_000_001));
}

#[phaseloop::test(start_paused = true)]
async fn advance_runs_each_timer_at_its_own_time() {
    let (start, log) = (Instant::now(), Log::new());
    let times = log.share();
    spawn(async move {
        for _ in 0..6 {
            sleep(ms(1_000)).await;
            yield_now().await;
            times.push(start.elapsed().as_secs());
        }
    });
    advance(ms(3_500)).await;
    assert_eq!((log.take(), start.elapsed()), (vec![1, 2, 3], ms(3_500)));
}

#[phaseloop::test(start_paused = true)]
async fn advance_includes_a_timer_set_on_the_way_for_its_very_end() {
    let task = spawn(async {
        sleep(ms(1)).await;
        sleep(ms(1)).await;
    });
    advance(ms(2)).await;
    assert!(task.is_finished());
}

#[phaseloop::test(start_paused = true)]
async fn advance_is_not_held_up_by_a_busy_task_or_by_real_work() {
    let (start, _hold) = (Instant::now(), time::hold());
    spawn(async {
        loop {
            yield_now().await;
        }
    });
    advance(ms(3_600_000)).await;
    assert_eq!(start.elapsed(), ms(3_600_000));
}

#[phaseloop::test(start_paused = true)]
async fn a_day_of_ticks_is_exact() {
    let (start, mut ticks) = (Instant::now(), interval(ms(1_000)));
    for _ in 0..=86_400 {
        ticks.tick().await;
    }
    assert_eq!(start.elapsed(), Duration::from_secs(86_400));
}

#[phaseloop::test(start_paused = true)]
async fn the_clock_stands_still_while_there_is_work() {
    let (start, timer) = (Instant::now(), spawn(sleep(Duration::from_nanos(1))));
    for _ in 0..5_000 {
        yield_now().await;
    }
    assert_eq!((start.elapsed(), timer.is_finished()), (Duration::ZERO, false));
}

#[phaseloop::test(start_paused = true)]
async fn consume_makes_a_timer_overtake_an_immediate() {
    let log = Log::new();
    let (timer, immediate) = (log.share(), log.share());
    set_timeout(ms(1), move || timer.push("timer"));
    let last = spawn_immediate(async move { immediate.push("immediate") });
    time::consume(ms(1));
    last.await.unwrap();
    assert_eq!(log.take(), ["timer", "immediate"]);
}

#[phaseloop::test(start_paused = true)]
async fn a_long_timeout_does_not_beat_a_job_and_the_clock_shows_the_wait() {
    let start = Instant::now();
    timeout(ms(30_000), spawn_blocking(|| thread::sleep(ms(200)))).await.unwrap().unwrap();
    assert!(start.elapsed() > Duration::ZERO && start.elapsed() < ms(30_000));
}

#[phaseloop::test(start_paused = true)]
async fn a_timeout_ends_the_wait_for_a_hung_job_at_its_exact_time() {
    let ((release, released), start) = (std::sync::mpsc::channel::<()>(), Instant::now());
    assert!(timeout(ms(20), spawn_blocking(move || released.recv())).await.is_err());
    assert_eq!(start.elapsed(), ms(20));
    drop(release);
}

#[phaseloop::test(start_paused = true)]
async fn a_hold_covers_a_thread_and_ends_when_dropped() {
    let ((sender, receiver), hold) = (oneshot::channel(), time::hold());
    thread::spawn(move || {
        thread::sleep(ms(20));
        sender.send(7).unwrap();
        drop(hold);
    });
    assert_eq!(timeout(ms(30_000), receiver).await, Ok(Ok(7)));
    assert!(timeout(ms(3_600_000), pending::<()>()).await.is_err());
}

#[phaseloop::test]
async fn the_clock_resumes_from_where_it_was() {
    time::pause();
    let start = Instant::now();
    sleep(ms(3_600_000)).await;
    time::resume();
    sleep(ms(1)).await;
    assert!(start.elapsed() >= ms(3_600_001) && start.elapsed() < ms(3_700_000));
}

async fn relay_until_stalled() {
    let (first, mut last) = mpsc::unbounded_channel();
    for _ in 0..5 {
        let (sender, next) = mpsc::unbounded_channel();
        let mut inbox = std::mem::replace(&mut last, next);
        spawn(async move {
            while let Some(number) = inbox.recv().await {
                yield_now().await;
                sleep(Duration::ZERO).await;
                let _ = timeout(Duration::ZERO, pending::<()>()).await;
                phaseloop::close(()).await;
                sender.send(number + 1).unwrap();
            }
        });
    }
    let (timer, other_caller) = (spawn(sleep(ms(3_600_000))), spawn(run_until_stalled()));
    first.send(0).unwrap();
    run_until_stalled().await;
    assert_eq!((last.try_recv(), timer.is_finished()), (Ok(5), false));
    other_caller.await.unwrap();
}

#[test]
fn run_until_stalled_waits_for_all_that_can_run_and_no_more() {
    phaseloop::block_on(relay_until_stalled());
    Runner::new().start_paused(true).run(relay_until_stalled);
    Runner::new().explore(200).order(phaseloop::testing::Order::Any).run(relay_until_stalled);
}
