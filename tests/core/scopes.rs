//! Scopes: what tasks inherit, and how they are suspended and cancelled together.

use std::future::pending;
use std::rc::Rc;

use phaseloop::facade_support::{Scope, add_context, context};
use phaseloop::time::sleep;
use phaseloop::{
    TaskBuilder, next_tick, set_timeout, spawn, spawn_eager, spawn_immediate, yield_now,
};

use crate::log::{assert_logs, log, logged, logs, ms, paused};
use crate::support::{assert_misuse, holding, on_drop};

fn log_context() {
    log(context::<&str>().map_or("none", |name| *name));
}

#[test]
fn every_kind_of_spawn_inherits_the_scope() {
    assert_logs("a none a a a a", async {
        let task = || async { log_context() };
        Scope::new("a").enter(|| {
            spawn(async move {
                spawn_eager(task());
                Scope::leave(|| spawn_eager(task()));
                next_tick(task());
                spawn_immediate(task());
                TaskBuilder::new("named").spawn(task());
                set_timeout(ms(1), log_context);
            })
        });
    });
}

#[test]
fn a_scope_does_not_leak_into_other_tasks() {
    assert_logs("a none none", async {
        let scope = Scope::new("a");
        scope.enter(|| spawn(async { log_context() })).await.unwrap();
        log_context();
        // This task gets the block that the first has left.
        spawn(async { log_context() }).await.unwrap();
        assert_eq!(scope.tasks(), 0);
    });
}

#[test]
fn the_nearest_context_of_a_type_wins() {
    let event_loop = paused();
    add_context(&event_loop, "loop");
    add_context(&event_loop, 1.5);
    event_loop.run(async {
        log_context();
        let outer = Scope::new("outer");
        outer.child(7_u8).enter(|| {
            log_context();
            assert_eq!((*context::<u8>().unwrap(), *context::<f64>().unwrap()), (7, 1.5));
        });
        outer.child("inner").enter(log_context);
    });
    assert_eq!(logged(), "loop outer inner");
}

#[test]
fn suspended_tasks_resume_in_the_order_in_which_their_turns_came() {
    assert_logs("outside resumed new 1 2", async {
        let scope = Scope::new(());
        scope.child(()).enter(|| {
            set_timeout(ms(2), || log(2));
            set_timeout(ms(1), || log(1));
        });
        let (first, second) = (scope.suspend(), scope.suspend());
        scope.enter(|| spawn_eager(logs("new")));
        sleep(ms(5)).await;
        drop(first);
        spawn(logs("outside")).await.unwrap();
        drop(second);
        log("resumed");
    });
}

#[test]
fn a_task_waits_for_every_suspension_around_it() {
    assert_logs("inner outer task", async {
        let outer = Scope::new(());
        let inner = outer.child(());
        let suspensions = [("inner", inner.suspend()), ("outer", outer.suspend())];
        inner.enter(|| spawn(logs("task")));
        for (name, suspension) in suspensions {
            yield_now().await;
            log(name);
            drop(suspension);
        }
    });
}

#[test]
fn cancelling_drops_tasks_in_order_and_inside_their_dead_scope() {
    assert_logs("cancelled 1 2 3 other", async {
        let stuck = |label| {
            spawn(holding(on_drop(move || {
                assert!(Scope::current().unwrap().is_cancelled());
                log(label);
            })))
        };
        let scope = Scope::new(());
        scope.enter(|| stuck(1));
        scope.child(()).enter(|| stuck(2));
        scope.enter(|| (stuck(3), set_timeout(ms(1), || log("timer"))));
        Scope::new(()).enter(|| set_timeout(ms(1), || log("other")));
        yield_now().await;
        let _suspended = scope.suspend();
        scope.cancel();
        log("cancelled");
    });
}

#[test]
fn a_cancelled_scope_runs_nothing_more() {
    assert_logs("rest of the poll", async {
        let scope = Scope::new(());
        let task = scope.enter(|| {
            spawn(async {
                Scope::current().unwrap().cancel();
                log("rest of the poll");
                spawn_eager(logs("eager"));
                set_timeout(ms(1), || log("timer"));
                yield_now().await;
                log("next poll");
            })
        });
        assert!(task.await.unwrap_err().is_cancelled());
        let late = scope.child(()).enter(|| spawn_immediate(logs("late")));
        assert!(late.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_context_goes_with_its_last_task_and_a_scope_outlives_its_loop() {
    let value = Rc::new(());
    let scope = paused().block_on(async {
        Scope::new(value.clone()).enter(|| spawn(pending::<()>()));
        assert_eq!(Rc::strong_count(&value), 2);
        Scope::new(())
    });
    assert_eq!(Rc::strong_count(&value), 1);
    drop(scope.suspend());
    scope.cancel();
    paused().enter(|| assert_misuse(&["other than its own"], || scope.enter(|| ())));
}
