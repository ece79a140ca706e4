//! The lines at which a failed test's tasks are stuck.

use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::Poll;

use futures::StreamExt;
use phaseloop::testing::{Leaks, Order, Outcome, Runner};
use phaseloop::time::{sleep, timeout};
use phaseloop::{spawn, yield_now};
use tokio::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};

use crate::{assert_fails, ms};

/// `file:line:` for the line of this file that ends with the comment `marker`.
fn line_of(marker: &str) -> String {
    let is_marked = |line: &str| line.ends_with(&format!("// {marker}"));
    let index = include_str!("awaits.rs").lines().position(is_marked).unwrap();
    format!("{}:{}:", file!(), index + 1)
}

#[track_caller]
fn assert_awaits<T>(outcome: &Outcome<T>, awaits: &[(&str, &str)]) {
    for (kind, marker) in awaits {
        assert_fails(outcome, &[&format!("awaits {kind} at {}", line_of(marker))]);
    }
}

fn leaks_of<F: Future<Output = ()> + 'static>(task: impl Fn() -> F) -> Outcome<()> {
    Runner::new().leaks(Leaks::Deny).check(|| async {
        spawn(task());
        yield_now().await;
    })
}

async fn transfer(from: Rc<Mutex<u32>>, to: Rc<Mutex<u32>>) {
    let _from = from.lock().await;
    yield_now().await;
    let _to = to.lock().await; // second lock
}

async fn opposed_transfers(lead: usize) {
    let (a, b) = (Rc::new(Mutex::new(0)), Rc::new(Mutex::new(0)));
    let (c, d) = (a.clone(), b.clone());
    let first = spawn(transfer(a, b));
    for _ in 0..lead {
        yield_now().await;
    }
    spawn(async { transfer(d, c).await }); // caller
    first.await.unwrap(); // join
}

#[test]
fn a_stall_and_a_deadlock_name_each_await_innermost_first() {
    let stalled = Runner::new().stall_ms(20).check(|| opposed_transfers(0));
    let explored = Runner::new().stall_ms(0).explore(100).order(Order::Any);
    for outcome in [stalled, explored.check(|| opposed_transfers(2))] {
        assert_awaits(&outcome, &[("a `Mutex`", "second lock"), ("a `JoinHandle`", "join")]);
        assert_fails(&outcome, &["waits for a `Mutex`", "waits for task 1\n"]);
        let lines = Vec::from_iter(outcome.report().lines());
        let is_call = |pair: &[&str]| {
            pair[0].contains(&line_of("second lock")) && pair[1].contains(&line_of("caller"))
        };
        assert!(lines.windows(2).any(is_call), "{outcome}");
        for noise in ["tokio-", "src/runtime", "debug information", "a waker"] {
            assert!(!outcome.report().contains(noise), "{outcome}");
        }
    }
}

#[test]
fn each_branch_of_a_join_is_named_whatever_its_library() {
    let outcome = leaks_of(|| async {
        let (lock, permits, notify) = (RwLock::new(()), Semaphore::new(0), Notify::new());
        let (_writer, barrier) = (lock.write().await, Barrier::new(2));
        let (full, _receiver) = mpsc::channel(1);
        full.send(()).await.unwrap();
        let (_a, once) = oneshot::channel::<()>();
        let (_b, mut watched) = watch::channel(());
        let (_c, mut news) = broadcast::channel::<()>(1);
        let (_d, mut stream) = futures::channel::mpsc::unbounded::<()>();
        let (_e, smol) = async_channel::unbounded::<()>();
        let _ = tokio::join!(
            async { lock.read().await },       // rwlock
            async { permits.acquire().await }, // semaphore
            async { notify.notified().await }, // notify
            async { barrier.wait().await },    // barrier
            async { full.send(()).await },     // send
            async { once.await },              // oneshot
            async { watched.changed().await }, // watch
            async { news.recv().await },       // broadcast
            async { stream.next().await },     // futures
            async { smol.recv().await },       // smol
        );
    });
    assert_awaits(
        &outcome,
        &[
            ("an `RwLock`", "rwlock"),
            ("a `Semaphore`", "semaphore"),
            ("a `Notify`", "notify"),
            ("a `Barrier`", "barrier"),
            ("an `mpsc` channel", "send"),
            ("a `oneshot` channel", "oneshot"),
            ("a `watch` channel", "watch"),
            ("a `broadcast` channel", "broadcast"),
            ("an `mpsc` channel", "futures"),
            ("a channel", "smol"),
        ],
    );
}

#[test]
fn each_branch_of_a_select_and_a_timeout_is_named() {
    let outcome = leaks_of(|| async {
        let (notify, (_sender, receiver)) = (Notify::new(), oneshot::channel::<()>());
        let limited = async {
            let _ = timeout(ms(60_000), notify.notified()).await; // timeout
        };
        #[rustfmt::skip]
        tokio::select! { // select
            () = limited => {}
            _ = receiver => {}
        };
    });
    let awaits =
        [("a `Notify`", "timeout"), ("a timer", "timeout"), ("a `oneshot` channel", "select")];
    assert_awaits(&outcome, &awaits);
}

#[cfg(feature = "net")]
#[test]
fn a_read_is_named_by_its_own_line_and_not_only_by_its_sockets() {
    use phaseloop::net::{TcpListener, TcpStream};
    use phaseloop::prelude::*;

    let outcome = Runner::new().explore(1).stall_ms(50).check(|| async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let _peer = listener.accept().await.unwrap();
        stream.read_exact(&mut [0]).await.unwrap(); // read
    });
    assert_awaits(&outcome, &[("a socket", "read")]);
}

#[test]
fn a_crowd_is_folded_by_where_it_waits() {
    let outcome = Runner::new().leaks(Leaks::Deny).check(|| async {
        let notify = Rc::new(Notify::new());
        for number in 0..150 {
            let notify = notify.clone();
            spawn(async move {
                if number == 120 {
                    notify.notified().await; // odd
                }
                notify.notified().await; // usual
            });
        }
        yield_now().await;
    });
    assert_awaits(&outcome, &[("a `Notify`", "odd"), ("a `Notify`", "usual")]);
    assert_fails(&outcome, &["and 148 more like it"]);
}

#[test]
fn a_lost_wake_and_a_waker_that_nobody_has_are_told_apart() {
    let outcome = Runner::new().stall_ms(20).check(|| async {
        spawn(pending::<()>());
        let mut polls = 0;
        poll_fn(|_| if (polls += 1, polls).1 == 1 { Poll::Pending } else { Poll::Ready(()) }).await;
        panic!("only the extra poll gets here");
    });
    assert_fails(&outcome, &["stalled", "a wake was lost", "as `pending()` does"]);
    assert!(!outcome.report().contains("extra poll"), "{outcome}");
}

#[test]
fn no_task_is_polled_for_a_dump_or_for_a_test_that_passes() {
    let polls = Rc::new(std::cell::Cell::new(0));
    Runner::new().start_paused(true).run(|| async {
        let polls = polls.clone();
        spawn(poll_fn(move |_| (polls.set(polls.get() + 1), Poll::<()>::Pending).1));
        sleep(ms(1)).await;
        assert_eq!(phaseloop::health::dump().tasks(), 2);
    });
    assert_eq!(polls.get(), 1);
}
