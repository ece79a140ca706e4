//! Timers and guards on other threads.

use std::pin::Pin;
use std::time::Duration;

use loom::thread;
use phaseloop::time::{self, Instant, Sleep, sleep, timeout};
use phaseloop::{EventLoop, Phase, Wait, block_on, current_phase, keep_alive, run, spawn};

use crate::support::{Bell, Flag, model, new_loop, own_waker};

const HOUR: Duration = Duration::from_secs(3600);

/// A timer that holds its loop, and has a foreign waker.
fn awaited_sleep(event_loop: &EventLoop) -> Sleep {
    event_loop.enter(|| {
        let mut timer = sleep(HOUR);
        assert!(Bell::new().poll(&mut timer).is_pending());
        timer
    })
}

#[test]
fn a_keep_alive_holds_the_loop_for_the_wake_before_its_drop() {
    model(|| {
        let mut task = None;
        run(async {
            let held = keep_alive();
            task = Some(spawn(async {
                let (flag, waker) = (Flag::default(), own_waker().await);
                let theirs = flag.clone();
                thread::spawn(move || {
                    theirs.set();
                    waker.wake();
                    drop(held);
                });
                flag.wait().await;
            }));
        });
        assert!(crate::support::wait_for(task.unwrap()).is_ok());
    });
}

#[test]
fn two_keep_alives_are_dropped_at_once() {
    model(|| {
        let flags = [Flag::default(), Flag::default()];
        run(async {
            for flag in flags.clone() {
                let held = keep_alive();
                thread::spawn(move || {
                    flag.set();
                    drop(held);
                });
            }
        });
        assert!(flags.iter().all(Flag::is_set));
    });
}

#[test]
fn a_keep_alive_of_a_dead_loop_does_not_release_the_next() {
    model(|| {
        let old = new_loop().enter(keep_alive);
        let event_loop = new_loop();
        let _held = event_loop.enter(keep_alive);
        event_loop.enter(|| drop(old));
        assert!(event_loop.turn(Wait::No));
    });
}

#[test]
fn a_sleep_dropped_elsewhere_releases_the_loop() {
    model(|| {
        let event_loop = new_loop();
        let timer = awaited_sleep(&event_loop);
        let dropping = thread::spawn(|| drop(timer));
        event_loop.turn(Wait::No);
        dropping.join().unwrap();
        assert!(!event_loop.turn(Wait::No));
    });
}

#[test]
fn a_sleep_dropped_against_firing_and_shutdown() {
    model(|| {
        let event_loop = new_loop();
        let timer = awaited_sleep(&event_loop);
        thread::spawn(|| drop(timer));
        event_loop.block_on(async {
            let start = Instant::now();
            sleep(HOUR).await;
            sleep(HOUR).await;
            assert_eq!(start.elapsed(), 2 * HOUR);
        });
    });
}

#[test]
fn a_sleep_moves_to_the_loop_that_polls_it() {
    model(|| {
        let event_loop = new_loop();
        let timer = awaited_sleep(&event_loop);
        let polling = thread::spawn(|| {
            block_on(async {
                let deadline = timer.deadline();
                timer.await;
                assert!(Instant::now() >= deadline);
                assert_eq!(current_phase(), Some(Phase::Timers));
            });
        });
        event_loop.turn(Wait::No);
        polling.join().unwrap();
        assert!(!event_loop.turn(Wait::No));
    });
}

#[test]
fn a_sleep_reset_elsewhere_wakes_its_task() {
    model(|| {
        let (event_loop, probe) = (new_loop(), crate::support::Probe::default());
        event_loop.enter(|| drop(spawn(probe.pending())));
        let mut timer = event_loop.enter(|| {
            let mut timer = sleep(HOUR);
            let waker = probe.waker();
            let polled = Pin::new(&mut timer).poll(&mut std::task::Context::from_waker(&waker));
            assert!(polled.is_pending());
            timer
        });
        let deadline = timer.deadline() + HOUR;
        let resetting = thread::spawn(move || Pin::new(&mut timer).reset(deadline));
        event_loop.turn(Wait::No);
        resetting.join().unwrap();
        assert!(!event_loop.turn(Wait::No));
        assert_eq!(probe.polls(), 2);
    });
}

#[test]
fn a_hold_keeps_a_timeout_from_beating_a_thread() {
    model(|| {
        block_on(async {
            let (flag, waker, hold) = (Flag::default(), own_waker().await, time::hold());
            let theirs = flag.clone();
            thread::spawn(move || {
                theirs.set();
                waker.wake();
                drop(hold);
            });
            assert_eq!(timeout(HOUR, flag.wait()).await, Ok(()));
        });
    });
}
