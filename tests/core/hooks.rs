//! The idle, prepare and check hooks.

use futures::{Stream, StreamExt};
use phaseloop::time::{Instant, sleep};
use phaseloop::{Wait, hooks, next_tick, spawn, spawn_eager, spawn_immediate, unref, yield_now};

use crate::log::{assert_logs, log, log_time, logged, logs, ms, paused};
use crate::support::{log_after, log_phase};

async fn log_each(label: &'static str, hook: impl Stream) {
    hook.for_each(|_| logs(label)).await;
}

#[test]
fn each_hook_has_one_item_a_turn() {
    let event_loop = paused();
    event_loop.enter(|| {
        spawn(log_each("check", hooks::check()));
        spawn(log_each("prepare", hooks::prepare()));
        spawn(log_each("idle", hooks::idle()));
    });
    for _ in 0..3 {
        assert!(event_loop.turn(Wait::Yes));
        assert_eq!(logged(), "idle prepare check");
    }
}

#[test]
fn each_hook_is_a_callback_with_its_checkpoint() {
    assert_logs("Idle tick Idle tick", async {
        for _ in 0..2 {
            spawn(async {
                hooks::idle().next().await;
                log_phase();
                next_tick(logs("tick"));
            });
        }
    });
}

#[test]
fn a_hook_started_in_its_own_phase_waits_a_turn() {
    assert_logs("immediate nested", async {
        hooks::idle().next().await;
        log_after("nested", hooks::idle().into_future());
        spawn_immediate(logs("immediate"));
    });
}

#[test]
fn only_idle_keeps_poll_from_sleeping() {
    assert_logs("@0 @0 @10", async {
        let start = Instant::now();
        spawn_eager(sleep(ms(10)));
        hooks::idle().take(100).count().await;
        log_time(start);
        yield_now().await;
        hooks::prepare().next().await;
        log_time(start);
        hooks::check().next().await;
        log_time(start);
    });
}

#[test]
fn an_unrefd_idle_hook_still_keeps_poll_from_sleeping() {
    assert_logs("@0", async {
        let start = Instant::now();
        spawn(unref(async move {
            hooks::idle().take(100).count().await;
            log_time(start);
        }));
        sleep(ms(10)).await;
    });
}

#[test]
fn missed_turns_are_not_made_up() {
    assert_logs("immediate Idle", async {
        let mut idle = hooks::idle();
        idle.next().await;
        for _ in 0..3 {
            yield_now().await;
        }
        phaseloop::close(()).await;
        spawn_immediate(logs("immediate"));
        idle.next().await;
        idle.next().await;
        log_phase();
    });
}

#[test]
fn an_idle_hook_that_nobody_awaits_lets_the_loop_sleep() {
    assert_logs("@10", async {
        let (start, mut idle) = (Instant::now(), hooks::idle());
        idle.next().await;
        sleep(ms(10)).await;
        log_time(start);
    });
}

#[test]
fn a_hook_dropped_earlier_in_its_phase_does_not_run() {
    assert_logs("main", async {
        let mut first = hooks::idle().into_future();
        assert!(futures::poll!(&mut first).is_pending());
        let other = spawn_eager(log_each("other", hooks::idle()));
        drop(first.await);
        other.abort();
        log("main");
    });
}

#[test]
fn work_started_in_prepare_keeps_poll_from_sleeping() {
    assert_logs("@0", async {
        let start = Instant::now();
        spawn_eager(sleep(ms(10)));
        hooks::prepare().next().await;
        yield_now().await;
        log_time(start);
    });
}
