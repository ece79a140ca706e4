//! Exploring tests that use jobs and threads.

use std::collections::BTreeSet;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use futures::future::join_all;
use phaseloop::testing::{Runner, Search};
use phaseloop::time::{self, Duration, Instant, sleep, timeout};
use phaseloop::{spawn, spawn_blocking};
use tokio::sync::{mpsc, oneshot};

use crate::{Log, ms};

/// All that can be seen of each run of an exploration whose jobs really take `real` time.
fn runs_with_jobs(real: [u64; 2]) -> Vec<Vec<(u64, Duration)>> {
    let runs = Log::new();
    Runner::new().explore(40).run(|| async {
        let (start, log) = (Instant::now(), Log::new());
        let effects = Arc::new(Mutex::new(Vec::new()));
        let job = |number: u64| {
            let (log, effects) = (log.share(), effects.clone());
            let job = spawn_blocking(move || {
                thread::sleep(ms(real[number as usize]));
                effects.lock().unwrap().push(number);
            });
            spawn(async move { job.await.map(|()| log.push((number, start.elapsed()))) })
        };
        let jobs = join_all([job(0), job(1)]);
        sleep(ms(1)).await;
        log.push((2, start.elapsed()));
        jobs.await;
        effects.lock().unwrap().iter().for_each(|job| log.push((10 + job, Duration::ZERO)));
        runs.push(log.take());
    });
    runs.take()
}

#[test]
fn the_real_duration_of_jobs_changes_no_run() {
    let runs = runs_with_jobs([0, 4]);
    assert_eq!(runs, runs_with_jobs([4, 0]));
    let landings = runs.iter().map(|run| Vec::from_iter(run[..3].iter().map(|entry| entry.0)));
    assert!(BTreeSet::from_iter(landings).len() >= 4);
}

#[phaseloop::test(explore = 30)]
async fn a_generous_timeout_does_not_beat_a_job() {
    let near = spawn(sleep(ms(1)));
    timeout(ms(30_000), spawn_blocking(|| thread::sleep(ms(2)))).await.unwrap().unwrap();
    near.await.unwrap();
}

#[phaseloop::test(explore = 20)]
async fn a_job_may_talk_to_the_loop() {
    let ((ask, mut asked), (answer, answered)) = (mpsc::channel(1), oneshot::channel());
    let job = spawn_blocking(move || {
        ask.blocking_send(1).unwrap();
        answered.blocking_recv().unwrap()
    });
    let question = asked.recv().await.unwrap();
    sleep(ms(1)).await;
    answer.send(question + 1).unwrap();
    assert_eq!(job.await.unwrap(), 2);
}

#[phaseloop::test(explore = 20)]
async fn jobs_and_the_loop_may_block_on_each_other() {
    let barrier = Arc::new(Barrier::new(3));
    let jobs = [barrier.clone(), barrier.clone()].map(|it| spawn_blocking(move || _ = it.wait()));
    barrier.wait();
    assert!(join_all(jobs).await.iter().all(Result::is_ok));
}

#[phaseloop::test(explore = 10)]
async fn a_brief_wait_for_a_plain_thread_is_no_deadlock() {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || (thread::sleep(ms(30)), sender.send(())));
    receiver.await.unwrap();
}

#[phaseloop::test(explore = 5)]
async fn a_timeout_ends_the_wait_for_work_that_hangs() {
    let _hold = time::hold();
    assert!(timeout(ms(5), std::future::pending::<()>()).await.is_err());
}

async fn wait_for_a_thread(millis: u64, guard: impl Send + 'static) {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || {
        thread::sleep(ms(millis));
        (sender.send(()), guard)
    });
    receiver.await.unwrap();
}

#[phaseloop::test(explore = 1, stall_ms = 60_000)]
async fn a_thread_has_the_whole_stall_limit() {
    wait_for_a_thread(1_200, ()).await;
}

#[phaseloop::test(explore = 1, stall_ms = 20)]
async fn a_thread_that_keeps_the_loop_alive_has_longer() {
    wait_for_a_thread(200, phaseloop::keep_alive()).await;
}

#[test]
fn a_thread_that_is_slow_only_in_a_later_run_has_the_whole_stall_limit() {
    for has_heartbeat in [false, true] {
        let runs = std::cell::Cell::new(0);
        Runner::new().explore(4).search(Search::Random).stall_ms(60_000).run(|| async {
            let _unlisted = phaseloop::testing::random();
            let _heartbeat = has_heartbeat.then(|| phaseloop::set_interval(ms(1_000), || ()));
            if runs.replace(runs.get() + 1) == 2 {
                wait_for_a_thread(1_500, ()).await;
            }
        });
        assert_eq!(runs.get(), 4);
    }
}

