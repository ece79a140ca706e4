//! `spawn_blocking`.

use std::sync::Arc;

use loom::sync::Notify;
use phaseloop::{Builder, Phase, block_on, current_phase, run, spawn_blocking};

use crate::support::{Flag, Plain, model, model_within, value, wait_for};

#[test]
fn a_result_lands_in_poll() {
    model(|| {
        block_on(async {
            let input = Plain::new(6);
            let output = spawn_blocking(move || value(input.add(1))).await.unwrap();
            assert_eq!((output.0.get(), current_phase()), (7, Some(Phase::Poll)));
        });
    });
}

#[test]
fn a_job_finds_a_thread_that_is_going_idle() {
    model(|| {
        Builder::new().pool_threads(1).build().unwrap().block_on(async {
            for number in [1, 2] {
                assert_eq!(spawn_blocking(move || number).await.unwrap(), number);
            }
        });
    });
}

#[test]
fn a_job_does_not_wait_behind_one_that_waits_for_it() {
    model_within(Some(2), || {
        run(async {
            let (notify, done) = (Arc::new(Notify::new()), Flag::default());
            let theirs = (notify.clone(), done.clone());
            spawn_blocking(move || {
                while !done.is_set() {
                    notify.wait();
                }
            });
            spawn_blocking(move || {
                theirs.1.set();
                theirs.0.notify();
            });
        });
    });
}

#[test]
fn a_job_that_nobody_awaits_holds_the_loop() {
    model(|| {
        let ran = Flag::default();
        let theirs = ran.clone();
        run(async {
            spawn_blocking(move || {
                theirs.set();
                value(7)
            });
        });
        assert!(ran.is_set());
    });
}

#[test]
fn shutdown_waits_for_a_job_or_cancels_it() {
    model(|| {
        let (runs, mut job) = (Arc::new(Plain::new(0)), None);
        let counted = runs.clone();
        block_on(async { job = Some(spawn_blocking(move || value(counted.add(1)))) });
        let job = job.unwrap();
        assert!(job.is_finished());
        match wait_for(job) {
            Ok(output) => assert_eq!((output.0.get(), runs.get()), (1, 1)),
            Err(error) => assert!(error.is_cancelled() && runs.get() == 0),
        }
    });
}

#[test]
fn an_abort_cancels_a_job_only_before_it_starts() {
    static OUTCOMES: std::sync::Mutex<[bool; 2]> = std::sync::Mutex::new([false; 2]);

    model(|| {
        let runs = Arc::new(Plain::new(0));
        let counted = runs.clone();
        let result = block_on(async {
            let job = spawn_blocking(move || counted.add(1));
            job.abort();
            job.await
        });
        assert_eq!(result.unwrap_or(0), runs.get());
        OUTCOMES.lock().unwrap()[runs.get() as usize] = true;
    });
    assert_eq!(*OUTCOMES.lock().unwrap(), [true; 2]);
}
