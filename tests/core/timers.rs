//! `time`, `set_timeout` and `set_interval`.

use std::cell::OnceCell;
use std::future::pending;
use std::pin::pin;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use futures::{StreamExt, poll};
use phaseloop::time::{
    Instant, MissedTickBehavior, consume, interval, interval_at, sleep, sleep_until, timeout,
};
use phaseloop::{
    Timer, block_on, run, set_interval, set_timeout, spawn_eager, spawn_immediate, yield_now,
};

use crate::log::{assert_logs, log, log_time, logged, logs, ms, paused};
use crate::support::{HOUR, log_after, log_phase, on_drop};

#[test]
fn real_timers_never_fire_early_and_run_by_deadline() {
    run(async {
        let start = Instant::now();
        for i in (0..200).rev() {
            let deadline = start + Duration::from_micros(73) * i;
            spawn_eager(async move {
                sleep_until(deadline).await;
                assert!(std::time::Instant::now() >= deadline.into_std());
                log(i);
            });
        }
    });
    assert_eq!(logged(), (0..200).map(|i| i.to_string()).collect::<Vec<_>>().join(" "));
}

#[test]
fn a_real_timer_counts_from_its_creation_not_from_the_start_of_the_turn() {
    run(async {
        yield_now().await;
        thread::sleep(ms(5));
        let start = std::time::Instant::now();
        sleep(ms(3)).await;
        assert!(start.elapsed() >= ms(3));
    });
}

#[test]
fn ties_go_by_creation_or_reset_not_by_first_poll() {
    assert_logs("b c a", async {
        let [mut a, b, c] = [(); 3].map(|()| Box::pin(sleep(ms(5))));
        let deadline = a.deadline();
        a.as_mut().reset(deadline);
        log_after("c", c);
        log_after("a", a);
        log_after("b", b);
    });
}

#[test]
fn past_deadlines_keep_their_order() {
    assert_logs("1 2 3", async {
        let start = Instant::now();
        sleep(ms(10)).await;
        for past in [3, 1, 2] {
            log_after(past, sleep_until(start + ms(past)));
        }
    });
}

#[test]
fn a_zero_sleep_in_the_timers_phase_waits_a_turn() {
    assert_logs("immediate Timers", async {
        sleep(ms(1)).await;
        spawn_immediate(logs("immediate"));
        sleep(ms(0)).await;
        log_phase();
    });
}

#[test]
fn a_sleep_starts_when_it_is_created() {
    assert_logs("@10", async {
        let (start, timer) = (Instant::now(), sleep(ms(10)));
        sleep(ms(4)).await;
        timer.await;
        log_time(start);
    });
}

#[test]
fn timers_made_outside_a_loop_start_at_their_first_poll() {
    let (timer, limited, mut ticks) =
        (sleep(ms(10)), timeout(ms(10), pending::<()>()), interval(ms(10)));
    thread::sleep(ms(2));
    assert_logs("@110 @120 @120 @130", async {
        let start = Instant::now();
        consume(ms(100));
        timer.await;
        log_time(start);
        limited.await.unwrap_err();
        log_time(start);
        for _ in 0..2 {
            ticks.tick().await;
            log_time(start);
        }
    });
    block_on(sleep(ms(1)));
}

#[test]
fn reset_moves_a_waiting_or_fired_sleep() {
    assert_logs("@3 @20 @21", async {
        let start = Instant::now();
        let mut timer = pin!(sleep(ms(10)));
        for deadline in [3, 20, 21] {
            timer.as_mut().reset(start + ms(deadline));
            assert!(poll!(&mut timer).is_pending() && !timer.is_elapsed());
            assert_eq!(timer.deadline(), start + ms(deadline));
            timer.as_mut().await;
            assert!(timer.is_elapsed());
            log_time(start);
        }
    });
}

#[test]
fn an_interval_ticks_at_once_and_then_on_its_grid() {
    assert_logs("@0 @10 @20 @25 @35", async {
        let start = Instant::now();
        let mut ticks = interval(ms(10));
        for i in 0..3 {
            assert_eq!(ticks.tick().await, start + ms(10) * i);
            log_time(start);
            consume(ms(3));
        }
        interval_at(start + ms(25), ms(10)).take(2).for_each(|_| async { log_time(start) }).await;
    });
}

#[test]
fn missed_ticks_follow_tokio() {
    for (behavior, expected) in [
        (MissedTickBehavior::default(), "@35 @35 @35 @40"),
        (MissedTickBehavior::Delay, "@35 @45 @55 @65"),
        (MissedTickBehavior::Skip, "@35 @40 @50 @60"),
    ] {
        assert_logs(expected, async {
            let start = Instant::now();
            let mut ticks = interval(ms(10));
            ticks.set_missed_tick_behavior(behavior);
            ticks.tick().await;
            consume(ms(35));
            for _ in 0..4 {
                ticks.tick().await;
                log_time(start);
            }
        });
    }
}

