//! What holds the loop, and what does not.

use std::future::pending;
use std::pin::pin;
use std::sync::mpsc;
use std::thread;

use futures::channel::oneshot;
use futures::{FutureExt, StreamExt, poll};
use phaseloop::time::{Instant, interval, sleep, timeout};
use phaseloop::{
    Tier, close, hooks, keep_alive, run, set_interval, set_timeout, spawn, spawn_blocking,
    spawn_eager, spawn_immediate, unref, yield_now, yield_to,
};

use crate::log::{assert_logs, log, logged, logs, ms, paused};
use crate::order::Start;
use crate::support::{HOUR, Probe, io, log_after, socket_pair};

const WAITS: [(&str, Start); 10] = [
    ("sleep", || sleep(HOUR).boxed_local()),
    ("timeout", || timeout(HOUR, pending::<()>()).map(drop).boxed_local()),
    ("interval", || async { interval(HOUR).tick().map(drop).await }.boxed_local()),
    ("immediate", || yield_now().boxed_local()),
    ("close", || close(()).boxed_local()),
    ("idle", || hooks::idle().into_future().map(drop).boxed_local()),
    ("prepare", || hooks::prepare().into_future().map(drop).boxed_local()),
    ("check", || hooks::check().into_future().map(drop).boxed_local()),
    ("readable", || io().boxed_local()),
    ("writable", || async { socket_pair().0.writable().await.unwrap() }.boxed_local()),
];

#[test]
fn a_wait_holds_the_loop_from_its_first_poll_outside_unref_until_dropped() {
    for (name, wait) in WAITS {
        let event_loop = paused();
        let mut wait = event_loop.enter(wait);
        assert!(!event_loop.is_alive(), "{name}, not polled");
        event_loop.enter(|| unref(&mut wait).now_or_never());
        assert!(!event_loop.is_alive(), "{name}, polled in unref");
        event_loop.enter(|| (&mut wait).now_or_never());
        assert!(event_loop.is_alive(), "{name}, polled");
        event_loop.enter(|| (&mut wait).now_or_never());
        event_loop.enter(|| unref(&mut wait).now_or_never());
        assert!(event_loop.is_alive(), "{name}, polled in unref afterwards");
        drop(wait);
        assert!(!event_loop.is_alive(), "{name}, dropped");
    }
}

#[test]
fn a_wait_that_has_fired_does_not_hold_the_loop() {
    for (name, wait) in WAITS {
        let event_loop = paused();
        let mut wait = event_loop.enter(wait);
        event_loop.enter(|| (&mut wait).now_or_never());
        event_loop.block_on(sleep(2 * HOUR));
        assert!(!event_loop.is_alive(), "{name}");
    }
}

#[test]
fn an_unfinished_main_holds_the_loop() {
    assert_logs("unref'd timer", async {
        unref(sleep(HOUR)).await;
        log("unref'd timer");
    });
}

#[test]
fn a_task_that_waits_on_a_plain_waker_does_not_hold_the_loop() {
    let probe = Probe::default();
    run(async { drop(spawn(probe.pending())) });
    assert_eq!(probe.polls_and_drops(), (1, 1));
}

#[test]
fn a_handle_does_not_hold_the_loop() {
    let event_loop = paused();
    let _handle = event_loop.handle();
    assert!(!event_loop.is_alive());
}

#[test]
fn unref_does_not_reach_spawned_tasks() {
    assert_logs(
        "immediate eager spawned",
        unref(async {
            spawn_immediate(logs("immediate"));
            log_after("eager", sleep(ms(1)));
            spawn(async { log_after("spawned", sleep(ms(2))) });
        }),
    );
    assert_logs("eager", unref(async { log_after("eager", sleep(ms(1))) }));
    assert_logs("immediate", unref(async { drop(spawn_immediate(logs("immediate"))) }));
}

#[test]
fn unref_goes_on_after_an_eager_task_or_a_nested_unref() {
    assert_logs("", async {
        log_after(
            "never",
            unref(async {
                spawn_eager(async {});
                unref(async {}).await;
                sleep(ms(1)).await;
            }),
        );
    });
}

#[test]
fn unref_ends_with_its_future() {
    assert_logs("held", async {
        log_after("held", async {
            let mut background = pin!(unref(sleep(HOUR)));
            assert!(poll!(&mut background).is_pending());
            sleep(ms(1)).await;
        });
    });
}

