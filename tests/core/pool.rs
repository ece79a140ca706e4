//! `spawn_blocking`.

use std::collections::HashSet;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use futures::future::join_all;
use phaseloop::{Builder, EventLoop, block_on, run, spawn_blocking};

use crate::log::ms;
use crate::support::in_own_process;

fn with_threads(threads: usize) -> EventLoop {
    Builder::new().pool_threads(threads).build().unwrap()
}

#[test]
fn jobs_run_side_by_side_on_at_most_pool_threads() {
    let barrier = Arc::new(Barrier::new(3));
    let job = |barrier: Arc<Barrier>| {
        spawn_blocking(move || {
            barrier.wait();
            thread::current().id()
        })
    };
    let results =
        with_threads(3).run(async { join_all((0..12).map(|_| job(barrier.clone()))).await });
    let threads: HashSet<_> = results.into_iter().map(Result::unwrap).collect();
    assert_eq!(threads.len(), 3);
    assert!(!threads.contains(&thread::current().id()));
}

#[test]
fn a_jobs_panic_reaches_its_handle_and_spares_the_pool() {
    with_threads(1).run(async {
        let error = spawn_blocking(|| panic!("in a job")).await.unwrap_err();
        assert_eq!(error.into_panic().downcast_ref(), Some(&"in a job"));
        assert_eq!(spawn_blocking(|| 7).await.unwrap(), 7);
    });
}

#[test]
fn abort_stops_a_job_only_before_it_starts() {
    with_threads(1).run(async {
        let ((start, started), (release, gate)) = (mpsc::channel(), mpsc::channel::<()>());
        let start_queued = start.clone();
        let running = spawn_blocking(move || start.send(()).map(|()| gate.recv().is_err()));
        let queued = spawn_blocking(move || start_queued.send(()));
        started.recv().unwrap();
        running.abort();
        queued.abort();
        drop(release);
        assert!(queued.await.unwrap_err().is_cancelled());
        assert_eq!(running.await.unwrap(), Ok(true));
        assert!(started.recv().is_err());
    });
}

#[test]
fn a_job_may_run_a_loop_of_its_own() {
    let job = || block_on(async { spawn_blocking(|| 7).await.unwrap() });
    assert_eq!(run(async { spawn_blocking(job).await.unwrap() }), 7);
}

/// Starts a job that takes `millis`, and drops the loop. Has the job ended?
fn drop_loop_during_job(millis: u64) -> bool {
    let (sender, progress) = mpsc::channel();
    block_on(async {
        spawn_blocking(move || {
            sender.send(()).unwrap();
            thread::sleep(ms(millis));
            sender.send(()).unwrap();
        });
        progress.recv().unwrap();
    });
    progress.try_recv().is_ok()
}

#[test]
fn dropping_the_loop_waits_for_a_started_job() {
    assert!(drop_loop_during_job(30));
}

#[test]
fn dropping_the_loop_names_a_slow_job() {
    let body = || assert!(drop_loop_during_job(2500));
    if let Some(stderr) = in_own_process("pool::dropping_the_loop_names_a_slow_job", body) {
        assert_eq!(stderr.matches(file!()).count(), 1, "{stderr}");
    }
}

#[test]
fn dropping_the_loop_frees_a_job_that_waits_for_a_task() {
    let ((start, started), (release, gate)) = (mpsc::channel(), mpsc::channel::<()>());
    block_on(async {
        phaseloop::spawn(crate::support::holding(release));
        spawn_blocking(move || start.send(()).map(|()| gate.recv()));
        started.recv().unwrap();
    });
    assert!(started.try_recv().is_err_and(|error| error == mpsc::TryRecvError::Disconnected));
}
