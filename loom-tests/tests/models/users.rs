//! What users' own models rely on, within loom's default limits.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hint::black_box;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;

use loom::thread;
use phaseloop::time::{self, Instant, sleep, timeout};
use phaseloop::{
    block_on, close, io, next_tick, run, set_interval, set_timeout, spawn, spawn_blocking,
    spawn_eager, spawn_immediate, yield_now,
};

use crate::support::{Flag, OnDrop, model, model_within, new_loop, own_waker};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn the_tiers_and_phases_keep_their_order() {
    model(|| {
        let log = Rc::new(RefCell::new(Vec::new()));
        let note = |label: &'static str| {
            let log = log.clone();
            async move { log.borrow_mut().push(label) }
        };
        run(async {
            let (timer, closed) = (note("timer"), note("close"));
            set_timeout(SECOND, || drop(spawn(timer)));
            spawn(async { (close(()).await, closed.await) });
            spawn_immediate(note("immediate"));
            spawn(note("microtask"));
            next_tick(note("tick"));
            spawn_eager(note("eager"));
        });
        assert_eq!(*log.borrow(), ["eager", "tick", "microtask", "immediate", "close", "timer"]);
    });
}

#[test]
fn time_is_virtual() {
    model(|| {
        block_on(async {
            let (start, mut ticks) = (Instant::now(), time::interval(SECOND));
            for _ in 0..4 {
                ticks.tick().await;
            }
            time::advance(2 * SECOND).await;
            assert!(timeout(SECOND, sleep(2 * SECOND)).await.is_err());
            assert_eq!(start.elapsed(), 6 * SECOND);
        });
    });
}

#[test]
fn a_timeout_races_a_thread_and_either_may_win() {
    static OUTCOMES: Mutex<BTreeSet<bool>> = Mutex::new(BTreeSet::new());

    model(|| {
        block_on(async {
            let flag = Flag::default();
            flag.raise_elsewhere(own_waker().await);
            let is_in_time = timeout(SECOND, flag.wait()).await.is_ok();
            OUTCOMES.lock().unwrap().insert(is_in_time);
        });
    });
    assert_eq!(OUTCOMES.lock().unwrap().len(), 2);
}

#[test]
fn a_timeout_does_not_beat_a_job() {
    model(|| {
        assert_eq!(
            block_on(async { timeout(SECOND, spawn_blocking(|| 7)).await }).unwrap().unwrap(),
            7
        )
    });
}

#[test]
fn a_timer_fires_while_a_job_waits_for_it() {
    model(|| {
        block_on(async {
            let (sender, receiver) = loom::sync::mpsc::channel();
            let job = spawn_blocking(move || receiver.recv().unwrap());
            sleep(SECOND).await;
            sender.send(7).unwrap();
            assert_eq!(job.await.unwrap(), 7);
        });
    });
}

#[test]
fn an_endless_interval_does_not_starve_a_thread() {
    model(|| {
        block_on(async {
            set_interval(SECOND, || ());
            let flag = Flag::default();
            flag.raise_elsewhere(own_waker().await);
            flag.wait().await;
        });
    });
}

#[test]
fn fifty_tasks_fit() {
    model(|| {
        block_on(async {
            let tasks = Vec::from_iter((0..50).map(|number| spawn(async move { number })));
            for (number, task) in tasks.into_iter().enumerate() {
                assert_eq!(task.await.unwrap(), number);
            }
        });
    });
}

#[test]
fn a_hundred_and_fifty_turns_fit() {
    model(|| {
        block_on(async {
            for _ in 0..75 {
                yield_now().await;
                sleep(SECOND).await;
            }
        });
    });
}

#[test]
fn all_four_threads_are_the_users() {
    model_within(Some(1), || {
        for _ in 0..4 {
            block_on(async {
                let flag = Flag::default();
                flag.raise_elsewhere(own_waker().await);
                flag.wait().await;
            });
        }
    });
}

async fn large() -> u8 {
    let buffer = [7; 6 * 1024];
    sleep(SECOND).await;
    *black_box(&buffer).last().unwrap()
}

#[test]
fn a_large_main_future_fits_the_stack() {
    loom::model(|| assert_eq!(block_on(large()), 7));
}

#[test]
fn a_large_task_fits_the_stack() {
    loom::model(|| assert_eq!(block_on(async { spawn(large()).await }).unwrap(), 7));
}

#[test]
fn a_waker_may_travel_by_a_way_that_loom_cannot_see() {
    model(|| {
        let (sender, receiver) = std::sync::mpsc::channel();
        let event_loop = thread::spawn(move || {
            let mut sender = Some(sender);
            block_on(std::future::poll_fn(|cx| {
                let Some(sender) = sender.take() else { return Poll::Ready(()) };
                sender.send(cx.waker().clone()).unwrap();
                Poll::Pending
            }));
        });
        loop {
            match receiver.try_recv() {
                Ok(waker) => break waker.wake(),
                Err(_) => thread::yield_now(),
            }
        }
        event_loop.join().unwrap();
    });
}

#[test]
fn a_loop_may_start_after_the_first_thread_has_ended() {
    model(|| drop(thread::spawn(|| block_on(sleep(SECOND)))));
}

#[test]
fn a_loop_goes_on_after_a_panic_that_a_task_catches() {
    model(|| {
        block_on(async {
            let task = spawn(std::future::pending::<()>());
            let guard = OnDrop(|| task.abort());
            drop(catch_unwind(AssertUnwindSafe(move || {
                let _guard = guard;
                std::panic::resume_unwind(Box::new(()));
            })));
            assert!(task.await.unwrap_err().is_cancelled());
        });
    });
}

#[cfg(unix)]
#[test]
fn real_io_is_refused() {
    fn assert_refused<T>(result: std::io::Result<T>) {
        let error = result.err().expect("an error");
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("loom"), "{error}");
    }

    model(|| {
        assert_refused(new_loop().fd());
        block_on(async {
            let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
            assert_refused(io::Async::new(socket));
            assert_refused(phaseloop::net::TcpListener::bind("127.0.0.1:0").await);
            assert_refused(phaseloop::net::UdpSocket::bind("127.0.0.1:0").await);
            assert_refused(phaseloop::net::UnixStream::pair());
            assert_refused(phaseloop::fs::read("Cargo.toml").await);
            assert_refused(phaseloop::fs::watch("."));
            assert_refused(phaseloop::process::Command::new("true").spawn());
            assert_refused(phaseloop::signal::ctrl_c().await);
        });
    });
}