#[test]
fn a_cancelled_tick_is_not_lost() {
    assert_logs("@10", async {
        let start = Instant::now();
        let mut ticks = interval_at(start + ms(10), ms(10));
        timeout(ms(5), ticks.tick()).await.unwrap_err();
        ticks.tick().await;
        log_time(start);
    });
}

#[test]
fn only_nodes_timers_have_a_floor_of_one_millisecond() {
    assert_logs("@0.1 @1 @1 @1.5 @2", async {
        let start = Instant::now();
        set_timeout(ms(1) / 10, move || log_time(start));
        set_timeout(ms(3) / 2, move || log_time(start));
        let repeating = set_interval(ms(0), move || log_time(start));
        sleep(ms(1) / 10).await;
        log_time(start);
        sleep(ms(2)).await;
        repeating.cancel();
    });
}

#[test]
fn a_closure_is_dropped_once_it_cannot_run_again() {
    assert_logs("cancelled fired end", async {
        let (fired, cancelled) = (on_drop(|| log("fired")), on_drop(|| log("cancelled")));
        let timers =
            [set_timeout(ms(1), move || _ = &fired), set_interval(ms(1), move || _ = &cancelled)];
        timers[1].clone().cancel();
        sleep(ms(2)).await;
        log("end");
    });
}

#[test]
fn a_finished_timer_ignores_its_handle() {
    assert_logs("first second", async {
        let old = set_timeout(ms(1), || log("first"));
        sleep(ms(2)).await;
        set_timeout(ms(1), || log("second"));
        old.refresh();
        old.set_ref(false);
        old.cancel();
    });
}

#[test]
fn an_interval_may_refresh_and_cancel_itself() {
    assert_logs("@10 @20 dropped", async {
        let (start, guard) = (Instant::now(), on_drop(|| log("dropped")));
        let slot = Rc::new(OnceCell::<Timer>::new());
        let own = slot.clone();
        let timer = set_interval(ms(10), move || {
            let _ = &guard;
            if start.elapsed() > ms(10) {
                own.get().unwrap().cancel();
            }
            own.get().unwrap().refresh();
            log_time(start);
        });
        slot.set(timer).unwrap();
    });
}

#[test]
fn far_off_deadlines_never_panic_or_fire() {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let far = [
        Duration::MAX,
        Duration::from_secs(u64::MAX / 2),
        Duration::from_nanos(u64::MAX),
        Duration::from_nanos(u64::MAX) + ms(1),
        1000 * YEAR,
    ];
    let start_all = |wait| async move {
        for delay in far {
            log_after("sleep", sleep(delay));
            log_after("timeout", timeout(delay, pending::<()>()));
            log_after("interval", interval(delay).skip(1).into_future());
            set_timeout(delay, || log("set_timeout")).refresh();
            set_interval(delay, || log("set_interval"));
            if let Some(deadline) = Instant::now().checked_add(delay) {
                log_after("sleep_until", sleep_until(deadline));
                log_after("interval_at", interval_at(deadline, delay).into_future());
                assert_eq!(sleep_until(deadline).deadline(), deadline);
            }
            assert!(sleep(delay).deadline() > Instant::now() + 100 * YEAR);
        }
        sleep(wait).await;
    };
    block_on(start_all(ms(2)));
    paused().block_on(start_all(100 * YEAR));
    assert_eq!(logged(), "");
}

#[test]
fn the_loop_can_sleep_towards_a_deadline_that_never_comes() {
    for event_loop in [phaseloop::Builder::new().build().unwrap(), paused()] {
        let (sender, receiver) = futures::channel::oneshot::channel();
        thread::spawn(|| {
            thread::sleep(ms(20));
            sender.send(())
        });
        assert!(event_loop.block_on(timeout(Duration::MAX, receiver)).is_ok());
    }
}

#[test]
fn reset_reaches_a_sleep_that_another_task_is_awaiting() {
    assert_logs("@2", async {
        let start = Instant::now();
        let timer = Rc::new(std::cell::RefCell::new(Box::pin(sleep(HOUR))));
        let shared = timer.clone();
        set_timeout(ms(1), move || shared.borrow_mut().as_mut().reset(start + ms(2)));
        std::future::poll_fn(|cx| timer.borrow_mut().as_mut().poll(cx)).await;
        log_time(start);
    });
}
