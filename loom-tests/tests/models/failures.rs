//! A model that fails must say why. If one of these goes wrong, it may abort the process.

use std::future::pending;
use std::time::Duration;

use loom::sync::Arc;
use loom::thread;
use phaseloop::time::sleep;
use phaseloop::{
    Handle, block_on, keep_alive, run, set_timeout, spawn, spawn_blocking, spawn_eager,
    spawn_immediate, wakeup, yield_now,
};

use crate::support::{Flag, OnDrop, own_waker, wait_for};

/// Everything of phaseloop's whose destructor may touch loom.
fn belongings() -> impl Sized {
    let (task, finished) = (spawn(pending::<()>()), spawn_eager(async {}));
    let stop = task.abort_handle();
    let guards = (keep_alive(), OnDrop(move || stop.abort()));
    (task, finished, guards, sleep(Duration::MAX), wakeup(), Handle::current().spawn(async {}))
}

#[test]
#[should_panic(expected = "deadlock: the event loop is asleep")]
fn a_lost_wakeup_is_a_deadlock() {
    loom::model(|| {
        let outside = Arc::new(());
        block_on(async {
            let _held = (belongings(), outside.clone());
            spawn(async { (Arc::new(()), pending::<()>().await) });
            spawn_blocking(|| ()).await.unwrap();
            pending::<()>().await;
        });
    });
}

#[test]
#[should_panic(expected = "deadlock")]
fn two_loops_may_wait_for_each_other() {
    loom::model(|| {
        let wait = || block_on(async { (belongings(), Arc::new(()), pending::<()>().await) });
        thread::spawn(wait);
        wait();
    });
}

#[test]
#[should_panic(expected = "deadlock")]
fn looms_own_deadlock_unwinds_through_a_loop() {
    loom::model(|| {
        block_on(async {
            let _held = belongings();
            wait_for(pending::<()>());
        });
    });
}

#[test]
#[should_panic(expected = "deadlock")]
fn a_job_that_never_ends_is_a_deadlock() {
    loom::model(|| run(async { drop(spawn_blocking(|| wait_for(pending::<()>()))) }));
}

#[test]
#[should_panic(expected = "in a task")]
fn a_panic_in_a_task_that_nobody_awaits_fails_the_model() {
    loom::model(|| {
        run(async {
            spawn_immediate(async {
                let _held = (belongings(), OnDrop(|| drop(spawn(async {}))));
                panic!("in a task");
            });
        });
    });
}

#[test]
#[should_panic(expected = "in main")]
fn a_thread_that_has_yet_to_run_finishes_first() {
    loom::model(|| {
        block_on(async {
            let (held, waker) = ((belongings(), Arc::new(())), own_waker().await);
            thread::spawn(move || (waker.wake(), drop(held)));
            panic!("in main");
        });
    });
}

#[test]
#[should_panic(expected = "in a job")]
fn a_panic_in_a_job_fails_the_model() {
    loom::model(|| {
        let _outside = Arc::new(());
        run(async { drop(spawn_blocking(|| panic!("in a job"))) });
    });
}

#[test]
#[should_panic(expected = "in a job")]
fn a_panic_in_a_job_at_shutdown_fails_the_model() {
    loom::model(|| block_on(async { drop(spawn_blocking(|| panic!("in a job"))) }));
}

#[test]
#[should_panic(expected = "in a timer")]
fn a_panic_in_a_timer_fails_the_model() {
    loom::model(|| run(async { drop(set_timeout(Duration::ZERO, || panic!("in a timer"))) }));
}

#[test]
#[should_panic(expected = "in a destructor")]
fn a_panic_in_a_destructor_at_shutdown_fails_the_model() {
    loom::model(|| {
        let mut kept = None;
        block_on(async {
            let bomb = OnDrop(|| panic!("in a destructor"));
            spawn(async { (bomb, pending::<()>().await) });
            kept = Some(belongings());
        });
    });
}

#[test]
#[should_panic(expected = "on a thread")]
fn a_panic_on_another_thread_unwinds_the_sleeping_loop() {
    loom::model(|| {
        block_on(async {
            let _held = (belongings(), Arc::new(()));
            let theirs = belongings();
            thread::spawn(move || {
                let _held = theirs;
                panic!("on a thread");
            });
            pending::<()>().await;
        });
    });
}

#[test]
#[should_panic(expected = "in one order")]
fn a_failure_in_a_later_run_is_found() {
    loom::model(|| {
        block_on(async {
            let flag = Flag::default();
            flag.raise_elsewhere(own_waker().await);
            yield_now().await;
            assert!(!flag.is_set(), "in one order");
        });
    });
}

#[test]
#[should_panic(expected = "maximum number of branches")]
fn an_endless_model_hits_the_limit() {
    loom::model(|| {
        block_on(async {
            let _held = (belongings(), Arc::new(()));
            loop {
                yield_now().await;
            }
        });
    });
}

#[test]
#[should_panic(expected = "outside a Loom model")]
fn a_loop_outside_a_model_is_refused() {
    block_on(async {});
}
