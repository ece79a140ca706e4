//! Wakers, handles and watchers on other threads.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use futures::channel::oneshot;
use futures::executor::block_on as foreign_block_on;
use futures::{FutureExt, poll};
use phaseloop::io::Async;
use phaseloop::time::{Interval, Sleep, sleep};
use phaseloop::{
    AbortHandle, Builder, Handle, JoinError, JoinHandle, KeepAlive, Phase, block_on, current_phase,
    keep_alive, next_tick, run, spawn, spawn_eager, yield_now,
};

use crate::log::{assert_logs, log, logged, logs, ms, paused};
use crate::support::local_stream::{self, LocalStream};
use crate::support::{HOUR, Probe, holding, log_after, log_phase, on_drop, socket_pair};

const _: () = {
    const fn send_and_sync<T: Send + Sync>() {}
    send_and_sync::<(Handle, JoinHandle<std::cell::Cell<u8>>, AbortHandle, JoinError, KeepAlive)>();
    send_and_sync::<(Sleep, Interval, Async<LocalStream>)>();
};

/// Runs `action` on another thread and blocks until it ends.
fn elsewhere<T: Send>(action: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(action).join().unwrap())
}

/// Runs `action` on another thread while this loop goes on.
async fn meanwhile<T: Send + 'static>(action: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(|| sender.send(action()).ok());
    receiver.await.unwrap()
}

/// The contract for a watcher on the wrong thread: it works, or it says what is wrong.
fn assert_works_or_explains(action: impl FnOnce() -> std::io::Result<()>) {
    let message = match catch_unwind(AssertUnwindSafe(action)) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(payload) => crate::support::panic_message(|| std::panic::resume_unwind(payload)),
    };
    assert!(message.contains("loop"), "{message}");
}

#[test]
fn each_foreign_wake_is_a_callback_in_poll() {
    assert_logs("micro a Poll tick b Poll tick check", async {
        let senders = ["a", "b"].map(|label| {
            let (sender, receiver) = oneshot::channel();
            spawn_eager(async move {
                receiver.await.unwrap();
                log(label);
                log_phase();
                next_tick(logs("tick"));
            });
            sender
        });
        elsewhere(|| senders.map(|sender| sender.send(()).unwrap()));
        spawn(logs("micro"));
        log_after("check", yield_now());
    });
}

#[test]
fn a_foreign_wake_ends_a_sleep_with_or_without_a_poller() {
    for with_socket in [false, true] {
        block_on(async {
            let (socket, _peer) = local_stream::pair();
            if with_socket {
                spawn(async { Async::new(socket)?.readable().await });
            }
            for _ in 0..2 {
                meanwhile(|| thread::sleep(ms(10))).await;
                assert_eq!(current_phase(), Some(Phase::Poll));
                spawn(sleep(HOUR));
            }
        });
    }
}

#[test]
fn a_flood_of_foreign_wakes_coalesces() {
    run(async {
        let probe = Probe::default();
        let wakers = [(); 2].map(|()| {
            spawn_eager(probe.pending());
            probe.waker()
        });
        elsewhere(|| wakers.iter().cycle().take(10_000).for_each(|waker| waker.wake_by_ref()));
        yield_now().await;
        yield_now().await;
        assert_eq!(probe.polls_and_drops(), (4, 0));
    });
}

#[test]
fn wakers_may_be_used_while_and_after_their_loop_is_dropped() {
    for _ in 0..100 {
        let (event_loop, probe) = (paused(), Probe::default());
        event_loop.enter(|| spawn(probe.pending()));
        let waker = probe.waker();
        let storm = || (0..200).for_each(|_| [waker.clone(), waker.clone()][0].wake_by_ref());
        thread::scope(|scope| {
            scope.spawn(storm);
            event_loop.block_on(yield_now());
            drop(event_loop);
        });
        let counts = probe.polls_and_drops();
        elsewhere(storm);
        assert_eq!((probe.polls_and_drops(), counts.1), (counts, 1));
    }
}

#[test]
fn a_handle_spawns_from_any_thread_in_order() {
    let event_loop = paused();
    let (handle, home) = (event_loop.handle(), thread::current().id());
    let last = elsewhere(|| {
        handle.spawn(logs("a"));
        handle.clone().spawn(logs("b"));
        handle.spawn(async { (thread::current().id(), current_phase()) })
    });
    assert_eq!(event_loop.block_on(last).unwrap(), (home, Some(Phase::Poll)));
    assert_eq!(logged(), "a b");
}

#[test]
fn run_does_not_leave_a_task_from_a_handle_unstarted() {
    let event_loop = paused();
    let handle = event_loop.handle();
    elsewhere(|| drop(handle.spawn(logs("before"))));
    event_loop.run(async {});
    assert_eq!(logged(), "before");
}

