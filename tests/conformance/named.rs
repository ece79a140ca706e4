//! The named scenarios as ordinary programs. Each string is what Node logs.

use futures::channel::oneshot;
use phaseloop::time::{Instant, consume, sleep};
use phaseloop::{
    JoinHandle, Tier, close, next_tick, set_interval, set_timeout, spawn, spawn_eager,
    spawn_immediate, unref, yield_now, yield_to,
};

use crate::log::{assert_logs, log, log_time, logs, ms};
use crate::runner::wait_for;
use crate::scenario::Source;

/// Waits for a socket that is already readable.
async fn io() {
    wait_for(Source::Io).await;
}

fn after(wait: impl Future<Output = ()> + 'static, callback: impl FnOnce() + 'static) {
    spawn_eager(async {
        wait.await;
        callback();
    });
}

fn on_io(callback: impl FnOnce() + 'static) {
    after(io(), callback);
}

fn on_close(callback: impl FnOnce() + 'static) {
    after(close(()), callback);
}

fn unref_immediate(callback: impl FnOnce() + 'static) {
    after(unref(yield_now()), callback);
}

#[test]
fn promise_before_timeout() {
    assert_logs("1 2 3 5 4", async {
        set_timeout(ms(0), || log(4));
        log(1);
        log(2);
        spawn(logs(5));
        log(3);
    });
}

#[test]
fn checkpoint_between_timers() {
    assert_logs("1 2 3 5 4 6 8 7", async {
        set_timeout(ms(0), || log(4));
        set_timeout(ms(0), || {
            log(6);
            spawn(logs(8));
        });
        set_timeout(ms(0), || log(7));
        log(1);
        log(2);
        spawn(logs(5));
        log(3);
    });
}

#[test]
fn slow_io_callback_delays_timer() {
    assert_logs("read @95 timer @105", async {
        let start = Instant::now();
        set_timeout(ms(100), move || {
            log("timer");
            log_time(start);
        });
        sleep(ms(95)).await;
        io().await;
        log("read");
        log_time(start);
        consume(ms(10));
    });
}

#[test]
fn immediate_before_timeout_after_io() {
    assert_logs("immediate timeout", async {
        io().await;
        set_timeout(ms(0), || log("timeout"));
        spawn_immediate(logs("immediate"));
    });
}

#[test]
fn immediate_before_timeout_after_quick_main() {
    assert_logs("immediate timeout", async {
        set_timeout(ms(0), || log("timeout"));
        spawn_immediate(logs("immediate"));
    });
}

#[test]
fn timeout_before_immediate_after_slow_main() {
    assert_logs("timeout immediate", async {
        set_timeout(ms(0), || log("timeout"));
        spawn_immediate(logs("immediate"));
        consume(ms(1));
    });
}

#[test]
fn tick_before_io_before_immediate() {
    assert_logs("tick io immediate", async {
        spawn_immediate(logs("immediate"));
        on_io(|| log("io"));
        next_tick(logs("tick"));
    });
}

#[test]
fn checkpoint_between_immediates() {
    assert_logs("a tick b", async {
        spawn_immediate(async {
            log("a");
            next_tick(logs("tick"));
        });
        spawn_immediate(logs("b"));
    });
}

#[test]
fn all_queued_immediates_in_one_turn() {
    assert_logs("a b io", async {
        spawn_immediate(async {
            log("a");
            on_io(|| log("io"));
        });
        spawn_immediate(logs("b"));
    });
}

#[test]
fn phase_order() {
    assert_logs("main tick micro poll check close timer", async {
        set_timeout(ms(1), || log("timer"));
        on_close(|| log("close"));
        spawn_immediate(logs("check"));
        on_io(|| log("poll"));
        spawn(logs("micro"));
        next_tick(logs("tick"));
        log("main");
    });
}

#[test]
fn nested_tick_before_microtask() {
    assert_logs("tick nested micro", async {
        spawn(logs("micro"));
        next_tick(async {
            log("tick");
            next_tick(logs("nested"));
        });
    });
}

#[test]
fn nested_microtask_before_tick() {
    assert_logs("micro nested tick", async {
        spawn(async {
            log("micro");
            next_tick(logs("tick"));
            spawn(logs("nested"));
        });
    });
}

#[test]
fn zero_ms_equals_one_ms() {
    assert_logs("one @1 zero @1", async {
        let start = Instant::now();
        for (delay, label) in [(1, "one"), (0, "zero")] {
            set_timeout(ms(delay), move || {
                log(label);
                log_time(start);
            });
        }
    });
}

#[test]
fn equal_deadlines_in_arming_order() {
    assert_logs("first second", async {
        set_timeout(ms(2), || {
            set_timeout(ms(3), || log("second"));
        });
        set_timeout(ms(5), || log("first"));
    });
}

#[test]
fn timer_counts_from_arming() {
    assert_logs("@8", async {
        let start = Instant::now();
        consume(ms(5));
        set_timeout(ms(3), move || log_time(start));
    });
}

#[test]
fn timer_due_mid_phase_waits_a_turn() {
    assert_logs("slow immediate late", async {
        set_timeout(ms(1), || {
            log("slow");
            spawn_immediate(logs("immediate"));
            consume(ms(5));
        });
        set_timeout(ms(2), || log("late"));
    });
}

#[test]
fn interval_counts_from_callback_start() {
    assert_logs("@10 @20 @30", async {
        let start = Instant::now();
        let interval = set_interval(ms(10), move || {
            log_time(start);
            consume(ms(4));
        });
        set_timeout(ms(35), move || interval.cancel());
    });
}

