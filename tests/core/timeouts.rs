//! `timeout` lets I/O go first.

use std::future::pending;
use std::io::Write;
use std::thread;

use phaseloop::time::{Instant, consume, sleep, timeout, timeout_at};
use phaseloop::{run, spawn, spawn_blocking, spawn_eager, yield_now};

use crate::log::{assert_logs, log_time, ms, paused};
use crate::support::{HOUR, Probe, log_after, socket_pair};

#[test]
fn a_timeout_drops_its_future_and_says_why() {
    let probe = Probe::default();
    assert_logs("@5", async {
        let start = Instant::now();
        let error = timeout_at(start + ms(5), probe.pending()).await.unwrap_err();
        assert_eq!(std::io::Error::from(error).kind(), std::io::ErrorKind::TimedOut);
        assert_eq!(probe.polls_and_drops().1, 1);
        log_time(start);
    });
}

#[test]
fn a_slow_callback_cannot_time_out_a_reply_that_has_arrived() {
    for (phase, source) in crate::order::SOURCES {
        paused().run(async {
            let (socket, mut peer) = socket_pair();
            spawn(async move {
                source().await;
                peer.write_all(b"reply").unwrap();
                consume(2 * HOUR);
            });
            assert!(timeout(HOUR, socket.readable()).await.is_ok(), "slow callback in {phase}");
        });
    }
}

#[test]
fn a_slow_main_cannot_time_out_a_reply_on_the_real_clock() {
    run(async {
        let (socket, mut peer) = socket_pair();
        let reply = timeout(ms(1), socket.readable());
        peer.write_all(b"reply").unwrap();
        thread::sleep(ms(5));
        reply.await.unwrap().unwrap();
    });
}

#[test]
fn a_slow_callback_cannot_time_out_a_message_from_another_thread() {
    run(async {
        let (sender, receiver) = futures::channel::oneshot::channel();
        let relay = spawn_eager(receiver);
        let reply = timeout(ms(1), relay);
        thread::spawn(|| sender.send(())).join().unwrap().unwrap();
        thread::sleep(ms(5));
        assert!(reply.await.is_ok());
    });
}

#[test]
fn a_timeout_ends_although_its_future_never_rests() {
    run(async {
        let spin = async {
            loop {
                crate::support::self_wake().await
            }
        };
        timeout(ms(2), spin).await.unwrap_err();
        timeout(ms(2), async {
            loop {
                yield_now().await
            }
        })
        .await
        .unwrap_err();
        let (release, gate) = std::sync::mpsc::channel::<()>();
        timeout(ms(2), spawn_blocking(move || gate.recv())).await.unwrap_err();
        drop(release);
    });
}

#[test]
fn a_timeout_that_waits_for_poll_does_not_change_the_order_of_timers() {
    assert_logs("1 2 3", async {
        log_after(3, sleep(ms(3)));
        log_after(2, timeout(ms(2), pending::<()>()));
        log_after(1, sleep(ms(1)));
        consume(ms(5));
    });
}

#[test]
fn a_reply_passes_through_a_spinning_task_before_it_can_time_out() {
    paused().run(async {
        let (socket, mut peer) = socket_pair();
        spawn(async move {
            peer.write_all(b"reply").unwrap();
            consume(ms(5));
            for _ in 0..10_000 {
                crate::support::self_wake().await;
            }
        });
        let relay = spawn_eager(async move { socket.readable().await });
        assert!(timeout(ms(1), relay).await.is_ok());
    });
}

#[test]
fn a_wait_that_begins_after_the_deadline_still_gets_a_look() {
    for (phase, source) in crate::order::SOURCES {
        paused().run(async {
            let (socket, mut peer) = socket_pair();
            let (start, made_early) = (Instant::now(), timeout(ms(1), socket.readable()));
            sleep(ms(5)).await;
            source().await;
            assert!(timeout_at(start, socket.readable()).await.is_err(), "no data, {phase}");
            assert_eq!(phaseloop::current_phase(), Some(phaseloop::Phase::Timers));
            peer.write_all(b"reply").unwrap();
            source().await;
            assert!(timeout(ms(0), socket.readable()).await.is_ok(), "zero, {phase}");
            source().await;
            assert!(timeout_at(start, socket.readable()).await.is_ok(), "past, {phase}");
            source().await;
            assert!(made_early.await.is_ok(), "made early, {phase}");
        });
    }
}