#[test]
fn a_handle_whose_loop_is_gone_gives_cancelled_tasks() {
    let event_loop = paused();
    let handle = event_loop.handle();
    let (sender, dropped) = mpsc::channel::<()>();
    let queued = elsewhere(|| handle.spawn(holding(sender.clone())));
    drop(event_loop);
    let late = elsewhere(|| handle.spawn(holding(sender)));
    for task in [queued, late] {
        assert!(foreign_block_on(task).unwrap_err().is_cancelled());
    }
    assert_eq!(dropped.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn a_join_handle_can_be_awaited_on_another_thread() {
    run(async {
        for round in 0..200 {
            let task = spawn(async move {
                for _ in 0..round {
                    yield_now().await;
                }
                round
            });
            let wait = move || {
                if round % 2 == 0 { foreign_block_on(task) } else { block_on(task) }
            };
            assert_eq!(meanwhile(wait).await.unwrap(), round);
        }
    });
}

#[test]
fn a_foreign_waiter_learns_that_the_loop_was_dropped() {
    let event_loop = paused();
    let task = event_loop.enter(|| spawn(holding(())));
    let waiter = thread::spawn(|| foreign_block_on(task));
    thread::sleep(ms(10));
    drop(event_loop);
    assert!(waiter.join().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_task_aborted_from_another_thread_is_dropped_on_its_own() {
    assert_logs("dropped", async {
        // The log is this thread's, so a drop elsewhere would not show.
        let task = spawn_eager(holding(on_drop(|| log("dropped"))));
        let abort = task.abort_handle();
        thread::spawn(move || abort.abort());
        assert!(task.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_task_aborted_from_another_thread_is_never_polled_again() {
    let probe = Probe::default();
    run(async {
        let task = spawn(probe.pending());
        elsewhere(|| task.abort());
        assert!(task.await.unwrap_err().is_cancelled());
    });
    assert_eq!(probe.polls_and_drops(), (0, 1));
}

#[test]
fn an_output_is_dropped_once_when_its_handle_is_dropped_on_another_thread() {
    let output = std::sync::Arc::new(());
    run(async {
        for round in 0..200 {
            let value = output.clone();
            let task = spawn(async move {
                for _ in 0..round {
                    yield_now().await;
                }
                value
            });
            meanwhile(|| drop(task)).await;
        }
    });
    assert_eq!(std::sync::Arc::strong_count(&output), 1);
}

#[test]
fn a_sleep_dropped_on_another_thread_releases_the_loop() {
    Builder::new().build().unwrap().run(async {
        let mut timer = Box::pin(sleep(HOUR));
        assert!(poll!(&mut timer).is_pending());
        thread::spawn(|| {
            thread::sleep(ms(10));
            drop(timer);
        });
    });
}

#[test]
fn a_sleep_works_on_another_loop() {
    let start = std::time::Instant::now();
    let orphan = block_on(async { Some(sleep(ms(5))) }).unwrap();
    run(async {
        let mut polled = Box::pin(sleep(ms(5)));
        assert!(poll!(&mut polled).is_pending());
        meanwhile(|| block_on(futures::future::join(polled, orphan))).await;
    });
    assert!(start.elapsed() >= ms(5));
}

#[test]
fn a_sleep_outside_any_loop_works_or_explains() {
    let wait = |timer: Sleep| assert_works_or_explains(|| foreign_block_on(timer.map(Ok)));
    wait(sleep(ms(1)));
    wait(block_on(async { Some(sleep(ms(1))) }).unwrap());
    run(async {
        let timer = sleep(ms(1));
        meanwhile(move || wait(timer)).await;
    });
}

#[test]
fn a_socket_on_another_thread_works_or_explains() {
    let ready = || {
        let (socket, mut peer) = socket_pair();
        peer.write_all(b"x").unwrap();
        socket
    };
    let wait = |socket: Async<LocalStream>| {
        assert_works_or_explains(|| foreign_block_on(socket.readable()));
        assert_works_or_explains(|| block_on(socket.readable()));
    };
    wait(block_on(async { ready() }));
    run(async {
        let socket = ready();
        meanwhile(move || wait(socket)).await;
    });
}

#[test]
fn a_socket_dropped_on_another_thread_leaves_its_number_usable() {
    run(async {
        for _ in 0..20 {
            let (socket, _peer) = socket_pair();
            socket.writable().await.unwrap();
            elsewhere(|| drop(socket));
        }
    });
}

#[test]
fn a_keep_alive_may_outlive_its_loop_on_another_thread() {
    let alive = block_on(async { keep_alive() });
    let event_loop = paused();
    let _own = event_loop.enter(keep_alive);
    elsewhere(|| drop(alive));
    assert!(event_loop.turn(phaseloop::Wait::No));
}