#[test]
fn late_interval_does_not_catch_up() {
    assert_logs("@35 @45 @55", async {
        let start = Instant::now();
        let interval = set_interval(ms(10), move || log_time(start));
        set_timeout(ms(60), move || interval.cancel());
        consume(ms(35));
    });
}

#[test]
fn interval_rearms_after_callback_before_checkpoint() {
    assert_logs("interval in-callback interval in-tick in-callback in-tick", async {
        let interval = set_interval(ms(5), || {
            log("interval");
            set_timeout(ms(5), || log("in-callback"));
            next_tick(async {
                set_timeout(ms(5), || log("in-tick"));
            });
        });
        set_timeout(ms(12), move || interval.cancel());
    });
}

#[test]
fn io_in_readiness_order() {
    assert_logs("a tick b c", async {
        on_io(|| {
            log("a");
            next_tick(logs("tick"));
        });
        on_io(|| log("b"));
        on_io(|| log("c"));
    });
}

#[test]
fn nested_io_waits_a_turn() {
    assert_logs("a immediate nested", async {
        io().await;
        log("a");
        on_io(|| log("nested"));
        spawn_immediate(logs("immediate"));
    });
}

#[test]
fn nested_immediate_waits_a_turn() {
    assert_logs("a close io nested", async {
        yield_now().await;
        log("a");
        spawn_immediate(logs("nested"));
        on_io(|| log("io"));
        on_close(|| log("close"));
    });
}

#[test]
fn close_newest_first() {
    assert_logs("c tick b a", async {
        on_close(|| log("a"));
        on_close(|| log("b"));
        on_close(|| {
            log("c");
            next_tick(logs("tick"));
        });
    });
}

#[test]
fn nested_close_waits_a_turn() {
    assert_logs("a immediate nested", async {
        close(()).await;
        log("a");
        on_close(|| log("nested"));
        spawn_immediate(logs("immediate"));
    });
}

#[test]
fn cancel_due_timer_from_checkpoint() {
    assert_logs("a c", async {
        let a = sleep(ms(1));
        let b = set_timeout(ms(1), || log("b"));
        set_timeout(ms(1), || log("c"));
        a.await;
        log("a");
        spawn(async move { b.cancel() });
    });
}

#[test]
fn cancel_immediate_in_same_batch() {
    assert_logs("a c", async {
        let (send_b, b) = oneshot::channel::<JoinHandle<()>>();
        spawn_immediate(async {
            log("a");
            b.await.unwrap().abort();
        });
        send_b.send(spawn_immediate(logs("b"))).ok();
        spawn_immediate(logs("c"));
    });
}

#[test]
fn refresh_restarts_timeout() {
    assert_logs("@16", async {
        let start = Instant::now();
        let timer = set_timeout(ms(10), move || log_time(start));
        set_timeout(ms(6), move || timer.refresh());
    });
}

#[test]
fn unref_alone_never_runs() {
    assert_logs("main", async {
        log("main");
        unref_immediate(|| log("immediate"));
        set_timeout(ms(1), || log("timeout")).set_ref(false);
        consume(ms(5));
    });
}

#[test]
fn unref_timer_runs_while_loop_lives() {
    assert_logs("early held", async {
        set_timeout(ms(2), || log("early")).set_ref(false);
        set_timeout(ms(5), || log("held"));
        set_timeout(ms(9), || log("never")).set_ref(false);
    });
}

#[test]
fn unref_immediate_lets_loop_sleep() {
    assert_logs("immediate @7 timeout", async {
        let start = Instant::now();
        unref_immediate(move || {
            log("immediate");
            log_time(start);
        });
        set_timeout(ms(7), || log("timeout"));
    });
}

#[test]
fn last_turn_ends_with_timers() {
    assert_logs("immediate timeout", async {
        set_timeout(ms(1), || log("timeout")).set_ref(false);
        spawn_immediate(async {
            log("immediate");
            consume(ms(1));
        });
    });
}

#[test]
fn first_timers_are_followed_by_a_turn() {
    assert_logs("timeout immediate", async {
        set_timeout(ms(1), || {
            log("timeout");
            unref_immediate(|| log("immediate"));
        });
        consume(ms(1));
    });
}

#[test]
fn await_resumes_in_its_own_queue() {
    assert_logs("before resumed micro after", async {
        spawn(logs("micro"));
        next_tick(logs("before"));
        spawn(async {
            next_tick(logs("after"));
        });
        yield_to(Tier::NextTick).await;
        log("resumed");
    });
}

#[test]
fn await_each_phase() {
    assert_logs("@3 check poll micro", async {
        let start = Instant::now();
        sleep(ms(3)).await;
        log_time(start);
        yield_now().await;
        log("check");
        io().await;
        log("poll");
        yield_to(Tier::Microtask).await;
        log("micro");
    });
}

#[test]
fn wake_is_a_microtask() {
    assert_logs("tick earlier woken later", async {
        let (fire, event) = oneshot::channel();
        next_tick(async {
            event.await.unwrap();
            log("woken");
        });
        yield_now().await;
        spawn(logs("earlier"));
        fire.send(()).unwrap();
        spawn(logs("later"));
        next_tick(logs("tick"));
    });
}

#[test]
fn fired_event_does_not_yield() {
    assert_logs("main tick", async {
        let (fire, event) = oneshot::channel();
        next_tick(logs("tick"));
        fire.send(()).unwrap();
        event.await.unwrap();
        log("main");
    });
}
