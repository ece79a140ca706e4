//! A panic stays where it happened, and the loop stays sound.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

use futures::FutureExt;
use phaseloop::time::sleep;
use phaseloop::{
    block_on, run, set_interval, set_timeout, spawn, spawn_eager, spawn_immediate, yield_now,
};

use crate::log::{assert_logs, log, logged, logs, ms, paused};
use crate::order::SOURCES;
use crate::support::{
    Probe, holding, in_own_process, log_after, log_phase, on_drop, panic_message,
};
use crate::tasks::SPAWNERS;

fn bomb() -> impl Sized {
    on_drop(|| panic!("in drop"))
}

#[test]
fn a_panic_reaches_whoever_awaits_the_handle() {
    for spawner in SPAWNERS {
        assert_logs("next", async {
            let probe = Probe::default();
            let task = spawner(probe.wrap(async { panic!("in poll") }).boxed_local());
            spawner(logs("next").boxed_local());
            let error = task.await.unwrap_err();
            assert!(error.is_panic() && !error.is_cancelled());
            assert!(error.to_string().contains("in poll"));
            assert_eq!(error.into_panic().downcast_ref(), Some(&"in poll"));
            assert_eq!(probe.polls_and_drops(), (1, 1));
        });
    }
}

#[test]
fn a_panic_after_any_source_still_has_its_checkpoint() {
    for (phase, source) in SOURCES {
        assert_logs(phase, async {
            spawn(async move {
                source().await;
                spawn(async { log_phase() });
                panic!("in a callback");
            });
        });
    }
}

#[test]
fn panics_are_printed_once() {
    let stderr = in_own_process("panics::panics_are_printed_once", || {
        run(async {
            spawn(async { panic!("from a task") });
            set_timeout(ms(1), || panic!("from a timer"));
        });
    });
    if let Some(stderr) = stderr {
        assert_eq!(
            ["from a task", "from a timer"].map(|text| stderr.matches(text).count()),
            [1, 1],
            "{stderr}"
        );
    }
}

#[test]
fn a_panic_in_a_timer_closure_cancels_that_timer() {
    assert_logs("interval dropped next", async {
        let guard = on_drop(|| log("dropped"));
        let timer = set_interval(ms(1), move || {
            let _ = &guard;
            log("interval");
            panic!("in a timer");
        });
        set_timeout(ms(1), || log("next"));
        sleep(ms(5)).await;
        timer.refresh();
    });
}

#[test]
fn mains_panic_propagates_and_the_loop_can_run_again() {
    for (phase, source) in SOURCES {
        let (event_loop, probe) = (paused(), Probe::default());
        let main = probe.wrap(async {
            source().await;
            spawn(logs("micro"));
            log_after("later", source());
            panic!("in main");
        });
        assert_eq!(panic_message(|| event_loop.run(main)), "in main");
        assert_eq!(probe.polls_and_drops(), (2, 1));
        assert_eq!(phaseloop::current_phase(), None);
        event_loop.run(async {});
        assert_eq!(logged(), "micro later", "{phase}");
    }
}

#[test]
fn mains_panic_does_not_wait_for_the_loop_and_drops_its_tasks() {
    let probe = Probe::default();
    let main = async {
        spawn_eager(probe.pending());
        set_interval(ms(1), || ());
        panic!("in main");
    };
    assert_eq!(panic_message(|| run(main)), "in main");
    assert_eq!(probe.polls_and_drops(), (1, 1));
    assert_eq!(block_on(ready(1)), 1);
}

#[test]
fn a_panic_in_enter_propagates_and_the_loop_can_run_again() {
    let event_loop = paused();
    let closure = || {
        spawn_immediate(logs("immediate"));
        panic!("in enter");
    };
    assert_eq!(panic_message(|| event_loop.enter(closure)), "in enter");
    event_loop.run(async {});
    assert_eq!(logged(), "immediate");
}

#[test]
fn a_panic_in_a_futures_destructor_reaches_the_handle() {
    run(async {
        let aborted = spawn(holding(bomb()));
        aborted.abort();
        assert!(aborted.await.unwrap_err().is_panic());
    });
}

#[test]
fn a_finished_futures_destructor_may_panic_without_losing_track_of_the_output() {
    let output = Probe::default();
    run(async {
        let (bomb, mut value) = (bomb(), Some(output.guard()));
        let task = spawn(poll_fn(move |_| {
            let _ = &bomb;
            Poll::Ready(value.take())
        }));
        drop(task.await);
        assert_eq!(output.polls_and_drops().1, 1);
    });
}

#[test]
fn a_future_may_panic_in_poll_and_again_in_its_destructor() {
    run(async {
        let bomb = bomb();
        let task = spawn(poll_fn(move |_| -> Poll<()> {
            let _ = &bomb;
            panic!("in poll");
        }));
        assert_eq!(task.await.unwrap_err().into_panic().downcast_ref(), Some(&"in poll"));
    });
}

#[test]
fn destructors_that_the_loop_runs_may_panic() {
    assert_logs("survived", async {
        spawn(ready(bomb()));
        spawn(async { std::panic::panic_any(on_drop(|| panic!("in a payload's drop"))) });
        let (bomb, (send, own_timer)) = (bomb(), std::sync::mpsc::channel::<phaseloop::Timer>());
        let timer = set_interval(ms(1), move || {
            let _ = &bomb;
            own_timer.recv().unwrap().cancel();
        });
        send.send(timer).unwrap();
        sleep(ms(5)).await;
        log("survived");
    });
}

#[test]
fn a_panic_in_a_destructor_at_shutdown_does_not_spare_the_other_tasks() {
    let probe = Probe::default();
    block_on(async {
        for _ in 0..2 {
            spawn(holding(bomb()));
            spawn(probe.pending());
            let (bomb, guard) = (bomb(), probe.guard());
            set_timeout(ms(1000), move || drop(bomb));
            set_timeout(ms(1000), move || drop(guard));
        }
    });
    assert_eq!(probe.polls_and_drops(), (2, 4));
}

#[test]
fn a_panic_in_a_foreign_waker_leaves_the_loop_sound() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("in wake");
        }
    }
    let join: crate::order::Start = || spawn(yield_now()).map(drop).boxed_local();
    for source in SOURCES.map(|(_, source)| source).into_iter().chain([join]) {
        let event_loop = paused();
        let mut wait = pin!(event_loop.enter(source));
        event_loop.enter(|| {
            let waker = Arc::new(Panics).into();
            assert!(wait.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
            log_after("other", source());
        });
        // The panic may or may not come out of `run`.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| event_loop.run(async {})));
        event_loop.run(wait);
        assert_eq!(logged(), "other");
    }
}
