//! Thousands of connections at once.

use std::rc::Rc;

use fastrand::Rng;
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::prelude::*;
use phaseloop::spawn;
use phaseloop::time::sleep;
use rustix::process::{Resource, getrlimit};

use crate::limits::limit_descriptors;
use crate::log::ms;
use crate::pairs::*;
use crate::support::in_own_process;

const CONNECTIONS: u64 = 9_000;
const ROUNDS: u64 = 7;

fn resident_kib() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

async fn serve(listener: Rc<TcpListener>) {
    loop {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                if stream.write_all(&buffer[..count]).await.is_err() {
                    break;
                }
            }
        });
    }
}

/// Has random bytes echoed and compares each, or resets the connection and makes another.
async fn exchange(listener: Rc<TcpListener>, mut stream: TcpStream, seed: u64) -> TcpStream {
    let mut random = Rng::with_seed(seed);
    let is_bulky = seed.is_multiple_of(3001);
    let mut sent = vec![0; if is_bulky { 1 << 20 } else { random.usize(1..1500) }];
    random.fill(&mut sent);
    if !is_bulky && random.u8(..20) == 0 {
        stream.write_all(&sent).await.unwrap();
        stream.set_zero_linger().unwrap();
        drop(stream);
        stream = dial(&listener).await;
    }
    let (mut reader, mut writer) = stream.split();
    let read = async {
        let is_slow = is_bulky || random.u8(..10) == 0;
        for expected in sent.chunks(if is_slow { sent.len().div_ceil(4) } else { sent.len() }) {
            if is_slow {
                sleep(ms(random.u64(..10))).await;
            }
            let mut got = vec![0; expected.len()];
            reader.read_exact(&mut got).await.unwrap();
            assert!(got == expected, "wrong bytes for seed {seed}");
        }
    };
    futures::join!(writer.write_all(&sent), read).0.unwrap();
    stream
}

#[test]
fn thousands_of_connections_echo_every_byte_in_flat_memory() {
    let report =
        in_own_process("load::thousands_of_connections_echo_every_byte_in_flat_memory", || {
            limit_descriptors(None);
            let room = getrlimit(Resource::Nofile).current.map_or(u64::MAX, |most| most * 9 / 20);
            check(async {
                let listener = Rc::new(listener().await);
                spawn(serve(listener.clone()));
                let mut streams = Vec::new();
                for _ in 0..CONNECTIONS.min(room) {
                    streams.push(dial(&listener).await);
                }
                let mut resident = Vec::new();
                for round in 0..ROUNDS {
                    let seeded = streams.drain(..).zip(round * CONNECTIONS..);
                    let tasks: Vec<_> = seeded
                        .map(|(it, seed)| spawn(exchange(listener.clone(), it, seed)))
                        .collect();
                    for task in tasks {
                        streams.push(task.await.unwrap());
                    }
                    resident.push(resident_kib());
                }
                eprintln!(
                    "{} connections; resident KiB after each round: {resident:?}",
                    streams.len()
                );
                let (early, late) = resident.split_at(3);
                // The allocator alone moves it by up to a tenth.
                assert!(*late.last().unwrap() < early.iter().max().unwrap() * 5 / 4);
            });
        });
    eprint!("{}", report.unwrap_or_default());
}
