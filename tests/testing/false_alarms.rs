//! Exploring tests that were not written for it: what is reported as a race, and what is not.

use std::process::Command;

/// Explores one of the `fixtures` from outside. Returns whether it passed, and all that it printed.
fn impose(fixture: &str) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "--exact"])
        .arg(format!("false_alarms::fixtures::{fixture}"))
        .envs([("PHASELOOP_EXPLORE", "60"), ("PHASELOOP_ORDER", "any"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains("running 1 test"), "{text}");
    (output.status.success(), text)
}

#[track_caller]
fn assert_ends(fixture: &str, passes: bool, part: &str) -> String {
    let (has_passed, text) = impose(fixture);
    assert!(has_passed == passes && text.contains(part), "{fixture}: {text}");
    text
}

#[test]
fn a_delay_that_changes_no_order_is_no_failure() {
    for fixture in ["exact_time", "upper_bound_in_a_task", "exact_time_beside_a_heartbeat"] {
        let text = assert_ends(fixture, true, "a delay that changed no order was no failure");
        assert!(!text.contains("covered all"), "{text}");
    }
}

#[test]
fn trusting_a_yield_is_told_apart_from_a_race() {
    let note = "expects other tasks to have run when its `yield_now` returns";
    assert_ends("trusts_a_yield", false, note);
    assert!(!assert_ends("races_in_one_task", false, "the real race").contains(note));
}

#[test]
fn a_task_that_wakes_itself_for_being_late_changes_no_order() {
    assert_ends("catches_up", true, "a delay that changed no order was no failure");
}

#[test]
fn a_timer_that_is_polled_by_hand_is_only_a_reading_of_the_clock() {
    assert_ends("polls_a_timer_by_hand", true, "a delay that changed no order was no failure");
    for fixture in ["races_in_one_task", "races_behind_another_waker"] {
        assert_ends(fixture, false, "the real race");
    }
}

#[test]
fn timers_of_a_nanosecond_do_not_keep_the_clock_from_a_distant_one() {
    assert_ends("spins_on_timers", true, "none failed");
}

#[test]
fn a_delay_that_changes_an_order_still_is_one() {
    for fixture in ["timeout_race", "race_behind_an_exact_time", "job_races_a_sleep"] {
        assert_ends(fixture, false, "the real race");
    }
}

#[test]
fn a_test_that_advances_the_clock_gets_no_delays_but_other_orders() {
    assert_ends("advances", true, "none failed");
    assert_ends("advances_and_races", false, "the real race");
}

#[test]
fn a_test_that_asks_to_be_explored_gets_every_delay() {
    assert_ends("asks_with_an_exact_time", false, "late");
    assert_ends("asks_and_advances", false, "departure");
}

#[test]
fn state_that_outlives_a_run_is_named_and_no_order_is_blamed() {
    for fixture in ["counts_in_a_static", "fails_anew_each_time"] {
        let text = assert_ends(fixture, false, "This is no race");
        assert!(text.contains("`static`") && !text.contains("It fails in the default"), "{text}");
    }
}

#[test]
fn a_test_that_virtual_time_outruns_is_explored_on_real_time() {
    for fixture in ["waits_for_a_thread", "times_out_on_a_job"] {
        assert_ends(fixture, true, "it ran on real time");
    }
    assert_ends("waits_for_a_thread_and_races", false, "the real race");
    assert_ends("is_simply_wrong", false, "It fails in the default order");
}

#[cfg(unix)]
#[test]
fn virtual_time_does_not_outrun_a_signal() {
    for fixture in ["signals_itself", "is_signalled_after_a_while"] {
        assert!(!assert_ends(fixture, true, "none failed").contains("real time"));
    }
}

mod fixtures {
    use std::cell::Cell;
    use std::future::pending;
    use std::rc::Rc;
    use std::sync::Arc;
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicU32};
    use std::thread;

    use futures::stream::FuturesUnordered;
    use futures::{FutureExt, StreamExt};
    use phaseloop::time::{Instant, advance, sleep, timeout};
    use phaseloop::{spawn, spawn_blocking, yield_now};

    use crate::ms;

    macro_rules! fixtures {
        ($($name:ident($($option:tt)*) $body:block)*) => {$(
            #[phaseloop::test($($option)*)]
            #[ignore = "another test runs it"]
            async fn $name() $body
        )*};
    }

    async fn time_a_timeout() {
        let began = Instant::now();
        assert!(timeout(ms(100), pending::<()>()).await.is_err());
        assert_eq!(began.elapsed(), ms(100));
    }

    async fn race_a_timeout() {
        assert!(
            timeout(ms(50), spawn(async { sleep(ms(45)).await })).await.is_ok(),
            "the real race"
        );
    }

    async fn sleep_twice() {
        sleep(ms(24)).await;
        sleep(ms(24)).await;
    }

    async fn race_two_tasks() {
        let first = spawn(async {});
        assert!(spawn(async move { first.is_finished() }).await.unwrap(), "the real race");
    }

    async fn step_up_to_a_timer() {
        let task = spawn(async { sleep(ms(10)).await });
        advance(ms(9)).await;
        assert!(!task.is_finished());
        advance(ms(2)).await;
        assert!(task.is_finished());
    }

    async fn hear_from_a_thread() {
        let (sender, receiver) = futures::channel::oneshot::channel();
        thread::spawn(|| (thread::sleep(ms(20)), sender.send(())));
        timeout(ms(60_000), receiver).await.unwrap().unwrap();
    }

    #[cfg(unix)]
    async fn hear_a_signal(after: u64) {
        use phaseloop::signal::unix::{SignalKind, signal};
        use rustix::process::{Signal, getpid, kill_process};

        // So that a signal that comes after its run does not end the process.
        static KEPT: std::sync::Once = std::sync::Once::new();
        KEPT.call_once(|| std::mem::forget(signal(SignalKind::user_defined1())));
        let mut listener = signal(SignalKind::user_defined1()).unwrap();
        let send = move || {
            thread::sleep(ms(after));
            kill_process(getpid(), Signal::USR1).unwrap();
        };
        if after == 0 {
            send()
        } else {
            drop(thread::spawn(send))
        }
        timeout(ms(60_000), listener.recv()).await.unwrap();
    }

    fixtures! {
        exact_time(start_paused = true) { time_a_timeout().await }
        trusts_a_yield() {
            let task = spawn(async {});
            phaseloop::yield_now().await;
            assert!(task.is_finished());
        }
        upper_bound_in_a_task() {
            let task = spawn(async {
                let began = Instant::now();
                sleep(ms(10)).await;
                assert!(began.elapsed() < ms(15));
            });
            task.await.unwrap();
            sleep(ms(1)).await;
        }
        exact_time_beside_a_heartbeat(start_paused = true) {
            spawn(async { loop { sleep(ms(25)).await } });
            time_a_timeout().await;
        }
        catches_up(start_paused = true) {
            let began = Instant::now();
            sleep(ms(100)).await;
            if began.elapsed() > ms(100) {
                futures_lite::future::yield_now().await;
            }
            sleep(ms(100)).await;
            assert_eq!(began.elapsed(), ms(200));
        }
        polls_a_timer_by_hand(start_paused = true) {
            let mut timer = sleep(ms(5));
            assert!((&mut timer).now_or_never().is_none());
            sleep(ms(1)).await;
            sleep(ms(3)).await;
            assert!((&mut timer).now_or_never().is_none());
            sleep(ms(2)).await;
            assert!(timer.now_or_never().is_some());
        }
        races_in_one_task(start_paused = true) {
            assert!(timeout(ms(50), sleep_twice()).await.is_ok(), "the real race");
        }
        races_behind_another_waker(start_paused = true) {
            let mut work = FuturesUnordered::from_iter([sleep_twice()]);
            assert!(timeout(ms(50), work.next()).await.is_ok(), "the real race");
        }
        spins_on_timers() {
            let spinner = spawn(async {
                for _ in 0..50_000 {
                    sleep(std::time::Duration::from_nanos(1)).await;
                }
            });
            sleep(ms(100)).await;
            assert!(!spinner.is_finished());
        }
        timeout_race(start_paused = true) { race_a_timeout().await }
        race_behind_an_exact_time(start_paused = true) {
            time_a_timeout().await;
            race_a_timeout().await;
        }
        job_races_a_sleep() {
            let is_done = Arc::new(AtomicBool::new(false));
            let flag = is_done.clone();
            spawn_blocking(move || flag.store(true, Relaxed));
            sleep(ms(5)).await;
            assert!(is_done.load(Relaxed), "the real race");
        }
        advances(start_paused = true) { step_up_to_a_timer().await }
        advances_and_races(start_paused = true) {
            step_up_to_a_timer().await;
            race_two_tasks().await;
        }
        asks_with_an_exact_time(start_paused = true, explore = 60) { time_a_timeout().await }
        asks_and_advances(start_paused = true, explore = 60) { step_up_to_a_timer().await }
        counts_in_a_static() {
            static CALLS: AtomicU32 = AtomicU32::new(0);
            spawn(yield_now());
            spawn(async { CALLS.fetch_add(1, Relaxed) }).await.unwrap();
            assert_eq!(CALLS.load(Relaxed), 1);
        }
        fails_anew_each_time() {
            static CALLS: AtomicU32 = AtomicU32::new(0);
            let (calls, seen) = (CALLS.fetch_add(1, Relaxed), Rc::new(Cell::new(0)));
            let own = seen.clone();
            spawn(yield_now());
            spawn(async move { own.set(calls) }).await.unwrap();
            assert_ne!(seen.get(), 1);
            assert_eq!(seen.get(), 0);
        }
        waits_for_a_thread() { hear_from_a_thread().await }
        times_out_on_a_job() {
            let (sender, receiver) = std::sync::mpsc::channel::<()>();
            let job = spawn_blocking(move || receiver.recv_timeout(ms(900)));
            assert!(timeout(ms(1), job).await.is_err());
            drop(sender);
        }
        waits_for_a_thread_and_races() {
            hear_from_a_thread().await;
            race_two_tasks().await;
        }
        is_simply_wrong(stall_ms = 50) { timeout(ms(3_600_000), pending::<()>()).await.unwrap() }
    }

    #[cfg(unix)]
    fixtures! {
        signals_itself() { hear_a_signal(0).await }
        is_signalled_after_a_while(explore = 5, delay_ms = 0) { hear_a_signal(150).await }
    }
}
