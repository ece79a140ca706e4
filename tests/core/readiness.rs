//! `io::Async`.

use std::io::{Read, Write};
use std::rc::Rc;

use futures::poll;
use phaseloop::io::Async;
use phaseloop::time::{sleep, timeout};
use phaseloop::{block_on, next_tick, spawn, spawn_eager, spawn_immediate, yield_now};

use crate::log::{assert_logs, log, logs, ms};
use crate::support::local_stream;
use crate::support::{Probe, log_after, log_phase, socket_pair};

/// Do a few turns go by without `wait` ending?
async fn stays_pending(wait: impl Future) -> bool {
    timeout(ms(2), wait).await.is_err()
}

#[test]
fn each_wait_takes_a_poll_phase_even_if_the_socket_stays_ready() {
    assert_logs("Poll check Poll check Poll check", async {
        let (socket, mut peer) = socket_pair();
        peer.write_all(b"x").unwrap();
        for _ in 0..3 {
            socket.readable().await.unwrap();
            log_phase();
            spawn_immediate(logs("check"));
        }
    });
}

#[test]
fn readiness_is_not_remembered() {
    block_on(async {
        let (socket, mut peer) = socket_pair();
        for _ in 0..3 {
            peer.write_all(b"x").unwrap();
            socket.readable().await.unwrap();
            yield_now().await;
            socket.get_ref().read_exact(&mut [0]).unwrap();
            assert!(stays_pending(socket.readable()).await);
        }
    });
}

#[test]
fn readiness_that_came_while_nobody_waited_is_found() {
    assert_logs("Poll", async {
        let (socket, mut peer) = socket_pair();
        assert!(stays_pending(socket.readable()).await);
        peer.write_all(b"x").unwrap();
        sleep(ms(1)).await;
        socket.readable().await.unwrap();
        log_phase();
    });
}

#[test]
fn writable_waits_for_room() {
    block_on(async {
        let (socket, mut peer) = socket_pair();
        let mut written = 0;
        while let Ok(count) = socket.get_ref().write(&[0; 4096]) {
            written += count;
        }
        assert!(stays_pending(socket.writable()).await);
        peer.read_exact(&mut vec![0; written]).unwrap();
        socket.writable().await.unwrap();
    });
}

#[test]
fn a_hangup_ends_a_wait() {
    assert_logs("Poll", async {
        let (socket, peer) = socket_pair();
        spawn_immediate(async { drop(peer) });
        socket.readable().await.unwrap();
        log_phase();
        assert_eq!(socket.get_ref().read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn the_two_directions_are_independent() {
    let reader = Probe::default();
    assert_logs("writable readable", async {
        let (socket, mut peer) = socket_pair();
        let socket = Rc::new(socket);
        let same = socket.clone();
        log_after("readable", reader.wrap(async move { same.readable().await }));
        socket.writable().await.unwrap();
        log("writable");
        yield_now().await;
        peer.write_all(b"x").unwrap();
    });
    assert_eq!(reader.polls_and_drops(), (2, 1));
}

#[test]
fn every_waiter_of_one_socket_is_woken() {
    assert_logs("0 2", async {
        let (socket, mut peer) = socket_pair();
        let socket = Rc::new(socket);
        let waiters = [0, 1, 2].map(|label| {
            let socket = socket.clone();
            spawn_eager(async move { socket.readable().await.map(|()| log(label)) })
        });
        waiters[1].abort();
        peer.write_all(b"x").unwrap();
    });
}

#[test]
fn an_event_does_not_reach_the_next_owner_of_a_descriptor() {
    assert_logs("", async {
        let ((first, mut first_peer), (second, mut second_peer)) = (socket_pair(), socket_pair());
        first_peer.write_all(b"x").unwrap();
        second_peer.write_all(b"x").unwrap();
        let (mut first_wait, mut second_wait) =
            (Box::pin(first.readable()), Box::pin(second.readable()));
        assert!(poll!(&mut first_wait).is_pending() && poll!(&mut second_wait).is_pending());
        first_wait.await.unwrap();
        // The event for `second` has been fetched but not delivered.
        drop(second_wait);
        drop(second);
        let (silent, _peer) = socket_pair();
        assert!(stays_pending(silent.readable()).await);
    });
}

#[test]
fn a_descriptor_can_be_watched_again_after_a_drop() {
    block_on(async {
        let (ours, _peer) = local_stream::pair();
        for _ in 0..3 {
            Async::new(&ours).unwrap().writable().await.unwrap();
        }
    });
}

#[test]
fn many_ready_sockets_are_served_in_one_phase_each_with_its_checkpoint() {
    const SOCKETS: usize = 100;
    assert_logs(&format!("{}check", "io tick ".repeat(SOCKETS)), async {
        spawn_immediate(logs("check"));
        for _ in 0..SOCKETS {
            spawn(async {
                crate::support::io().await;
                log("io");
                next_tick(logs("tick"));
            });
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_regular_file_is_refused_with_an_error() {
    block_on(async {
        let file = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
        let error = Async::new(file).unwrap_err();
        assert!(error.to_string().contains("regular file"), "{error}");
    });
}
