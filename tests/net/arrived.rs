//! Data that has arrived beats a timeout, and a failed write.

use std::io::ErrorKind;
use std::pin::pin;

use futures::future::{Either, select};
use phaseloop::prelude::*;
use phaseloop::time::{consume, sleep, timeout};
use phaseloop::{Builder, spawn, yield_now};

use crate::log::ms;
use crate::pairs::*;

fn on_both_clocks<F: Future<Output = ()>>(body: impl Fn() -> F) {
    for is_paused in [false, true] {
        Builder::new().start_paused(is_paused).build().unwrap().block_on(body());
    }
}

/// Polls `reply` once under a timeout, runs `answer`, and comes back long after the deadline.
async fn await_late<T>(reply: impl Future<Output = T>, answer: impl Future) -> Option<T> {
    let mut reply = pin!(timeout(ms(20), reply));
    assert!(futures::poll!(&mut reply).is_pending());
    answer.await;
    sleep(ms(40)).await;
    reply.await.ok()
}

#[test]
fn a_slow_consumer_gets_a_reply_and_its_end() {
    on_both_clocks(|| async {
        for (mut writer, mut reader) in every_stream().await {
            let answer = async move { writer.write_all(b"reply").await };
            let read = await_late(reader.read_to_end(&mut Vec::new()), answer).await;
            assert_eq!(read.unwrap().unwrap(), 5);
        }
    });
}

#[test]
fn a_slow_consumer_gets_a_long_reply_in_small_reads() {
    on_both_clocks(|| async {
        for (mut writer, mut reader) in every_stream().await {
            let read = async {
                for _ in 0..5000 {
                    reader.read_exact(&mut [0]).await.unwrap();
                }
            };
            assert!(await_late(read, writer.write_all(&[7; 5000])).await.is_some());
        }
    });
}

#[test]
fn a_slow_consumer_gets_replies_from_several_sources() {
    on_both_clocks(|| async {
        let (socket, (mut client, mut server)) = (udp().await, tcp_pair().await);
        let (sender, mut wakeups) = phaseloop::wakeup();
        let read = async {
            for _ in 0..150 {
                socket.recv(&mut [0]).await.unwrap();
            }
            server.read_to_end(&mut Vec::new()).await.unwrap();
            wakeups.recv().await
        };
        let answer = async {
            (0..150).for_each(|_| _ = socket.try_send(b"x").unwrap());
            client.write_all(b"reply").await.unwrap();
            client.close().await.unwrap();
            sender.send();
        };
        assert_eq!(await_late(read, answer).await, Some(Some(())));
    });
}

#[test]
fn a_timeout_ends_although_its_socket_is_always_ready() {
    for is_fair in [true, false] {
        Builder::new().fairness(is_fair).build().unwrap().block_on(async {
            let (_, ended) = tcp_pair().await;
            let ended = phaseloop::io::Async::new(ended.into_std().unwrap()).unwrap();
            let spin = async { while ended.readable().await.is_ok() {} };
            timeout(ms(2), spin).await.unwrap_err();
        });
    }
    check(async {
        let (_, mut ended) = tcp_pair().await;
        timeout(ms(2), async { while ended.read(&mut [0]).await.is_ok() {} }).await.unwrap_err();
    });
}

#[test]
fn a_slow_callback_cannot_time_out_the_end_of_a_reply_even_through_another_task() {
    for is_relayed in [false, true] {
        on_both_clocks(|| async {
            let (mut peer, mut socket) = tcp_pair().await;
            let read = async move { socket.read_to_end(&mut Vec::new()).await.unwrap() };
            let read = if is_relayed {
                let relay = spawn(read);
                Either::Left(async { relay.await.unwrap() })
            } else {
                Either::Right(read)
            };
            spawn(async move {
                peer.write_all(b"reply").await.unwrap();
                drop(peer);
                consume(ms(20));
            });
            assert_eq!(timeout(ms(5), read).await, Ok(5));
        });
    }
}

#[test]
fn a_client_that_is_still_writing_gets_the_answer_of_a_server_that_has_closed() {
    on_both_clocks(|| async {
        // The close falls at each point of the writer's budget in turn.
        for turns in 0..4 {
            let (mut client, mut server) = tcp_pair().await;
            spawn(async move {
                server.read_exact(&mut [0]).await.unwrap();
                for _ in 0..turns {
                    yield_now().await;
                }
                server.write_all(b"too large").await.unwrap();
            });
            let (mut reader, mut writer) = client.split();
            let upload = pin!(async {
                loop {
                    if let Err(error) = writer.write_all(&[0; 100]).await {
                        return error.kind();
                    }
                }
            });
            let answer = pin!(async {
                for _ in 0..3 {
                    reader.read_exact(&mut [0; 3]).await.unwrap();
                }
            });
            let Either::Left(((), upload)) = select(answer, upload).await else {
                panic!("the write failed before the answer was read");
            };
            assert!([ErrorKind::ConnectionReset, ErrorKind::BrokenPipe].contains(&upload.await));
        }
    });
}

#[test]
fn a_write_fails_although_nobody_reads_the_answer() {
    check(async {
        let (mut client, mut server) = tcp_pair().await;
        server.write_all(b"unread").await.unwrap();
        drop(server);
        while client.write_all(b"x").await.is_ok() {}
        assert_eq!(client.read(&mut [0; 8]).await.unwrap(), 6);
    });
}
