//! Real threads use wakers and handles while loops start and stop.
//! `PHASELOOP_STRESS_WAKES` says for how long.

use std::future::poll_fn;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread::{self, ThreadId};
use std::time::Duration;

use futures::FutureExt;
use phaseloop::time::{Instant, Sleep, sleep};
use phaseloop::{AbortHandle, Handle, JoinHandle, KeepAlive, block_on, keep_alive, spawn};

/// So long that it passes only if a wake is lost.
const PATIENCE: Duration = Duration::from_secs(60);

fn wakes_wanted() -> u64 {
    std::env::var("PHASELOOP_STRESS_WAKES").map_or(100_000, |text| {
        text.trim().parse().expect("PHASELOOP_STRESS_WAKES must be a number")
    })
}

/// What the loops leave for the other threads.
enum Litter {
    Task(JoinHandle<Output>),
    Abort(AbortHandle),
    Loop(Handle),
    Guards(KeepAlive, Sleep),
}

#[derive(Default)]
struct Shared {
    /// Each has its own lock, so that threads are ordered by these as little as can be.
    wakers: [Mutex<Option<Waker>>; 32],
    litter: [Mutex<Option<Litter>>; 32],
    wakes: AtomicU64,
    loops: AtomicU64,
}

/// Its `Arc` shows a leak or a second drop, and its box a race.
struct Output(Box<u64>, #[expect(dead_code)] Arc<Shared>);

/// Owned by a future that is not `Send`.
struct Homebound(ThreadId, #[expect(dead_code)] Rc<Output>);

impl Drop for Homebound {
    fn drop(&mut self) {
        // The loop would contain a panic.
        if thread::current().id() != self.0 {
            std::process::abort();
        }
    }
}

fn any<T>(slots: &[Mutex<Option<T>>]) -> std::sync::MutexGuard<'_, Option<T>> {
    slots[fastrand::usize(..slots.len())].lock().unwrap()
}

fn leave(shared: &Shared, litter: Litter) {
    let old = any(&shared.litter).replace(litter);
    drop(old);
}

/// Finishes after a few wakes.
fn local_task(shared: &Arc<Shared>) -> impl Future<Output = Output> + use<> {
    let (shared, mut left) = (shared.clone(), fastrand::u8(..4));
    let home = Homebound(thread::current().id(), Rc::new(Output(Box::new(0), shared.clone())));
    poll_fn(move |cx| {
        assert_eq!(thread::current().id(), { &home }.0);
        *any(&shared.wakers) = Some(cx.waker().clone());
        left = left.wrapping_sub(1);
        if left == u8::MAX {
            Poll::Ready(Output(Box::new(7), shared.clone()))
        } else {
            Poll::Pending
        }
    })
}

fn run_one_loop(shared: &Arc<Shared>) {
    block_on(async {
        for _ in 0..fastrand::u8(1..4) {
            for _ in 0..fastrand::u8(..8) {
                let task = spawn(local_task(shared));
                leave(shared, Litter::Abort(task.abort_handle()));
                leave(shared, Litter::Task(task));
            }
            leave(shared, Litter::Loop(Handle::current()));
            leave(shared, Litter::Guards(keep_alive(), sleep(PATIENCE)));
            if fastrand::u8(..16) == 0 {
                let theirs = shared.clone();
                let job = phaseloop::spawn_blocking(|| Output(Box::new(7), theirs));
                leave(shared, Litter::Task(job));
            }
            phaseloop::yield_now().await;
        }
    });
    shared.loops.fetch_add(1, Relaxed);
}

fn meddle(shared: &Arc<Shared>) {
    let waker = any(&shared.wakers).clone();
    if let Some(waker) = waker {
        for _ in 0..3 {
            waker.wake_by_ref();
        }
        drop(waker.clone());
        waker.wake();
        shared.wakes.fetch_add(4, Relaxed);
    }
    let litter = any(&shared.litter).take();
    match litter {
        Some(Litter::Task(mut task)) => {
            match task.poll_unpin(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Ok(output)) => assert_eq!(*output.0, 7),
                Poll::Ready(Err(error)) => assert!(error.is_cancelled(), "{error}"),
                Poll::Pending if fastrand::bool() => leave(shared, Litter::Task(task)),
                Poll::Pending => {}
            }
        }
        Some(Litter::Abort(task)) => task.abort(),
        Some(Litter::Loop(handle)) => {
            let theirs = shared.clone();
            leave(shared, Litter::Task(handle.spawn(async { Output(Box::new(7), theirs) })));
        }
        Some(Litter::Guards(held, mut timer)) => {
            std::pin::Pin::new(&mut timer).reset(Instant::now());
            drop(held);
        }
        None => {}
    }
}

#[test]
fn wakers_and_handles_are_used_while_loops_start_and_stop() {
    let (shared, wanted) = (Arc::new(Shared::default()), wakes_wanted());
    let has_failed = AtomicBool::new(false);
    thread::scope(|scope| {
        // Neither side runs far ahead, so most wakes meet a loop that is live or just gone.
        let loops_are_ahead =
            || shared.loops.load(Relaxed) * 100 > shared.wakes.load(Relaxed) + 800;
        let wakes_are_ahead = || shared.wakes.load(Relaxed) > shared.loops.load(Relaxed) * 100;
        let (shared, has_failed) = (&shared, &has_failed);
        for runs_loops in [true, true, false, false, false] {
            scope.spawn(move || {
                while shared.wakes.load(Relaxed) < wanted && !has_failed.load(Relaxed) {
                    let step = || match runs_loops {
                        true if !loops_are_ahead() => run_one_loop(shared),
                        false if !wakes_are_ahead() => meddle(shared),
                        _ => thread::yield_now(),
                    };
                    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(step)).is_err() {
                        has_failed.store(true, Relaxed);
                    }
                }
            });
        }
    });
    assert!(!has_failed.into_inner());
    shared.litter.iter().for_each(|slot| drop(slot.lock().unwrap().take()));
    assert_eq!(Arc::strong_count(&shared), 1, "a future or an output was leaked");
    println!("{} wakes, {} loops", shared.wakes.load(Relaxed), shared.loops.load(Relaxed));
}

#[test]
fn no_wake_is_lost_in_either_way_of_sleeping() {
    for uses_poller in [false, true] {
        let (sender, requests) = mpsc::channel::<(Waker, Arc<AtomicBool>)>();
        let (progress, watched) = mpsc::channel();
        thread::spawn(move || {
            for (waker, flag) in requests {
                flag.store(true, Relaxed);
                waker.wake();
            }
        });
        thread::spawn(move || {
            block_on(async {
                let _deadline = uses_poller.then(|| sleep(10 * PATIENCE));
                for _ in 0..wakes_wanted() / 100 {
                    let (flag, mut is_first) = (Arc::new(AtomicBool::new(false)), true);
                    poll_fn(|cx| {
                        if std::mem::take(&mut is_first) {
                            sender.send((cx.waker().clone(), flag.clone())).unwrap();
                        }
                        if flag.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }
                    })
                    .await;
                    progress.send(()).unwrap();
                }
            });
        });
        for _ in 0..wakes_wanted() / 100 {
            watched.recv_timeout(PATIENCE).expect("a wake was lost");
        }
    }
}
