//! `Handle::spawn`.

use std::future::pending;

use loom::thread;
use phaseloop::{Phase, Wait, current_phase, keep_alive};

use crate::support::{Plain, model, new_loop, value, wait_for};

#[test]
fn spawn_against_going_to_sleep() {
    model(|| {
        let event_loop = new_loop();
        let (handle, held) = (event_loop.handle(), event_loop.enter(keep_alive));
        let spawning = thread::spawn(move || {
            let input = Plain::new(6);
            let task = handle.spawn(async move { (value(input.add(1)), current_phase()) });
            drop(held);
            task
        });
        event_loop.run(async {});
        let (output, phase) = wait_for(spawning.join().unwrap()).unwrap();
        assert_eq!((output.0.get(), phase), (7, Some(Phase::Poll)));
    });
}

#[test]
fn spawn_against_shutdown() {
    model(|| {
        let event_loop = new_loop();
        let handle = event_loop.handle();
        thread::spawn(move || {
            let input = Plain::new(7);
            match wait_for(handle.spawn(async move { value(input.get()) })) {
                Ok(output) => assert_eq!(output.0.get(), 7),
                Err(error) => assert!(error.is_cancelled()),
            }
        });
        event_loop.turn(Wait::No);
    });
}

#[test]
fn a_task_that_was_sent_holds_the_loop_until_it_starts() {
    model(|| {
        let event_loop = new_loop();
        let handle = event_loop.handle();
        let task = thread::spawn(move || handle.spawn(async {})).join().unwrap();
        event_loop.run(async {});
        assert!(task.is_finished() && !event_loop.is_alive());
    });
}

#[test]
fn abort_against_the_first_poll() {
    model(|| {
        let event_loop = new_loop();
        let task = event_loop.handle().spawn(pending::<()>());
        let stop = task.abort_handle();
        let aborting = thread::spawn(move || stop.abort());
        event_loop.turn(Wait::No);
        aborting.join().unwrap();
        event_loop.turn(Wait::No);
        assert!(task.is_finished());
    });
}
