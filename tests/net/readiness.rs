//! No readiness is lost, and none starves the loop or makes it spin.

#![cfg_attr(not(target_os = "linux"), allow(unused_imports, reason = "some tests are for Linux"))]

use std::cell::Cell;
use std::io::{ErrorKind, Write};
use std::pin::pin;
use std::rc::Rc;

use futures::FutureExt;
use phaseloop::io::Interest;
use phaseloop::net::*;
use phaseloop::prelude::{AsyncReadExt, AsyncWriteExt};
use phaseloop::time::{sleep, timeout};
use phaseloop::{Phase, current_phase, spawn, spawn_eager, spawn_immediate, yield_now};

use crate::log::ms;
use crate::pairs::*;
use crate::support::in_own_process;

#[test]
fn bytes_that_arrive_with_the_close_are_followed_by_the_end() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            let mut all = Vec::new();
            let last_words = async move { writer.write_all(b"bye").await };
            waited(reader.read_to_end(&mut all), last_words).await.unwrap();
            assert_eq!(all, b"bye");
        }
    });
}

#[test]
fn after_a_short_read_only_a_socket_waits_for_the_next_poll() {
    check(async {
        for ((mut writer, mut reader), waits) in
            every_stream().await.into_iter().zip([true, true, false])
        {
            writer.write_all(b"a").await.unwrap();
            assert_eq!(reader.read(&mut [0; 8]).await.unwrap(), 1);
            writer.write_all(b"b").await.unwrap();
            let (count, turns) = count_turns(reader.read(&mut [0; 8])).await;
            assert_eq!((count.unwrap(), turns > 0), (1, waits));

            writer.write_all(b"c").await.unwrap();
            sleep(ms(1)).await;
            sleep(ms(1)).await;
            assert_eq!(reader.read(&mut [0; 8]).now_or_never().unwrap().unwrap(), 1);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn both_packets_of_a_packet_mode_pipe_are_read() {
    use phaseloop::net::unix::pipe::Receiver;

    check(async {
        let (reader, writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::DIRECT).unwrap();
        let (mut reader, mut writer) =
            (Receiver::from_owned_fd(reader).unwrap(), std::fs::File::from(writer));
        let send =
            async { ["one", "three"].map(|packet| writer.write(packet.as_bytes()).unwrap()) };
        assert_eq!(waited(reader.read(&mut [0; 64]), send).await.unwrap(), 3);
        assert_eq!(reader.read(&mut [0; 64]).await.unwrap(), 5);
    });
}

#[test]
fn a_drained_socket_is_not_tried_until_a_poll_phase_has_found_it_ready_on_either_clock() {
    for is_paused in [false, true] {
        phaseloop::Builder::new().start_paused(is_paused).build().unwrap().block_on(async {
            let (sender, receiver) = datagram_pair();
            let receives = || receiver.recv(&mut [0; 8]).now_or_never().is_some();
            for given_up in [1, 2, 5, 300] {
                sender.try_send(b"x").unwrap();
                assert!(receives(), "the last receive succeeded, so this one is tried");
                for _ in 0..given_up {
                    assert!(!receives());
                    yield_now().await;
                }
                sender.try_send(b"x").unwrap();
                assert!(!receives());
                yield_now().await;
                assert!(receives());
            }
            assert!(!receives());
            sender.try_send(b"x").unwrap();
            receiver.recv(&mut [0; 8]).await.unwrap();
            assert_eq!(current_phase(), Some(Phase::Poll));
        });
    }
}

#[test]
fn a_select_loop_hears_of_a_client_after_any_number_of_passes() {
    check(async {
        let listener = listener().await;
        for passes in [0, 3, 4, 300] {
            for _ in 0..passes {
                assert!(futures::poll!(pin!(listener.accept())).is_pending());
            }
            let _client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            while futures::poll!(pin!(listener.accept())).is_pending() {
                yield_now().await;
            }
        }
    });
}

#[test]
fn a_socket_that_is_only_ever_polled_once_is_heard_without_a_poll_phase() {
    let (sender, receiver) = datagram_pair();
    let receives = || receiver.recv(&mut [0; 8]).now_or_never().is_some();
    let event_loop = phaseloop::Builder::new().build().unwrap();
    for _ in 0..10 {
        assert!(!event_loop.block_on(async { receives() }));
    }
    sender.try_send(b"x").unwrap();
    event_loop.block_on(async {
        assert!(receives());
        assert!(!(0..10).any(|_| receives()));
        sender.try_send(b"x").unwrap();
        assert!((0..256).any(|_| receives()));
    });
}

#[test]
fn a_drained_socket_that_was_found_ready_stays_so_until_it_would_block() {
    check(async {
        let (sender, receiver) = datagram_pair();
        assert!((0..10).all(|_| receiver.readable().now_or_never().is_none()));
        sender.send(b"x").await.unwrap();
        receiver.try_io(Interest::READABLE, || receiver.try_recv(&mut [0; 8])).unwrap();
        assert!(receiver.readable().now_or_never().is_some());
    });
}

#[test]
fn read_with_tries_at_once_however_often_it_was_given_up() {
    check(async {
        let (socket, _peer) = crate::support::local_stream::pair();
        let socket = phaseloop::io::Async::new(socket).unwrap();
        let mut tries = 0;
        for _ in 0..10 {
            let read = socket.read_with(|_| {
                tries += 1;
                Err::<(), _>(ErrorKind::WouldBlock.into())
            });
            assert!(futures::poll!(pin!(read)).is_pending());
        }
        assert_eq!(tries, 10);
    });
}

#[test]
fn each_task_that_waits_on_one_listener_gets_a_client() {
    check(async {
        let listener = Rc::new(listener().await);
        let accept = |_| {
            let listener = listener.clone();
            spawn_eager(async move { listener.accept().await.unwrap().1 })
        };
        for task in (0..5).map(accept).collect::<Vec<_>>() {
            let client = dial(&listener).await;
            assert_eq!(task.await.unwrap(), client.local_addr().unwrap());
        }
    });
}

#[test]
#[cfg(unix)]
fn a_number_that_is_reused_within_a_turn_starts_afresh() {
    use std::os::fd::AsRawFd;

    in_own_process("readiness::a_number_that_is_reused_within_a_turn_starts_afresh", || {
        check(async {
            let (first, first_peer) = UnixStream::pair().unwrap();
            let (old, old_peer) = UnixStream::pair().unwrap();
            let number = old.as_raw_fd();
            let mut doomed = Box::pin(async move { old.readable().await });
            assert!(futures::poll!(&mut doomed).is_pending());
            // Both events land in one poll phase, and the first closes the second's socket.
            let send = async { [&first_peer, &old_peer].map(|peer| peer.try_write(b"x").unwrap()) };
            waited(first.readable(), send).await.unwrap();
            drop(doomed);
            let (new, new_peer) = UnixStream::pair().unwrap();
            assert_eq!(new.as_raw_fd(), number);
            assert!(timeout(ms(5), new.readable()).await.is_err());
            waited(new.readable(), async { new_peer.try_write(b"y") }).await.unwrap();
        });
    });
}

#[test]
fn a_future_that_is_dropped_halfway_loses_nothing() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            for byte in 0..20 {
                assert!(reader.read(&mut [0; 8]).now_or_never().is_none());
                writer.write_all(&[byte]).await.unwrap();
                for _ in 0..byte % 3 {
                    yield_now().await;
                }
                let mut got = [0; 8];
                assert_eq!((reader.read(&mut got).await.unwrap(), got[0]), (1, byte));
            }
        }
        let listener = listener().await;
        let mut abandoned = Box::pin(listener.accept());
        assert!(futures::poll!(&mut abandoned).is_pending());
        let client = dial(&listener).await;
        drop(abandoned);
        assert_eq!(listener.accept().await.unwrap().1, client.local_addr().unwrap());
    });
}

