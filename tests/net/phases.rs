//! Where each event resumes, and what holds the loop.

#[cfg(unix)]
use std::io::ErrorKind;

use phaseloop::net::*;
use phaseloop::prelude::*;
use phaseloop::{Builder, Phase, current_phase, spawn, unref, yield_now};

use crate::pairs::*;

#[track_caller]
fn assert_phase(phase: Phase) {
    assert_eq!(current_phase(), Some(phase));
}

#[test]
fn a_read_or_write_that_waited_resumes_in_poll() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            yield_now().await;
            waited(reader.read(&mut [0; 8]), writer.write(b"x")).await.unwrap();
            assert_phase(Phase::Poll);

            let chunk = vec![0; 1 << 16];
            yield_now().await;
            while futures::poll!(writer.write(&chunk)).is_ready() {}
            spawn(futures::io::copy(reader, Box::leak(Box::new(futures::io::sink()))));
            writer.write(&chunk).await.map(drop).unwrap();
            assert_phase(Phase::Poll);
        }
    });
}

#[test]
fn what_need_not_wait_stays_in_its_phase() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            writer.write_all(b"x").await.unwrap();
            yield_now().await;
            writer.write_all(b"y").await.unwrap();
            reader.read_exact(&mut [0]).await.unwrap();
            assert_phase(Phase::Check);
        }
        let listener = listener().await;
        udp().await.writable().await.unwrap();
        assert_phase(Phase::Check);
        let _client = dial(&listener).await;
        yield_now().await;
        listener.accept().await.unwrap();
        assert_phase(Phase::Check);
    });
}

#[test]
fn accepts_connects_and_datagrams_resume_in_poll() {
    check(async {
        let listener = listener().await;
        let address = listener.local_addr().unwrap();
        waited(listener.accept(), async { std::net::TcpStream::connect(address) }).await.unwrap();
        assert_phase(Phase::Poll);
        yield_now().await;
        dial(&listener).await;
        assert_phase(Phase::Poll);

        #[cfg(unix)]
        {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("socket");
            let listener = UnixListener::bind(&path).unwrap();
            yield_now().await;
            waited(listener.accept(), UnixStream::connect(&path)).await.unwrap();
            assert_phase(Phase::Poll);
        }

        let (socket, (left, right)) = (udp().await, datagram_pair());
        yield_now().await;
        waited(socket.recv(&mut [0]), socket.send(b"x")).await.unwrap();
        assert_phase(Phase::Poll);
        yield_now().await;
        waited(right.recv(&mut [0]), left.send(b"x")).await.unwrap();
        assert_phase(Phase::Poll);
    });
}

#[test]
fn a_connect_that_fails_at_once_lands_in_pending() {
    check(async {
        #[cfg(unix)]
        {
            let folder = tempfile::tempdir().unwrap();
            let missing = UnixStream::connect(folder.path().join("missing")).await;
            assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
            assert_phase(Phase::Pending);
        }

        yield_now().await;
        let wrong_family = "[::1]:0".parse().unwrap();
        TcpSocket::new_v4().unwrap().connect(wrong_family).await.unwrap_err();
        assert_phase(Phase::Pending);

        yield_now().await;
        TcpStream::connect("no port").await.unwrap_err();
        assert_phase(Phase::Pending);
    });
}

/// Linux says `EINPROGRESS` even on loopback, so libuv too learns of it from the poller.
#[test]
#[cfg(target_os = "linux")]
fn a_refusal_lands_in_poll() {
    check(async {
        let deaf = TcpSocket::new_v4().unwrap();
        deaf.bind(ANY_PORT.parse().unwrap()).unwrap();
        let refused = TcpStream::connect(deaf.local_addr().unwrap()).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        assert_phase(Phase::Poll);
    });
}

#[test]
fn only_a_name_goes_to_the_pool() {
    check(async {
        for literal in ["127.0.0.1:1", " 127.0.0.1:1\n", "[::1]:1"] {
            assert_eq!(lookup_host(literal).await.unwrap().count(), 1);
        }
        assert_eq!(lookup_host(("::1", 1)).await.unwrap().count(), 1);
        TcpListener::bind(("127.0.0.1".to_owned(), 0)).await.unwrap();
        assert_eq!(current_phase(), None);
        assert!(
            lookup_host("LocalHost:7")
                .await
                .unwrap()
                .all(|it| it.ip().is_loopback() && it.port() == 7)
        );
        assert_phase(Phase::Poll);
    });
}

#[test]
fn each_wait_holds_the_loop_unless_it_is_under_unref() {
    async fn wait(kind: usize) {
        match kind {
            0 => drop(listener().await.accept().await),
            1 => drop(udp().await.recv(&mut [0]).await),
            2 => drop(udp().await.readable().await),
            _ => unreachable!(),
        }
    }
    let streams = check(every_stream()).len();
    for kind in 0..streams + 3 {
        for holds in [true, false] {
            let event_loop = Builder::new().build().unwrap();
            let (_writers, mut readers): (Vec<_>, Vec<_>) =
                event_loop.block_on(every_stream()).into_iter().unzip();
            assert!(!event_loop.is_alive(), "a socket that is not awaited holds nothing");
            let wait = async move {
                match readers.get_mut(kind) {
                    Some(reader) => drop(reader.read(&mut [0]).await),
                    None => wait(kind - streams).await,
                }
            };
            let task = event_loop.enter(|| if holds { spawn(wait) } else { spawn(unref(wait)) });
            assert_eq!(event_loop.turn(phaseloop::Wait::No), holds, "kind {kind}");
            assert!(!task.is_finished());
            task.abort();
            assert!(!event_loop.turn(phaseloop::Wait::No));
        }
    }
}
