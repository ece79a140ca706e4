//! Dropping a loop.

use std::cell::Cell;
use std::rc::Rc;

use futures::FutureExt;
use phaseloop::time::sleep;
use phaseloop::{
    block_on, keep_alive, run, set_interval, set_timeout, spawn, spawn_blocking, spawn_eager,
    spawn_immediate, yield_now,
};

use crate::log::{log, logged, logs, ms, paused};
use crate::order::SOURCES;
use crate::support::{HOUR, Probe, holding, on_drop, socket_pair};
use crate::tasks::SPAWNERS;

fn logs_when_dropped(label: impl ToString) -> impl Future<Output = ()> {
    holding(on_drop(move || log(label)))
}

#[test]
fn tasks_are_dropped_in_the_order_of_spawning() {
    block_on(async {
        // Their places are free for later tasks to take.
        let fillers: Vec<_> = (0..4).map(|_| spawn(holding(()))).collect();
        spawn(logs_when_dropped(1));
        fillers.iter().for_each(|task| task.abort());
        drop(fillers);
        yield_now().await;
        for (spawner, label) in SPAWNERS.into_iter().rev().zip(2..) {
            spawner(logs_when_dropped(label).boxed_local());
        }
        spawn(futures::future::join(holding([0_u8; 4000]), logs_when_dropped(6)));
        spawn(logs_when_dropped(7));
    });
    assert_eq!(logged(), "1 2 3 4 5 6 7");
}

#[test]
fn a_waiting_task_is_dropped_once_and_not_polled() {
    for (phase, source) in SOURCES {
        let probe = Probe::default();
        block_on(async { drop(spawn(probe.wrap(source()))) });
        assert_eq!(probe.polls_and_drops(), (1, 1), "{phase}");
    }
}

#[test]
fn a_wake_from_a_destructor_polls_nothing() {
    let (before, after) = (Probe::default(), Probe::default());
    let probes = [before.clone(), after.clone()];
    run(async {
        spawn(before.pending());
        spawn(holding(on_drop(move || probes.iter().for_each(|probe| probe.waker().wake()))));
        spawn(after.pending());
    });
    assert_eq!([before.polls_and_drops(), after.polls_and_drops()], [(1, 1); 2]);
}

#[test]
fn a_spawn_from_a_destructor_is_cancelled_and_dropped_afterwards() {
    for spawner in SPAWNERS {
        let probe = Probe::default();
        let future = probe.pending().boxed_local();
        let seen = probe.clone();
        let guard = on_drop(move || {
            let result = spawner(future).now_or_never();
            log(result.is_some_and(|result| result.unwrap_err().is_cancelled()));
            log(seen.polls_and_drops().1);
        });
        run(async { drop(spawn(holding(guard))) });
        assert_eq!(logged(), "true 0");
        assert_eq!(probe.polls_and_drops(), (0, 1));
    }
}

#[test]
fn a_destructor_may_use_everything_else() {
    let probe = Probe::default();
    let closures = [probe.guard(), probe.guard()];
    let guard = on_drop(move || {
        let [once, repeated] = closures;
        set_timeout(ms(1), move || drop(once));
        set_interval(ms(1), move || _ = &repeated);
        log(spawn_blocking(|| ())
            .now_or_never()
            .is_some_and(|result| result.unwrap_err().is_cancelled()));
        drop((
            sleep(ms(1)),
            keep_alive(),
            phaseloop::hooks::idle(),
            phaseloop::time::Instant::now(),
        ));
        log("done");
    });
    run(async { drop(spawn(holding(guard))) });
    assert_eq!(logged(), "true done");
    assert_eq!(probe.polls_and_drops().1, 2);
}

#[test]
fn a_timer_closure_is_dropped_with_the_loop_even_if_it_owns_its_timer() {
    let timer = block_on(async {
        let slot = Rc::new(Cell::new(None));
        let owned = (slot.clone(), on_drop(|| drop(spawn(logs_when_dropped("spawned")))));
        let timer = set_interval(HOUR, move || _ = &owned);
        slot.set(Some(timer.clone()));
        timer
    });
    assert_eq!(logged(), "spawned");
    timer.refresh();
    timer.set_ref(false);
    timer.cancel();
}

#[test]
fn handles_outlive_their_loop() {
    let event_loop = paused();
    let (finished, unfinished) =
        event_loop.enter(|| (spawn(async { 7 }), spawn_immediate(logs("never"))));
    let rest =
        event_loop.enter(|| (sleep(HOUR), keep_alive(), socket_pair(), phaseloop::hooks::idle()));
    drop(event_loop);
    assert!(unfinished.is_finished());
    unfinished.abort();
    assert!(block_on(unfinished).unwrap_err().is_cancelled());
    assert_eq!(block_on(finished).unwrap(), 7);
    drop(rest);
    assert_eq!(logged(), "");
}

#[test]
fn a_loop_may_be_dropped_inside_another() {
    let inner = paused();
    inner.enter(|| spawn_eager(holding(on_drop(|| drop(spawn(logs("inner")))))));
    run(async {
        drop(inner);
        spawn(logs("outer"));
    });
    assert_eq!(logged(), "outer");
}

#[test]
fn a_loop_may_be_dropped_with_its_threads_locals() {
    thread_local! {
        static LOOP: phaseloop::EventLoop = paused();
    }
    let (sender, dropped) = std::sync::mpsc::channel();
    let guard = on_drop(move || {
        spawn(async {});
        sender.send(()).unwrap();
    });
    let main = async { drop(spawn(holding((sleep(HOUR), guard)))) };
    std::thread::spawn(|| LOOP.with(|event_loop| event_loop.block_on(main))).join().unwrap();
    assert!(dropped.try_recv().is_ok());
}