#[test]
#[cfg(unix)]
fn readiness_lasts_until_an_operation_would_block() {
    check(async {
        let (left, right) = UnixStream::pair().unwrap();
        waited(right.readable(), async { left.try_write(b"ab") }).await.unwrap();
        for _ in 0..2 {
            assert_eq!(right.try_read(&mut [0]).unwrap(), 1);
            assert!(right.readable().now_or_never().is_some());
        }
        assert_eq!(right.try_read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(right.readable().now_or_never().is_none());
        assert!(right.try_io(Interest::READABLE, || Ok(())).is_err());

        let ready = right.ready(Interest::READABLE | Interest::WRITABLE).await.unwrap();
        assert!(ready.is_writable() && !ready.is_readable());
        let ready = waited(right.ready(Interest::READABLE), async { drop(left) }).await.unwrap();
        assert!(ready.is_read_closed());
    });
}

#[test]
fn a_hung_up_descriptor_that_nobody_awaits_lets_the_loop_sleep() {
    check(async {
        let mut kept = Vec::new();
        for (writer, mut reader) in every_stream().await {
            assert_eq!(waited(reader.read(&mut [0]), async { drop(writer) }).await.unwrap(), 0);
            kept.push(reader);
        }
        assert!(count_turns(sleep(ms(100))).await.1 < 10);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn sending_to_a_full_unix_socket_waits_without_spinning() {
    check(async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("full");
        let receiver = Rc::new(UnixDatagram::bind(&path).unwrap());
        while UnixDatagram::unbound().unwrap().try_send_to(b"x", &path).is_ok() {}
        let drain = receiver.clone();
        spawn(sleep(ms(50)).map(move |()| drain.try_recv(&mut [0]).unwrap()));
        let (sender, began) = (UnixDatagram::unbound().unwrap(), std::time::Instant::now());
        let (sent, turns) = count_turns(sender.send_to(b"y", &path)).await;
        assert_eq!(sent.unwrap(), 1);
        assert!(turns as u128 <= 10 + began.elapsed().as_millis(), "{turns} turns");
    });
}

/// Runs `step`, which never has to wait, until a timer and an immediate have had their turn.
async fn assert_yields(most_steps: usize, mut step: impl AsyncFnMut()) {
    let done = Rc::new(Cell::new(false));
    let flag = done.clone();
    spawn_immediate(sleep(ms(0)).map(move |()| flag.set(true)));
    for _ in 0..most_steps {
        step().await;
        if done.get() {
            return;
        }
    }
    panic!("the loop was starved");
}

#[test]
fn a_socket_that_is_always_ready_leaves_timers_on_time() {
    check(async {
        let (client, mut ended): (TcpStream, _) = tcp_pair().await;
        drop(client);
        assert_yields(1000, async || drop(ended.read(&mut [0]).await)).await;
        assert_yields(1000, async || drop(ended.readable().await)).await;
        assert_yields(1000, async || drop(ended.ready(Interest::READABLE).await)).await;
        assert_yields(1000, async || drop(ended.peek(&mut [0]).await)).await;
        assert_yields(20_000, async || drop(ended.writable().await)).await;
        let socket = udp().await;
        assert_yields(1000, async || drop(socket.send(b"x").await)).await;
    });
}
