//! Each workload, written once over what a simulator's program defines. Latency is 1 ms.

use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Stream, TcpListener, UdpSocket, address, receive, send, simulate, sleep, spawn};

pub type Program = Pin<Box<dyn Future<Output = ()> + Send>>;

pub struct Workload {
    name: &'static str,
    operation: &'static str,
    target: f64,
    /// Returns how many operations it made.
    run: fn() -> usize,
}

const MILLISECOND: Duration = Duration::from_millis(1);

const WORKLOADS: [Workload; 6] = [
    Workload {
        name: "Ping-pong, 64 bytes",
        operation: "Round trip",
        target: 1.5,
        run: || requests(1, 20_000),
    },
    Workload {
        name: "5 hosts, 50 ms heartbeats, 10 minutes",
        operation: "Datagram",
        target: 2.0,
        run: || heartbeats(5, 4, 50, 12_000),
    },
    Workload {
        name: "100 idle hosts, 60 s",
        operation: "Datagram",
        target: 2.0,
        run: || heartbeats(100, 1, 1000, 60),
    },
    Workload { name: "16 MiB in 64 KiB writes", operation: "MiB", target: 1.0, run: bulk },
    Workload {
        name: "Three hosts, two requests",
        operation: "Simulation",
        target: 2.0,
        run: || (0..500).map(|_| short_run()).sum(),
    },
    Workload {
        name: "Connect, round trip, close",
        operation: "Connection",
        target: 2.0,
        run: || requests(5000, 1),
    },
];

fn server(serve: fn(Stream) -> Program) -> Program {
    Box::pin(async move {
        let listener = TcpListener::bind("0.0.0.0:1").await.unwrap();
        loop {
            spawn(serve(listener.accept().await.unwrap().0));
        }
    })
}

fn echo(mut stream: Stream) -> Program {
    Box::pin(async move {
        let mut message = [0; 64];
        while stream.read_exact(&mut message).await.is_ok() {
            stream.write_all(&message).await.unwrap();
            stream.flush().await.unwrap();
        }
    })
}

async fn call(host: usize, connections: usize, round_trips: usize) {
    // The servers may start after the client.
    sleep(MILLISECOND * 10).await;
    let (server, mut reply) = (address(host).await, [0; 64]);
    for _ in 0..connections {
        let mut stream = Stream::connect(server).await.unwrap();
        for _ in 0..round_trips {
            stream.write_all(&[7; 64]).await.unwrap();
            stream.flush().await.unwrap();
            stream.read_exact(&mut reply).await.unwrap();
        }
    }
    assert_eq!(reply, [7; 64]);
}

fn requests(connections: usize, round_trips: usize) -> usize {
    simulate(vec![server(echo)], Box::pin(call(0, connections, round_trips)), MILLISECOND);
    connections * round_trips
}

pub fn short_run() -> usize {
    let client = async {
        call(0, 1, 1).await;
        call(1, 1, 1).await;
    };
    simulate(vec![server(echo), server(echo)], Box::pin(client), MILLISECOND);
    1
}

/// Each host sends to the next `fan_out` once a period, and takes as many datagrams.
pub fn heartbeats(hosts: usize, fan_out: usize, period: u32, beats: u32) -> usize {
    let period = MILLISECOND * period;
    let node = |host: usize| -> Program {
        Box::pin(async move {
            let (socket, mut peers) = (UdpSocket::bind("0.0.0.0:1").await.unwrap(), Vec::new());
            for step in 1..=fan_out {
                peers.push(address((host + step) % hosts).await);
            }
            for _ in 0..beats {
                sleep(period).await;
                for peer in &peers {
                    send(&socket, b"heartbeat", *peer).await;
                }
                for _ in &peers {
                    assert_eq!(receive(&socket, &mut [0; 16]).await, 9);
                }
            }
            // A socket that closed now would refuse the last beats of a slower host.
            sleep(period * 2).await;
        })
    };
    // A tick as long as the period gives up the latency, and is turmoil's best.
    simulate((0..hosts - 1).map(node).collect(), node(hosts - 1), period);
    hosts * fan_out * beats as usize
}

fn bulk() -> usize {
    const MEBIBYTES: usize = 16;
    let sink: fn(Stream) -> Program = |mut stream| {
        Box::pin(async move {
            let (mut buffer, mut left) = (vec![0; 64 << 10], MEBIBYTES << 20);
            while left > 0 {
                left -= stream.read(&mut buffer).await.unwrap();
            }
            stream.write_all(b"!").await.unwrap();
            stream.flush().await.unwrap();
        })
    };
    let client = async {
        sleep(MILLISECOND * 10).await;
        let (mut stream, chunk) =
            (Stream::connect(address(0).await).await.unwrap(), vec![7; 64 << 10]);
        for _ in 0..MEBIBYTES * 16 {
            stream.write_all(&chunk).await.unwrap();
            stream.flush().await.unwrap();
        }
        stream.read_exact(&mut [0]).await.unwrap();
    };
    simulate(vec![server(sink)], Box::pin(client), MILLISECOND);
    MEBIBYTES
}

/// By a raw system call, since madsim replaces `clock_gettime`.
fn processor_nanos() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe {
        libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time)
    };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The least nanoseconds for an operation in several runs, with their setting up and tearing down.
pub fn time(run: impl Fn() -> usize) -> f64 {
    let once = |_| {
        let (began, operations) = (processor_nanos(), run());
        (processor_nanos() - began) / operations as f64
    };
    (0..7).map(once).fold(f64::MAX, f64::min)
}

/// Times the workload that the argument names, or lists them.
pub fn main() {
    // SAFETY: no other thread is running. Page faults would otherwise make up most of some rows.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
    }
    match std::env::args().nth(1) {
        Some(name) => println!(
            "{:.0}",
            time(WORKLOADS.iter().find(|it| it.name == name).expect("no such workload").run)
        ),
        None => {
            WORKLOADS.iter().for_each(|it| println!("{}|{}|{}", it.name, it.operation, it.target))
        }
    }
}
