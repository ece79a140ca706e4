//! A `read()` or `next()` that is dropped does not keep `run` from returning.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, StreamExt};
use phaseloop::io::Async;
use phaseloop::signal::unix::{SignalKind, signal};
use phaseloop::time::{Instant, timeout};
use phaseloop::{Builder, fs, hooks, set_interval, spawn};

use crate::support::*;

const BRIEF: Duration = Duration::from_millis(1);
/// Several times as long as a loop takes to ask whether a wait is still wanted.
const LONG: Duration = Duration::from_millis(400);

fn socket_pair() -> (Async<UnixStream>, UnixStream) {
    let (socket, peer) = UnixStream::pair().unwrap();
    (Async::new(socket).unwrap(), peer)
}

#[test]
fn streams_in_the_output_of_main_let_go() {
    let mut child = child_running(|| {
        let folder = tempfile::tempdir().unwrap();
        for is_paused in [false, true] {
            let event_loop = Builder::new().start_paused(is_paused).build().unwrap();
            let _kept = event_loop.run(async {
                let (mut socket, mut stdin) = (socket_pair(), phaseloop::io::stdin());
                let (mut wakeups, mut check) = (phaseloop::wakeup(), hooks::check());
                let mut signals = signal(SignalKind::user_defined1()).unwrap();
                let mut changes = fs::watch(folder.path()).unwrap();
                abandon(socket.0.read(&mut [0])).await;
                abandon(stdin.read(&mut [0])).await;
                abandon(wakeups.1.next()).await;
                abandon(check.next()).await;
                abandon(signals.next()).await;
                abandon(changes.next()).await;
                (socket, stdin, wakeups, check, signals, changes)
            });
        }
    })
    .stdin(std::process::Stdio::piped())
    .spawn()
    .unwrap();
    let _open = child.stdin.take();
    finish(child);
}

#[test]
fn a_socket_in_a_parked_task_lets_go_while_an_unrefd_timer_ticks() {
    isolated(|| {
        phaseloop::run(async {
            set_interval(BRIEF, || ()).set_ref(false);
            spawn(async {
                let (mut socket, _peer) = socket_pair();
                timeout(LONG, socket.read(&mut [0])).await.unwrap_err();
                pending::<()>().await;
            });
        });
    });
}

#[test]
fn letting_go_takes_no_virtual_time() {
    isolated(|| {
        let event_loop = paused();
        let (start, _kept) = event_loop.run(async {
            set_interval(BRIEF, || ()).set_ref(false);
            let mut wakeups = phaseloop::wakeup();
            abandon(wakeups.1.next()).await;
            (Instant::now(), wakeups)
        });
        assert_eq!(event_loop.enter(Instant::now), start);
    });
}

/// Has a thread make a socket readable much later.
fn slow_socket() -> Async<UnixStream> {
    let (socket, mut peer) = socket_pair();
    std::thread::spawn(move || {
        std::thread::sleep(LONG);
        peer.write_all(b"x")
    });
    socket
}

#[test]
fn reads_that_are_still_wanted_hold_the_loop_and_only_one_is_asked() {
    let (polls, done) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    phaseloop::run(async {
        for _ in 0..20 {
            let (mut socket, polls, done) = (slow_socket(), polls.clone(), done.clone());
            spawn(async move {
                let mut byte = [0];
                let mut reads = FuturesUnordered::from_iter([socket.read(&mut byte)]);
                let counted = poll_fn(|cx| {
                    polls.set(polls.get() + 1);
                    reads.poll_next_unpin(cx)
                });
                counted.await.unwrap().unwrap();
                done.set(done.get() + 1);
            });
        }
    });
    assert_eq!(done.get(), 20);
    // Each is polled to start, once more by `FuturesUnordered`, and to finish.
    assert!(polls.get() < 20 * 4, "{} polls", polls.get());
}

#[test]
fn a_future_that_is_kept_holds_the_loop_without_being_polled_again() {
    isolated(|| {
        let started = std::time::Instant::now();
        phaseloop::run(async {
            spawn(async {
                let (socket, mut other) = (slow_socket(), socket_pair());
                let mut readable = pin!(socket.readable());
                assert!(futures::poll!(&mut readable).is_pending());
                abandon(other.0.read(&mut [0])).await;
                pending::<()>().await;
            });
        });
        assert!(started.elapsed() >= LONG);
    });
}
