//! The code after an `.await` is the callback of what was awaited; other wakes are microtasks.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;

use futures::channel::oneshot;
use futures::{FutureExt, StreamExt, poll};
use phaseloop::time::{consume, interval, sleep, timeout};
use phaseloop::{
    Tier, close, hooks, next_tick, set_timeout, spawn, spawn_blocking, spawn_eager,
    spawn_immediate, yield_now, yield_to,
};

use crate::log::{assert_logs, log, logs, ms};
use crate::support::{
    CountingWaker, HOUR, Probe, io, log_after, log_phase, on_drop, pester, self_wake,
};

pub(crate) type Source = futures::future::LocalBoxFuture<'static, ()>;
pub(crate) type Start = fn() -> Source;

/// Every kind of source, with the phase that it resumes in.
pub(crate) const SOURCES: [(&str, Start); 9] = [
    ("Timers", || sleep(ms(1)).boxed_local()),
    ("Timers", || sleep(ms(0)).boxed_local()),
    ("Timers", || async { interval(ms(1)).tick().map(drop).await }.boxed_local()),
    ("Idle", || hooks::idle().into_future().map(drop).boxed_local()),
    ("Prepare", || hooks::prepare().into_future().map(drop).boxed_local()),
    ("Poll", || io().boxed_local()),
    ("Check", || yield_now().boxed_local()),
    ("Poll", || spawn_blocking(|| ()).map(Result::unwrap).boxed_local()),
    ("Close", || close(()).boxed_local()),
];

#[test]
fn a_turn_visits_the_phases_in_order() {
    assert_logs("main tick micro idle prepare poll check close timers", async {
        log_after("timers", sleep(ms(1)));
        log_after("close", close(()));
        spawn_immediate(async {
            log("check");
            consume(ms(1));
        });
        log_after("poll", io());
        log_after("prepare", hooks::prepare().into_future());
        log_after("idle", hooks::idle().into_future());
        spawn(logs("micro"));
        next_tick(logs("tick"));
        log("main");
    });
}

#[test]
fn each_source_resumes_in_its_phase_with_one_poll() {
    for (phase, source) in SOURCES {
        let probe = Probe::default();
        assert_logs(phase, probe.wrap(source_then_phase(source)));
        assert_eq!(probe.polls_and_drops(), (2, 1), "{phase}");
    }
}

async fn source_then_phase(source: Start) {
    source().await;
    log_phase();
}

#[test]
fn polling_a_source_often_does_not_make_it_ready() {
    for (phase, source) in SOURCES {
        assert_logs(phase, async {
            let source = source();
            // Long enough for a deadline to pass and a job to end.
            consume(ms(5));
            std::thread::sleep(ms(2));
            pester(source).await;
            log_phase();
        });
    }
}

#[test]
fn one_checkpoint_follows_each_source() {
    for (phase, source) in SOURCES {
        assert_logs(&format!("resumed tick {phase} micro"), async {
            source().await;
            spawn(logs("micro"));
            next_tick(async {
                log("tick");
                log_phase();
            });
            log("resumed");
        });
    }
}

#[test]
fn a_source_honours_a_foreign_waker_and_only_the_latest() {
    for (phase, source) in SOURCES {
        assert_logs("", async {
            let (old, new) = (Arc::<CountingWaker>::default(), Arc::<CountingWaker>::default());
            let mut source = source();
            assert!(old.poll(source.as_mut()).is_pending());
            assert!(new.poll(source.as_mut()).is_pending());
            while new.wakes() == 0 {
                sleep(ms(1)).await;
            }
            assert_eq!((old.wakes(), new.wakes()), (0, 1), "{phase}");
            assert!(new.poll(source.as_mut()).is_ready());
        });
    }
}

#[test]
fn a_source_may_move_to_another_task() {
    for (phase, source) in SOURCES {
        assert_logs(phase, async {
            let mut source = source();
            assert!(poll!(&mut source).is_pending());
            spawn(source.map(|()| log_phase()));
        });
    }
}

#[test]
fn every_task_that_a_source_wakes_runs_before_the_checkpoint() {
    assert_logs("task task tick tick", async {
        let shared = sleep(ms(1)).shared();
        for wait in [shared.clone(), shared] {
            spawn(async {
                wait.await;
                log("task");
                next_tick(logs("tick"));
            });
        }
    });
}

#[test]
fn a_source_runs_its_task_even_if_that_was_queued_elsewhere() {
    let probe = Probe::default();
    assert_logs(
        "resumed micro",
        probe.wrap(async {
            spawn(logs("micro"));
            let mut tick = pin!(yield_to(Tier::NextTick));
            assert!(poll!(&mut tick).is_pending());
            probe.waker().wake();
            tick.await;
            log("resumed");
            sleep(ms(1)).await;
        }),
    );
    assert_eq!(probe.polls_and_drops(), (3, 1), "the plain wake was used up by the earlier poll");
}

