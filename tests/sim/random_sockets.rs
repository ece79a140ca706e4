//! Seeded sequences of operations, which must give the same results on the kernel and in a simulation.

use std::io::{self, ErrorKind};

use fastrand::Rng;
use phaseloop::io::Interest;
use phaseloop::net::{TcpStream, UdpSocket};
use phaseloop::prelude::AsyncWriteExt;
use phaseloop::testing::Runner;
use phaseloop::time::sleep;

use crate::sockets::pair;
use crate::support::{kind, ms};

type Results = Vec<(&'static str, usize, Result<Vec<u8>, ErrorKind>)>;

fn read_with(
    size: usize,
    read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<Vec<u8>> {
    let mut buffer = vec![0; size];
    read(&mut buffer).map(|count| buffer[..count].to_vec())
}

fn bytes(random: &mut Rng) -> Vec<u8> {
    Vec::from_iter((0..random.usize(..20)).map(|_| random.u8(..)))
}

async fn stream_step(
    random: &mut Rng,
    slot: &mut Option<TcpStream>,
) -> (&'static str, io::Result<Vec<u8>>) {
    let Some(stream) = slot else { return ("nothing", Ok(Vec::new())) };
    let done = |()| Vec::new();
    match random.u8(..16) {
        0..=4 => ("write", stream.try_write(&bytes(random)).map(|count| vec![count as u8])),
        5..=9 => ("read", read_with(random.usize(1..30), |buffer| stream.try_read(buffer))),
        10 => ("shutdown", stream.close().await.map(done)),
        11 => ("peer", stream.peer_addr().map(drop).map(done)),
        12 => ("error", stream.take_error().and_then(|error| error.map_or(Ok(()), Err)).map(done)),
        13 => {
            let ready =
                stream.ready(Interest::READABLE | Interest::WRITABLE | Interest::ERROR).await;
            ("ready", ready.map(|ready| format!("{ready:?}").into()))
        }
        14 => ("zero linger", stream.set_zero_linger().map(done)),
        _ => ("drop", Ok(slot.take().map(|_| vec![1]).unwrap_or_default())),
    }
}

async fn streams(seed: u64) -> Results {
    let (mut random, mut results) = (Rng::with_seed(seed), Vec::new());
    let mut ends = <[TcpStream; 2]>::from(pair().await.unwrap()).map(Some);
    for _ in 0..30 {
        let end = random.usize(..2);
        let (name, result) = stream_step(&mut random, &mut ends[end]).await;
        results.push((name, end, kind(result)));
        sleep(ms(1)).await;
    }
    results
}

async fn datagrams(seed: u64) -> Results {
    let (mut random, mut results, mut sockets) = (Rng::with_seed(seed), Vec::new(), Vec::new());
    for _ in 0..3 {
        sockets.push(UdpSocket::bind("127.0.0.1:0").await.unwrap());
    }
    for _ in 0..40 {
        let (own, other) = (random.usize(..3), sockets[random.usize(..3)].local_addr().unwrap());
        let (socket, sent) = (&sockets[own], |count| vec![count as u8]);
        let (name, result) = match random.u8(..12) {
            0..=3 => ("send to", socket.try_send_to(&bytes(&mut random), other).map(sent)),
            4 | 5 => ("send", socket.try_send(&bytes(&mut random)).map(sent)),
            6..=8 => ("receive", read_with(random.usize(..30), |buffer| socket.try_recv(buffer))),
            9 | 10 => ("peek", read_with(30, |buffer| socket.try_peek(buffer))),
            _ => ("connect", socket.connect(other).await.map(|()| Vec::new())),
        };
        results.push((name, own, kind(result)));
        sleep(ms(1)).await;
    }
    results
}

/// Linux delivers on loopback within the call that sends, unless it is very busy. So a difference
/// counts only if it comes again and again.
fn assert_alike<F: Future<Output = Results>>(operations: impl Fn(u64) -> F) {
    for seed in 0..300 {
        let simulated = Runner::new().simulate(true).run(|| operations(seed));
        let real = || Runner::new().start_paused(true).run(|| operations(seed));
        if !(0..5).any(|_| real() == simulated) {
            let real = real();
            let alike = real.iter().zip(&simulated).take_while(|(a, b)| a == b).count();
            let (real, simulated) = (&real[..=alike], &simulated[alike]);
            panic!(
                "seed {seed}: the kernel gave {real:?}, and the last was simulated as {simulated:?}"
            );
        }
    }
}

#[test]
fn streams_act_as_the_kernels_do() {
    assert_alike(streams);
}

#[test]
fn datagram_sockets_act_as_the_kernels_do() {
    assert_alike(datagrams);
}
