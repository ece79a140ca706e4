#[path = "../workloads.rs"]
mod workloads;

use std::net::SocketAddr;
use std::time::Duration;

use phaseloop::net::{TcpListener, TcpStream as Stream, UdpSocket, lookup_host};
use phaseloop::{sim, spawn, testing::Runner, time::sleep};
use workloads::Program;

async fn address(host: usize) -> SocketAddr {
    lookup_host((format!("host{host}"), 1)).await.unwrap().next().unwrap()
}

async fn send(socket: &UdpSocket, data: &[u8], target: SocketAddr) {
    socket.send_to(data, target).await.unwrap();
}

async fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> usize {
    socket.recv_from(buffer).await.unwrap().0
}

/// Runs each program on a host of its own, until the last has ended.
fn simulate(others: Vec<Program>, last: Program, _tick: Duration) {
    let mut programs = Some(Vec::from_iter(others.into_iter().chain([last])));
    Runner::new().simulate(true).run(|| {
        let programs = programs.take().unwrap().into_iter().enumerate();
        async {
            let start =
                |(number, program)| sim::host(&format!("host{number}"), || async {}).spawn(program);
            Vec::from_iter(programs.map(start)).pop().unwrap().await.unwrap();
        }
    });
}

fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn print_scale() {
    for (hosts, period) in [(100, 1000), (100, 3_600_000), (1000, 1000), (10_000, 1000)] {
        let nanos = workloads::time(|| workloads::heartbeats(hosts, 1, period, 60));
        println!("\n{hosts} hosts, a heartbeat every {period} ms: {nanos:.0} ns a datagram");
    }
    let [before, after] = [1000, 100_000].map(|runs| {
        (0..runs).for_each(|_| _ = workloads::short_run());
        resident_kib()
    });
    println!("\n100,000 runs add {} KiB", after.saturating_sub(before));
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("scale") => print_scale(),
        _ => workloads::main(),
    }
}
