//! Where an await resumes, and when one that is always ready yields.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use phaseloop::sync::{Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore};
use phaseloop::sync::{broadcast, mpsc, oneshot, watch};
use phaseloop::{Builder, Phase, current_phase, next_tick, run, spawn, spawn_immediate, time};

/// Does `operation` until an immediate has run, and returns how many times it was done before that.
async fn until_yield(mut operation: impl AsyncFnMut()) -> usize {
    phaseloop::yield_now().await;
    let (immediate, mut count) = (spawn_immediate(async {}), 0);
    while count < 1000 {
        operation().await;
        if immediate.is_finished() {
            break;
        }
        count += 1;
    }
    count
}

#[test]
fn every_operation_that_is_always_ready_yields_after_128() {
    run(async {
        let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
        assert_eq!(until_yield(async || drop(mutex.lock().await)).await, 128);
        assert_eq!(until_yield(async || drop(lock.read().await)).await, 128);
        assert_eq!(until_yield(async || drop(semaphore.acquire().await)).await, 128);
        semaphore.close();
        assert_eq!(until_yield(async || drop(semaphore.acquire().await)).await, 128);
        let (barrier, cell, notify) = (Barrier::new(1), OnceCell::from(1), Notify::new());
        assert_eq!(until_yield(async || _ = barrier.wait().await).await, 128);
        assert_eq!(until_yield(async || _ = cell.get_or_init(async || 2).await).await, 128);
        let notified = async || {
            notify.notify_one();
            notify.notified().await;
        };
        assert_eq!(until_yield(notified).await, 128);

        let (sender, mut receiver) = mpsc::channel(200);
        assert_eq!(until_yield(async || sender.send(()).await.unwrap()).await, 128);
        assert_eq!(until_yield(async || receiver.recv().await.unwrap()).await, 128);
        receiver.close();
        assert_eq!(until_yield(async || assert!(receiver.recv().await.is_none())).await, 128);
        assert_eq!(until_yield(async || sender.closed().await).await, 128);
        let failed = async || {
            let (_, receiver) = oneshot::channel::<()>();
            receiver.await.unwrap_err();
        };
        assert_eq!(until_yield(failed).await, 128);
        let (_, mut watcher) = watch::channel(());
        assert_eq!(until_yield(async || _ = watcher.changed().await).await, 128);
        assert_eq!(until_yield(async || _ = watcher.wait_for(|()| true).await).await, 128);
        let (_, mut listener) = broadcast::channel::<()>(1);
        assert_eq!(until_yield(async || _ = listener.recv().await).await, 128);
    });
}

#[test]
fn without_fairness_nothing_yields() {
    Builder::new().fairness(false).build().unwrap().block_on(async {
        let mutex = Mutex::new(());
        assert_eq!(until_yield(async || drop(mutex.lock().await)).await, 1000);
    });
}

#[test]
fn a_wake_is_a_microtask_in_the_phase_of_the_sender() {
    let log = Rc::new(RefCell::new(Vec::new()));
    let say = |label| {
        let log = log.clone();
        async move { log.borrow_mut().push((label, current_phase())) }
    };
    run(async {
        let (sender, mut receiver) = mpsc::channel(1);
        let received = say("received");
        spawn(async move {
            receiver.recv().await;
            received.await;
        });
        time::sleep(Duration::ZERO).await;
        spawn(say("earlier"));
        sender.send(()).await.unwrap();
        spawn(say("later"));
        next_tick(say("tick"));
        say("sent").await;
    });
    let order = ["sent", "tick", "earlier", "received", "later"];
    assert_eq!(log.take(), order.map(|label| (label, Some(Phase::Timers))));
}

/// Keeps a channel ready ahead of `rival`, and returns the passes made until it wins.
async fn passes_until(mut rival: impl AsyncFnMut()) -> usize {
    let (sender, mut receiver) = mpsc::channel(1);
    for pass in 0..1_000_000 {
        sender.try_send(()).unwrap_or_default();
        tokio::select! {
            biased;
            _ = receiver.recv() => {}
            () = rival() => return pass,
        }
    }
    panic!("the busy channel starved its rival");
}

#[test]
fn a_select_that_prefers_a_busy_channel_sees_its_timer() {
    run(async {
        let mut sleep = pin!(time::sleep(Duration::ZERO));
        assert!(passes_until(async || sleep.as_mut().await).await <= 3 * 128);
    });
}

#[cfg(feature = "net")]
#[test]
fn a_select_that_prefers_a_busy_channel_sees_its_socket() {
    run(async {
        let socket = phaseloop::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (address, is_sent) = (socket.local_addr().unwrap(), Cell::new(false));
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        passes_until(async || {
            let mut buffer = [0];
            let mut read = pin!(socket.recv_from(&mut buffer));
            if !is_sent.replace(true) {
                assert!(futures::poll!(&mut read).is_pending());
                peer.send_to(b"x", address).unwrap();
            }
            read.await.unwrap();
        })
        .await;
        assert!(is_sent.get());
    });
}

#[test]
fn a_timeout_ends_an_endless_loop_over_a_lock() {
    run(async {
        let mutex = Mutex::new(0_u64);
        let endless = async {
            loop {
                *mutex.lock().await += 1;
            }
        };
        assert!(time::timeout(Duration::from_millis(1), endless).await.is_err());
    });
}

#[test]
fn members_of_a_set_that_were_refused_are_polled_again_in_linear_time() {
    run(async {
        let (semaphore, polls) = (Semaphore::new(1), Cell::new(0));
        let member = |_| async {
            let mut acquire = pin!(semaphore.acquire());
            let counted = |cx: &mut std::task::Context<'_>| {
                polls.set(polls.get() + 1);
                acquire.as_mut().poll(cx)
            };
            drop(std::future::poll_fn(counted).await);
        };
        assert_eq!(FuturesUnordered::from_iter((0..10_000).map(member)).count().await, 10_000);
        assert!(polls.get() < 11_000, "{polls:?}");
    });
}