#[test]
fn a_promise_that_is_never_kept_times_out() {
    let outcome = Runner::new().explore(5).timeout_ms(100).check(|| async {
        let _guard = phaseloop::keep_alive();
        std::future::pending::<()>().await
    });
    crate::assert_fails(&outcome, &["timed out", "`keep_alive` guard"]);
}

#[test]
fn wakes_from_threads_land_in_either_order() {
    let seen = Log::new();
    let outcome = Runner::new().explore(30).check(|| async {
        let log = Log::new();
        let listen = |number| {
            let (log, (sender, receiver)) = (log.share(), oneshot::channel::<()>());
            (sender, spawn(async move { log.push((number, receiver.await).0) }))
        };
        let (senders, tasks): (Vec<_>, Vec<_>) = [0, 1].map(listen).into_iter().unzip();
        phaseloop::yield_now().await;
        for sender in senders {
            thread::spawn(move || drop(sender)).join().unwrap();
        }
        join_all(tasks).await;
        seen.push(log.take());
    });
    assert!(outcome.passed() && !outcome.is_exhaustive(), "{outcome}");
    assert_eq!(BTreeSet::from_iter(seen.take()), [vec![0, 1], vec![1, 0]].into());
}

#[cfg(unix)]
#[phaseloop::test(explore = 200)]
async fn a_timeout_never_beats_data_that_has_arrived() {
    use std::io::Write;

    let (mut writer, reader) = std::os::unix::net::UnixStream::pair().unwrap();
    let reader = phaseloop::io::Async::new(reader).unwrap();
    let _near = [2, 4, 6].map(|delay| spawn(sleep(ms(delay))));
    writer.write_all(b"x").unwrap();
    timeout(ms(5), reader.readable()).await.unwrap().unwrap();
}

#[cfg(feature = "net")]
mod sockets {
    use phaseloop::net::{TcpListener, TcpStream};
    use phaseloop::prelude::*;
    use phaseloop::testing::{Order, Runner};

    use super::*;
    use crate::assert_fails;

    /// Asks a server of this loop, which answers after `delay` or never.
    async fn ask(delay: Option<u64>) -> u8 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut byte = [0];
            stream.read_exact(&mut byte).await.unwrap();
            match delay {
                Some(delay) => sleep(ms(delay)).await,
                None => std::future::pending().await,
            }
            stream.write_all(&[byte[0] + 1]).await.unwrap();
        });
        let (mut stream, mut byte) = (TcpStream::connect(address).await.unwrap(), [1]);
        stream.write_all(&byte).await.unwrap();
        stream.read_exact(&mut byte).await.unwrap();
        byte[0]
    }

    #[test]
    fn a_reply_over_tcp_races_only_a_close_timeout() {
        for order in [Order::Node, Order::Any] {
            let check = |delay| {
                let body =
                    || async { assert_eq!(timeout(ms(1_000), ask(Some(delay))).await, Ok(2)) };
                Runner::new().explore(60).order(order).check(body)
            };
            assert!(check(500).passed(), "{}", check(500));
            assert_fails(&check(990), &["Elapsed", "1 departure"]);
        }
    }

    #[test]
    fn a_silent_connection_within_the_loop_is_a_deadlock() {
        let outcome = Runner::new().explore(10).stall_ms(50).check(|| ask(None));
        assert_fails(&outcome, &["deadlock", "a readable descriptor", "default order"]);
    }
}

#[cfg(all(unix, feature = "process"))]
#[test]
fn a_child_beats_a_long_timeout_and_is_no_stall() {
    let body = || async {
        let status = phaseloop::process::Command::new("sleep").arg("0.05").status();
        assert!(timeout(ms(30_000), status).await.unwrap().unwrap().success());
    };
    Runner::new().start_paused(true).stall_ms(20).run(body);
    Runner::new().explore(3).stall_ms(20).run(body);
}

#[cfg(feature = "fs")]
#[test]
fn unordered_file_writes_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    let outcome = Runner::new().explore(100).check(|| async {
        let write = |text| phaseloop::fs::write(&path, text);
        futures::future::try_join(write("old"), write("new")).await.unwrap();
        assert_eq!(phaseloop::fs::read_to_string(&path).await.unwrap(), "new");
    });
    crate::assert_fails(&outcome, &["the pool job at", file!()]);
}
