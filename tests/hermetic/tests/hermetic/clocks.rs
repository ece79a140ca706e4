//! std's clocks and timed waits inside a run.

use std::sync::{Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use phaseloop::testing::Runner;
use phaseloop::time::{self, sleep};
use phaseloop::{spawn_blocking, yield_now};

use crate::ms;

const HOUR: Duration = Duration::from_secs(3600);

#[phaseloop::test(explore = 5, start_paused = true, delay_ms = 0)]
async fn both_clocks_follow_a_paused_clock_exactly() {
    let (began, date) = (Instant::now(), SystemTime::now());
    sleep(HOUR).await;
    time::consume(HOUR);
    assert_eq!((began.elapsed(), date.elapsed().unwrap()), (2 * HOUR, 2 * HOUR));
    assert_eq!(time::Instant::now().into_std(), Instant::now());
    sleep(HOUR).await;
    assert_eq!(spawn_blocking(move || began.elapsed()).await.unwrap(), 3 * HOUR);
}

#[test]
fn they_do_on_the_thread_of_the_caller_too() {
    Runner::new().explore(1).run(|| async {
        let began = Instant::now();
        sleep(HOUR).await;
        assert_eq!(began.elapsed().as_secs(), 3600);
    });
}

#[phaseloop::test(explore = 5, delay_ms = 0)]
async fn more_time_passes_than_was_slept_as_on_a_real_clock() {
    for _ in 0..3 {
        assert!(Instant::now() < Instant::now() && SystemTime::now() < SystemTime::now());
        let began = Instant::now();
        sleep(HOUR).await;
        assert!(HOUR < began.elapsed() && began.elapsed() < HOUR + ms(1));
    }
}

#[phaseloop::test(explore = 1, start_paused = true)]
async fn spinning_until_a_time_ends() {
    let began = Instant::now();
    while began.elapsed() < ms(20) {}
    while began.elapsed() < ms(25) {
        yield_now().await;
    }
}

const LIMIT: Duration = Duration::from_millis(20);

const WAITS: [fn(); 6] = [
    || thread::sleep(LIMIT),
    || thread::park_timeout(LIMIT),
    || drop(Condvar::new().wait_timeout(Mutex::new(()).lock().unwrap(), LIMIT)),
    || drop(Condvar::new().wait_timeout_while(Mutex::new(()).lock().unwrap(), LIMIT, |()| true)),
    || _ = mpsc::channel::<()>().1.recv_timeout(LIMIT),
    || _ = parking_lot::Condvar::new().wait_for(&mut parking_lot::Mutex::new(()).lock(), LIMIT),
];

/// Checks each wait on the run's clock, and on the real one of a thread outside the run.
fn wait_in_every_way() {
    let real_now = || thread::spawn(Instant::now).join().unwrap();
    for (index, wait) in WAITS.into_iter().enumerate() {
        let (really_began, began) = (real_now(), Instant::now());
        wait();
        assert_eq!(began.elapsed().as_millis(), LIMIT.as_millis(), "wait {index}");
        assert!(real_now() - really_began >= LIMIT - ms(1), "wait {index}");
    }
}

/// A wait that took its deadline from the virtual clock would last an hour.
#[phaseloop::test(explore = 1, timeout_ms = 30_000)]
async fn a_timed_wait_takes_as_long_as_it_says_on_both_clocks() {
    sleep(HOUR).await;
    wait_in_every_way();
    let began = Instant::now();
    spawn_blocking(wait_in_every_way).await.unwrap();
    assert!(began.elapsed() > LIMIT * 6);
}

#[phaseloop::test(explore = 1, timeout_ms = 30_000)]
async fn a_timed_wait_ends_although_it_is_woken_again_and_again() {
    let (waiter, (stop, stopped)) = (thread::current(), mpsc::channel::<()>());
    thread::spawn(move || {
        while stopped.recv_timeout(ms(1)) == Err(mpsc::RecvTimeoutError::Timeout) {
            waiter.unpark();
        }
    });
    assert!(mpsc::channel::<()>().1.recv_timeout(ms(200)).is_err());
    drop(stop);
}

#[phaseloop::test(explore = 1)]
async fn a_loop_inside_a_job_sees_its_sleep() {
    let job = || {
        let began = Instant::now();
        phaseloop::run(sleep(ms(20)));
        began.elapsed()
    };
    assert!(spawn_blocking(job).await.unwrap() >= ms(10));
}

#[test]
fn the_limits_of_the_runner_stay_on_real_time() {
    Runner::new().explore(3).timeout_ms(60_000).run(|| async {
        for _ in 0..3 {
            sleep(HOUR).await;
            spawn_blocking(|| thread::sleep(ms(15))).await.unwrap();
        }
    });
    let stuck = Runner::new().explore(1).stall_ms(50).check(std::future::pending::<()>);
    assert!(stuck.report().contains("deadlock"), "{stuck}");
    let endless = Runner::new().explore(1).timeout_ms(50).check(|| async {
        loop {
            yield_now().await;
        }
    });
    assert!(endless.report().contains("timed out after 50ms"), "{endless}");
}
