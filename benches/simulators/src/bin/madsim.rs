#[path = "../workloads.rs"]
mod workloads;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use madsim::net::{TcpListener, TcpStream as Stream, UdpSocket};
use madsim::{runtime::Runtime, task::spawn, time::sleep};
use workloads::Program;

fn ip(host: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(0x0a00_0001 + host as u32)
}

async fn address(host: usize) -> SocketAddr {
    (ip(host), 1).into()
}

async fn send(socket: &UdpSocket, data: &[u8], target: SocketAddr) {
    socket.send_to(target, data).await.unwrap();
}

async fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> usize {
    socket.recv_from(buffer).await.unwrap().0
}

/// Runs each program on a host of its own, until the last has ended.
fn simulate(others: Vec<Program>, last: Program, _tick: Duration) {
    let (mut config, latency) = (madsim::Config::default(), Duration::from_millis(1));
    config.net.send_latency = latency..latency + Duration::from_nanos(1);
    let runtime = Runtime::with_seed_and_config(0, config);
    let start =
        |(number, program)| runtime.create_node().ip(ip(number).into()).build().spawn(program);
    let mut tasks = Vec::from_iter(others.into_iter().chain([last]).enumerate().map(start));
    runtime.block_on(tasks.pop().unwrap()).unwrap();
}

fn main() {
    workloads::main();
}
