//! A million of anything needs no deep stack.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use phaseloop::time::sleep;
use phaseloop::{JoinHandle, next_tick, set_timeout, spawn, spawn_immediate, yield_now};

use crate::log::paused;
use crate::support::{holding, on_drop};

const MILLION: u32 = 1_000_000;

type Counter = Rc<Cell<u32>>;

/// Runs `main` on a small stack, drops the loop, and returns the count.
fn count<F: Future>(main: impl FnOnce(Counter) -> F + Send + 'static) -> u32 {
    let body = || {
        let counter = Counter::default();
        paused().run(main(counter.clone()));
        counter.get()
    };
    thread::Builder::new().stack_size(256 << 10).spawn(body).unwrap().join().unwrap()
}

/// Adds one, if it is the `nth` to be called.
fn in_turn(counter: &Counter, nth: u32) -> impl FnOnce() + use<> {
    let counter = counter.clone();
    move || counter.set(counter.get() + u32::from(counter.get() == nth))
}

/// Each task awaits the one before.
fn chain(first: JoinHandle<()>, counter: &Counter) {
    (0..MILLION).fold(first, |previous, nth| {
        let guard = on_drop(in_turn(counter, nth));
        spawn(async move {
            let _guard = guard;
            drop(previous.await);
        })
    });
}

#[test]
fn queued_tasks() {
    let ran = count(async |counter| {
        for nth in 0..MILLION {
            let step = in_turn(&counter, nth);
            let task = async { step() };
            match 3 * nth / MILLION {
                0 => next_tick(task),
                1 => spawn(task),
                _ => spawn_immediate(task),
            };
        }
    });
    assert_eq!(ran, MILLION);
}

#[test]
fn timers() {
    let fired = count(async |counter| {
        for nth in 0..MILLION / 2 {
            set_timeout(Duration::from_millis(1), in_turn(&counter, nth));
        }
        for nth in (MILLION / 2..MILLION).rev() {
            let (timer, step) = (sleep(Duration::from_micros(nth.into())), in_turn(&counter, nth));
            spawn(async {
                timer.await;
                step();
            });
        }
    });
    assert_eq!(fired, MILLION);
}

#[test]
fn a_chain_of_tasks_that_finishes() {
    assert_eq!(count(async |counter| chain(spawn(yield_now()), &counter)), MILLION);
}

#[test]
fn a_chain_of_tasks_that_is_dropped_with_the_loop() {
    assert_eq!(count(async |counter| chain(spawn(holding(())), &counter)), MILLION);
}

#[test]
fn a_chain_of_aborts() {
    let dropped = count(async |counter| {
        let last = (0..MILLION).rev().fold(spawn(holding(())), |next, nth| {
            let step = in_turn(&counter, nth);
            spawn(holding(on_drop(move || {
                step();
                next.abort();
            })))
        });
        last.abort();
        yield_now().await;
        assert_eq!(counter.get(), MILLION);
    });
    assert_eq!(dropped, MILLION);
}

#[test]
fn a_chain_of_destructors_that_spawn_at_shutdown() {
    fn link(counter: Counter) {
        if counter.get() < MILLION {
            spawn(holding(on_drop(move || {
                counter.set(counter.get() + 1);
                link(counter);
            })));
        }
    }
    assert_eq!(count(async |counter| link(counter)), MILLION);
}