#[test]
fn a_task_that_ran_early_does_not_keep_its_old_place() {
    assert_logs("resumed micro again", async {
        futures::join!(self_wake(), yield_to(Tier::NextTick));
        log("resumed");
        spawn(logs("micro"));
        self_wake().await;
        log("again");
    });
}

#[test]
fn a_join_handle_wakes_as_a_microtask() {
    assert_logs("child tick earlier joined Check", async {
        spawn_immediate(async {
            log("child");
            spawn(logs("earlier"));
            next_tick(logs("tick"));
        })
        .await
        .unwrap();
        log("joined");
        log_phase();
    });
}

#[test]
fn a_lock_wakes_as_a_microtask() {
    assert_logs("tick earlier locked later", async {
        let mutex = Arc::new(tokio::sync::Mutex::new(()));
        let guard = mutex.clone().lock_owned().await;
        log_after("locked", mutex.lock_owned());
        spawn(logs("earlier"));
        drop(guard);
        spawn(logs("later"));
        next_tick(logs("tick"));
    });
}

#[test]
fn an_await_that_need_not_wait_does_not_yield() {
    assert_logs("Close tick", async {
        let finished = spawn(async {});
        let mut fired = pin!(sleep(ms(1)));
        fired.as_mut().await;
        close(()).await;
        next_tick(logs("tick"));

        let (sender, receiver) = oneshot::channel();
        sender.send(()).unwrap();
        receiver.await.unwrap();
        finished.await.unwrap();
        fired.await;
        spawn_eager(ready(())).await.unwrap();
        timeout(HOUR, ready(())).await.unwrap();
        timeout(ms(0), ready(())).await.unwrap();
        log_phase();
    });
}

#[test]
fn main_and_its_checkpoint_are_in_no_phase() {
    log_phase();
    assert_logs("None None tick None micro", async {
        log_phase();
        spawn(async {
            log_phase();
            log("micro");
        });
        next_tick(logs("tick"));
    });
    assert_eq!(phaseloop::current_phase(), None);
}

#[test]
fn spawn_eager_nests_in_the_call_without_a_checkpoint() {
    assert_logs("outer inner outer-again main tick micro", async {
        spawn_eager(async {
            log("outer");
            spawn(logs("micro"));
            spawn_eager(async {
                log("inner");
                next_tick(logs("tick"));
            });
            log("outer-again");
        });
        log("main");
    });
}

#[test]
fn a_task_may_be_woken_while_an_eager_task_nests_in_it() {
    let probe = Probe::default();
    assert_logs(
        "resumed",
        probe.wrap(async {
            let (sender, mut receiver) = oneshot::channel();
            assert!(poll!(&mut receiver).is_pending());
            spawn_eager(async { sender.send(()) });
            futures::pending!();
            log("resumed");
        }),
    );
    assert_eq!(probe.polls_and_drops(), (2, 1));
}

#[test]
fn yield_to_joins_its_queue_at_the_first_poll() {
    assert_logs("tick main micro main immediate main", async {
        let (tick, micro, immediate) =
            (yield_to(Tier::NextTick), yield_to(Tier::Microtask), yield_to(Tier::Immediate));
        next_tick(logs("tick"));
        tick.await;
        log("main");
        spawn(logs("micro"));
        micro.await;
        log("main");
        spawn_immediate(logs("immediate"));
        immediate.await;
        log("main");
    });
}

#[test]
fn a_dropped_wait_wakes_nobody() {
    let tiers: [Start; 2] =
        [|| yield_to(Tier::NextTick).boxed_local(), || yield_to(Tier::Microtask).boxed_local()];
    for source in SOURCES.map(|(_, source)| source).into_iter().chain(tiers) {
        let probe = Probe::default();
        assert_logs(
            "",
            probe.wrap(async {
                assert!(poll!(source()).is_pending());
                sleep(ms(50)).await;
            }),
        );
        assert_eq!(probe.polls_and_drops(), (2, 1));
    }
}

#[test]
fn close_drops_its_handle_before_the_close_phase() {
    assert_logs("dropped immediate Close", async {
        spawn_immediate(logs("immediate"));
        close(on_drop(|| log("dropped"))).await;
        log_phase();
    });
}

#[test]
fn a_timer_closure_runs_in_the_timers_phase() {
    assert_logs("Timers", async { drop(set_timeout(ms(1), log_phase)) });
}
