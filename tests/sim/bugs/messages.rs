//! Bugs in what is made of messages that are late, lost, repeated or cut up.

use std::io;

use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::sim::{self, Faults, Host};
use phaseloop::spawn;
use phaseloop::time::{sleep, timeout};

use super::support::*;
use crate::support::{echo_host, ms};

/// A host that answers each byte on port 7 with what `answer` gives.
fn byte_server(answer: impl AsyncFn(u8) -> u8 + Clone + 'static) -> Host {
    sim::host("db", move || {
        let answer = answer.clone();
        async move {
            let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
            while let Ok((mut stream, _)) = listener.accept().await {
                let (answer, mut byte) = (answer.clone(), [0]);
                spawn(async move {
                    while stream.read_exact(&mut byte).await.is_ok() {
                        let _ = stream.write_all(&[answer(byte[0]).await]).await;
                    }
                });
            }
        }
    })
}

async fn call(request: u8) -> io::Result<u8> {
    let (mut stream, mut reply) = (TcpStream::connect("db:7").await?, [0]);
    stream.write_all(&[request]).await?;
    stream.read_exact(&mut reply).await.map(|()| reply[0])
}

pub(super) async fn retry_is_applied_twice(is_fixed: bool) {
    let (payments, last) = (Watched::<u8>::default(), Watched::<u8>::default());
    let db = byte_server(async move |id| {
        if !is_fixed || id > last.get() {
            last.set(id);
            payments.set(payments.get() + 1);
        }
        payments.get()
    });
    let _chaos = sim::chaos(&[db], Faults::RESET);
    for id in 1..=5 {
        let payments = loop {
            if let Ok(payments) = call(id).await {
                break payments;
            }
        };
        assert_eq!(payments, id);
    }
}

pub(super) async fn half_open_connection_is_awaited(is_fixed: bool) {
    let db = byte_server(async |byte| {
        sleep(ms(20)).await;
        byte
    });
    let _chaos = sim::chaos(&[db], Faults::KILL | Faults::POWER);
    let patience = ms(if is_fixed { 1000 } else { u32::MAX.into() });
    let client = async {
        for request in 0..3 {
            while !matches!(timeout(patience, call(request)).await, Ok(Ok(_))) {
                sleep(ms(500)).await;
            }
        }
    };
    timeout(ms(3_600_000), client).await.expect("the client never finished");
}

pub(super) async fn late_reply_answers_the_next_request(is_fixed: bool) {
    let db = echo_host("db");
    let (mut stream, mut reply) = (TcpStream::connect("db:7").await.unwrap(), [0]);
    let _chaos = sim::chaos(&[db], Faults::DELAY | Faults::PAUSE);
    for request in 0..40 {
        stream.write_all(&[request]).await.unwrap();
        match timeout(ms(500), stream.read_exact(&mut reply)).await {
            Ok(_) => assert_eq!(reply, [request]),
            Err(_) if is_fixed => stream = TcpStream::connect("db:7").await.unwrap(),
            Err(_) => {}
        }
    }
}

pub(super) async fn one_read_is_taken_for_a_frame(is_fixed: bool) {
    let listener = TcpListener::bind("0.0.0.0:7").await.unwrap();
    let sensor = sim::host("sensor", || async {
        let mut stream = TcpStream::connect("test:7").await?;
        for reading in 0..5 {
            stream.write_all(&[reading; 4]).await?;
            sleep(ms(200)).await;
        }
        io::Result::Ok(())
    });
    let _chaos = sim::chaos(&[sensor], Faults::DELAY);
    let (mut stream, _) = listener.accept().await.unwrap();
    for reading in 0..5 {
        let mut buffer = [0; 64];
        let count = match is_fixed {
            true => stream.read_exact(&mut buffer[..4]).await.map(|()| 4),
            false => stream.read(&mut buffer).await,
        };
        assert_eq!(buffer[..count.unwrap()], [reading; 4]);
    }
}

pub(super) async fn duplicate_is_applied_twice(is_fixed: bool) {
    let (applied, balance) = (Watched::<u64>::default(), Watched::<u64>::default());
    let total = balance.clone();
    let bank = server("bank", async move |id| {
        let bit = 1 << number(id);
        if applied.replace(applied.get() | bit) & bit == 0 || !is_fixed {
            total.set(total.get() + 1);
        }
        Some(String::new())
    });
    let _chaos = sim::chaos(&[bank], Faults::DATAGRAMS);
    for id in 0..10 {
        ask("bank", &id.to_string()).await;
    }
    settle().await;
    assert!(balance.get() <= 10);
}

pub(super) async fn old_update_overwrites_a_new_one(is_fixed: bool) {
    let mut version = 0;
    let cache = server("cache", async move |update| {
        let before = version;
        version = if is_fixed { version.max(number(update)) } else { number(update) };
        assert!(version >= before, "the cache went back in time");
        None
    });
    let _chaos = sim::chaos(&[cache], Faults::DELAY);
    let socket = UdpSocket::bind("0.0.0.0:0").await.unwrap();
    for version in 1..10 {
        socket.send_to(version.to_string().as_bytes(), "cache:1").await.unwrap();
        sleep(ms(100)).await;
    }
    settle().await;
}

/// It takes three faults.
pub(super) async fn third_failure_counts_as_success(is_fixed: bool) {
    let stored = Watched::<u64>::default();
    let seen = stored.clone();
    let db = server("db", async move |id| {
        stored.set(stored.get() | 1 << number(id));
        Some(String::new())
    });
    let _chaos = sim::chaos(&[db], Faults::DATAGRAMS.longest(ms(50)));
    for id in 0..4 {
        let mut failures = 0;
        while ask("db", &id.to_string()).await.is_none() && (is_fixed || failures < 2) {
            failures += 1;
        }
        assert!(seen.get() >> id & 1 == 1, "a write was reported as done");
    }
}
