//! The checkpoint hook.

use std::cell::RefCell;
use std::collections::VecDeque;

use phaseloop::{EventLoop, next_tick, set_timeout, spawn, spawn_immediate};

use crate::{ms, paused};

thread_local! {
    static JOBS: RefCell<VecDeque<Box<dyn FnOnce()>>> = RefCell::default();
    static LOG: RefCell<Vec<&'static str>> = RefCell::default();
}

fn log(label: &'static str) {
    LOG.with_borrow_mut(|log| log.push(label));
}

fn queue_job(job: impl FnOnce() + 'static) {
    JOBS.with_borrow_mut(|jobs| jobs.push_back(Box::new(job)));
}

fn with_engine() -> EventLoop {
    let event_loop = paused();
    let run_one = || JOBS.with_borrow_mut(VecDeque::pop_front).map(|job| job()).is_some();
    event_loop.set_checkpoint_hook(run_one);
    event_loop
}

#[test]
fn an_engines_jobs_are_microtasks() {
    with_engine().run(async {
        queue_job(|| {
            log("job");
            next_tick(async { log("job's tick") });
            spawn(async { log("job's microtask") });
            queue_job(|| log("job's job"));
            queue_job(|| log("another"));
        });
        spawn(async { log("microtask") });
        next_tick(async { log("tick") });
    });
    let expected =
        ["tick", "microtask", "job", "job's microtask", "job's job", "another", "job's tick"];
    assert_eq!(LOG.take(), expected);
}

#[test]
fn they_follow_every_callback_and_may_give_the_loop_more_to_do() {
    let event_loop = with_engine();
    event_loop.enter(|| queue_job(|| log("after enter")));
    assert_eq!(LOG.take(), ["after enter"]);
    event_loop.run(async {
        set_timeout(ms(1), || queue_job(|| log("after timer")));
        set_timeout(ms(1), || {
            log("last timer");
            queue_job(|| drop(spawn_immediate(async { log("immediate") })));
        });
    });
    assert_eq!(LOG.take(), ["after timer", "last timer", "immediate"]);
}

#[test]
fn a_panic_in_the_hook_stops_neither_the_loop_nor_the_hook() {
    with_engine().run(async {
        queue_job(|| panic!("in a job"));
        set_timeout(ms(1), || queue_job(|| log("next job")));
    });
    assert_eq!(LOG.take(), ["next job"]);
}

#[test]
#[should_panic = "has a checkpoint hook already"]
fn a_second_hook_is_refused() {
    with_engine().set_checkpoint_hook(|| false);
}