#[test]
fn unref_ends_when_its_future_panics() {
    assert_logs("held", async {
        log_after("held", async {
            std::panic::AssertUnwindSafe(unref(async { panic!("inside") }))
                .catch_unwind()
                .await
                .unwrap_err();
            sleep(ms(1)).await;
        });
    });
}

#[test]
fn ticks_and_microtasks_run_even_inside_unref() {
    assert_logs("tick micro", async {
        log_after("micro", unref(yield_to(Tier::Microtask)));
        log_after("tick", unref(yield_to(Tier::NextTick)));
    });
}

#[test]
fn an_interval_holds_the_loop_only_while_it_is_awaited() {
    let event_loop = paused();
    let _interval = event_loop.run(async {
        let mut interval = interval(ms(1));
        interval.tick().await;
        interval.tick().await;
        interval
    });
    assert!(!event_loop.is_alive());
}

#[test]
fn set_ref_is_a_switch_not_a_count() {
    let event_loop = paused();
    let timer = event_loop.enter(|| set_interval(ms(1), || ()));
    for held in [true, true, false, false, true, false] {
        timer.set_ref(held);
        assert_eq!(event_loop.is_alive(), held);
    }
    event_loop.block_on(sleep(ms(5)));
    timer.refresh();
    assert!(!event_loop.is_alive(), "neither a run nor a refresh undoes it");
    timer.cancel();
    timer.set_ref(true);
    assert!(!event_loop.is_alive());
}

#[test]
fn a_cancelled_timer_does_not_keep_the_loop_waiting() {
    let event_loop = paused();
    let start = event_loop.run(async {
        set_timeout(HOUR, || ()).cancel();
        spawn_eager(sleep(HOUR)).abort();
        timeout(HOUR, yield_now()).await.unwrap();
        Instant::now()
    });
    assert_eq!(event_loop.enter(Instant::now), start);
}

#[test]
fn keep_alives_are_counted() {
    let event_loop = paused();
    let (first, second) = event_loop.enter(|| (keep_alive(), keep_alive()));
    drop(first);
    assert!(event_loop.is_alive());
    drop(second);
    assert!(!event_loop.is_alive());
}

#[test]
fn a_threads_last_message_arrives_before_its_keep_alive_ends() {
    for _ in 0..300 {
        run(async {
            let (sender, receiver) = oneshot::channel();
            log_after("received", receiver);
            let alive = keep_alive();
            thread::spawn(move || {
                sender.send(()).unwrap();
                drop(alive);
            });
        });
        assert_eq!(logged(), "received");
    }
}

#[test]
fn dropping_a_keep_alive_wakes_a_sleeping_loop() {
    let (sender, receiver) = mpsc::channel();
    run(async {
        let alive = keep_alive();
        thread::spawn(move || {
            thread::sleep(ms(20));
            sender.send(()).unwrap();
            drop(alive);
        });
    });
    assert!(receiver.try_recv().is_ok());
}

#[test]
fn a_pool_job_holds_the_loop_awaited_or_not_unless_started_in_unref() {
    let event_loop = paused();
    let (release, gate) = mpsc::channel::<()>();
    event_loop.run(unref(async { drop(spawn_blocking(move || gate.recv())) }));
    assert!(!event_loop.is_alive());
    drop(release);

    let (finish, finished) = mpsc::channel();
    event_loop.enter(|| {
        spawn_blocking(move || {
            thread::sleep(ms(20));
            finish.send(()).unwrap();
        });
    });
    assert!(event_loop.is_alive());
    event_loop.run(async {});
    assert!(finished.try_recv().is_ok());
}

#[test]
fn a_sleep_that_is_reset_goes_on_holding_the_loop() {
    let event_loop = paused();
    let mut timer = event_loop.enter(|| Box::pin(sleep(HOUR)));
    event_loop.enter(|| {
        assert!((&mut timer).now_or_never().is_none());
        timer.as_mut().reset(Instant::now() + 2 * HOUR);
    });
    assert!(event_loop.is_alive());
}

#[test]
fn awaiting_an_unrefd_job_or_task_does_not_hold_the_loop() {
    let (release, gate) = mpsc::channel::<()>();
    let event_loop = paused();
    event_loop.run(async {
        log_after("job", unref(async { spawn_blocking(move || gate.recv()).await }));
        log_after("task", spawn(unref(sleep(HOUR))));
    });
    drop(release);
    assert_eq!(logged(), "");
}
