//! A task's life, by exact poll and drop counts.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, poll};
use phaseloop::time::sleep;
use phaseloop::{
    JoinHandle, block_on, next_tick, run, set_timeout, spawn, spawn_eager, spawn_immediate,
    yield_now,
};

use crate::log::{assert_logs, log, logged, logs, ms, paused};
use crate::support::{CountingWaker, Probe, holding, log_after, on_drop, self_wake};

pub(crate) type Spawner = fn(LocalBoxFuture<'static, ()>) -> JoinHandle<()>;
/// The eager one is last.
pub(crate) const SPAWNERS: [Spawner; 4] = [next_tick, spawn, spawn_immediate, spawn_eager];

#[test]
fn main_may_borrow_and_returns_its_output() {
    let mut text = String::from("a");
    assert_eq!(run(async { text.as_str() }), "a");
    block_on(async { text.push('b') });
    assert_eq!(text, "ab");
}

#[test]
fn a_future_is_dropped_when_it_finishes_not_with_its_handle() {
    for spawner in SPAWNERS {
        run(async {
            let probe = Probe::default();
            let task = spawner(probe.wrap(async {}).boxed_local());
            yield_now().await;
            assert!(task.is_finished());
            assert_eq!(probe.polls_and_drops(), (1, 1));
            task.await.unwrap();
        });
    }
}

#[test]
fn dropping_a_handle_detaches_the_task() {
    for spawner in SPAWNERS {
        let probe = Probe::default();
        paused().run(async { drop(spawner(probe.wrap(sleep(ms(1))).boxed_local())) });
        assert_eq!(probe.polls_and_drops(), (2, 1));
    }
}

#[test]
fn an_output_is_dropped_once_as_soon_as_nobody_can_take_it() {
    run(async {
        let output = Probe::default();
        let task = || spawn(std::future::ready(output.guard()));
        let (detached, kept, taken) = (task(), task(), task());
        let still_referenced = (detached.abort_handle(), kept.abort_handle());
        drop(detached);
        yield_now().await;
        assert_eq!(output.polls_and_drops().1, 1);
        drop(kept);
        assert_eq!(output.polls_and_drops().1, 2);
        let value = taken.await.unwrap();
        assert_eq!(output.polls_and_drops().1, 2);
        drop((value, still_referenced));
        assert_eq!(output.polls_and_drops().1, 3);
    });
}

#[test]
fn futures_of_any_size_and_alignment_keep_their_contents() {
    #[repr(align(256))]
    struct Aligned(u8);
    async fn sized<const N: usize>() {
        let bytes = [N as u8; N];
        let task = spawn(async move {
            yield_now().await;
            bytes
        });
        assert_eq!(task.await.unwrap(), [N as u8; N]);
    }
    run(async {
        futures::join!(
            sized::<0>(),
            sized::<1>(),
            sized::<100>(),
            sized::<1000>(),
            sized::<5000>()
        );
        for _ in 0..8 {
            let value = Aligned(7);
            let task = spawn(async move {
                let value = &value;
                yield_now().await;
                (std::ptr::from_ref(value).addr(), value.0)
            });
            let (address, byte) = task.await.unwrap();
            assert_eq!((address % 256, byte), (0, 7));
        }
    });
}

#[test]
fn wakes_coalesce() {
    run(async {
        let probe = Probe::default();
        spawn_eager(probe.pending());
        for _ in 0..3 {
            probe.waker().wake();
            probe.waker().wake_by_ref();
        }
        yield_now().await;
        assert_eq!(probe.polls_and_drops(), (2, 0));
    });
}

#[test]
fn a_stale_waker_does_not_wake_the_next_task() {
    run(async {
        let (old, new) = (Probe::default(), Probe::default());
        spawn(old.wrap(async {})).await.unwrap();
        for _ in 0..10 {
            spawn_eager(new.pending());
        }
        old.waker().wake();
        yield_now().await;
        assert_eq!((old.polls_and_drops(), new.polls_and_drops()), ((1, 1), (10, 0)));
        assert!(!old.waker().will_wake(&new.waker()));
    });
}

#[test]
fn a_waker_of_a_dead_loop_does_not_wake_a_task_of_the_next() {
    let (old, new) = (Probe::default(), Probe::default());
    run(async { drop(spawn(old.pending())) });
    run(async {
        spawn_eager(new.pending());
        old.waker().wake();
        yield_now().await;
        yield_now().await;
    });
    assert_eq!(new.polls_and_drops(), (1, 1));
}

#[test]
fn a_task_that_wakes_itself_and_finishes_is_not_polled_again() {
    let probe = Probe::default();
    let inner = probe.clone();
    run(async { drop(spawn(probe.wrap(async move { inner.waker().wake() }))) });
    assert_eq!(probe.polls_and_drops(), (1, 1));
}

#[test]
fn an_aborted_task_is_never_polled_and_is_dropped_by_the_end_of_the_checkpoint() {
    for (spawner, polls) in SPAWNERS.into_iter().zip([0, 0, 0, 1]) {
        let (event_loop, probe) = (paused(), Probe::default());
        let task = event_loop.enter(|| {
            let task = spawner(probe.wrap(self_wake()).boxed_local());
            task.abort();
            task.abort();
            assert_eq!(probe.polls_and_drops(), (polls, 0), "never inside `abort`");
            task
        });
        assert_eq!(probe.polls_and_drops(), (polls, 1));
        assert!(task.is_finished() && !event_loop.is_alive());
        let error = event_loop.run(task).unwrap_err();
        assert!(error.is_cancelled() && !error.is_panic());
        assert!(error.to_string().contains("cancel"));
        assert_eq!(probe.polls_and_drops(), (polls, 1));
    }
}

#[test]
fn an_abort_beats_a_source_that_is_due_in_the_same_phase() {
    let probe = Probe::default();
    paused().run(async {
        let first = sleep(ms(1));
        let task = spawn_eager(probe.wrap(sleep(ms(1))));
        first.await;
        task.abort();
    });
    assert_eq!(probe.polls_and_drops(), (1, 1));
}

#[test]
fn an_abort_handle_works_after_the_join_handle_is_gone() {
    run(async {
        let probe = Probe::default();
        let abort = spawn_eager(probe.pending()).abort_handle();
        assert!(!abort.is_finished());
        abort.clone().abort();
        yield_now().await;
        assert!(abort.is_finished());
        assert_eq!(probe.polls_and_drops(), (1, 1));
    });
}

#[test]
fn aborting_a_finished_task_keeps_its_output() {
    run(async {
        let task = spawn_eager(async { 7 });
        task.abort();
        yield_now().await;
        assert_eq!(task.await.unwrap(), 7);
    });
}

#[test]
fn a_task_may_abort_itself() {
    for (waits, expected) in
        [(true, "aborting dropped cancelled"), (false, "aborting dropped finished")]
    {
        assert_logs(expected, async {
            let (sender, own_handle) = oneshot::channel::<phaseloop::AbortHandle>();
            let task = spawn(async move {
                let _guard = on_drop(|| log("dropped"));
                own_handle.await.unwrap().abort();
                log("aborting");
                if waits {
                    self_wake().await;
                    log("resumed");
                }
            });
            sender.send(task.abort_handle()).unwrap();
            log(if task.await.is_ok() { "finished" } else { "cancelled" });
        });
    }
}

#[test]
fn an_eager_task_may_abort_the_task_that_it_nests_in() {
    assert_logs("parent dropped", async {
        let (sender, own_handle) = oneshot::channel::<phaseloop::AbortHandle>();
        let parent = spawn(async {
            let _guard = on_drop(|| log("dropped"));
            spawn_eager(async { own_handle.await.unwrap().abort() });
            log("parent");
            yield_now().await;
            log("resumed");
        });
        sender.send(parent.abort_handle()).unwrap();
    });
}

#[test]
fn a_task_may_drop_its_own_handle() {
    let output = Probe::default();
    run(async {
        let slot = Rc::new(Cell::new(None::<Box<dyn Unpin>>));
        let (own, value) = (slot.clone(), output.guard());
        slot.set(Some(Box::new(spawn(async move {
            drop(own.take());
            value
        }))));
        yield_now().await;
        assert_eq!(output.polls_and_drops().1, 1);
    });
}

#[test]
fn an_aborted_tasks_destructor_may_use_the_loop() {
    assert_logs("spawned joined timer", async {
        let other = spawn_eager(holding(()));
        let abort = other.abort_handle();
        log_after("joined", other);
        spawn(holding(on_drop(move || {
            spawn(logs("spawned"));
            set_timeout(ms(1), || log("timer"));
            abort.abort();
        })))
        .abort();
    });
}

#[test]
fn a_join_handle_wakes_only_its_latest_waker() {
    run(async {
        let (old, new) = (Arc::<CountingWaker>::default(), Arc::<CountingWaker>::default());
        let mut task = Box::pin(spawn(async {}));
        assert!(poll!(&mut task).is_pending());
        assert!(old.poll(task.as_mut()).is_pending() && new.poll(task.as_mut()).is_pending());
        yield_now().await;
        assert_eq!((old.wakes(), new.wakes()), (0, 1));
    });
}

#[test]
fn block_on_finishes_the_checkpoint_and_leaves_the_rest_queued() {
    let event_loop = paused();
    event_loop.block_on(async {
        let first = sleep(ms(1));
        set_timeout(ms(1), || log("timer"));
        first.await;
        spawn_immediate(logs("immediate"));
        spawn(async { drop(next_tick(logs("tick"))) });
    });
    assert_eq!(logged(), "tick");
    event_loop.run(async {});
    assert_eq!(logged(), "timer immediate");
}

#[test]
fn block_on_leaves_the_rest_of_any_phase_queued() {
    for (phase, source) in crate::order::SOURCES {
        let event_loop = paused();
        event_loop.block_on(async {
            let mut waits = [source(), source(), source()];
            for wait in &mut waits {
                assert!(poll!(wait).is_pending());
            }
            let [first, second, third] = waits;
            log_after("other", first);
            log_after("other", third);
            second.await;
        });
        let before = logged();
        event_loop.run(async {});
        assert_eq!(format!("{before} {}", logged()).trim(), "other other", "{phase}");
        // Pool jobs end in any order.
        assert!(before == "other" || phase == "Poll", "{phase}: {before}");
    }
}

#[test]
fn block_on_returns_despite_a_spinning_task() {
    let probe = Probe::default();
    block_on(async {
        drop(spawn(probe.wrap(async {
            loop {
                self_wake().await
            }
        })))
    });
    assert_eq!(probe.polls_and_drops(), (1026, 1));
}

#[test]
fn an_old_mains_waker_does_not_poll_the_next_main() {
    let (event_loop, old, new) = (paused(), Probe::default(), Probe::default());
    event_loop.block_on(old.wrap(async {}));
    event_loop.block_on(new.wrap(async {
        old.waker().wake();
        sleep(ms(1)).await;
    }));
    assert_eq!((old.polls_and_drops(), new.polls_and_drops()), ((1, 1), (2, 1)));
}

#[test]
fn run_drops_main_before_it_lingers() {
    let probe = Probe::default();
    let seen = probe.clone();
    assert_logs(
        "1",
        probe.wrap(async { drop(set_timeout(ms(1), move || log(seen.polls_and_drops().1))) }),
    );
}
