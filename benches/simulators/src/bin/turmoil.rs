#[path = "../workloads.rs"]
mod workloads;

use std::net::SocketAddr;
use std::time::Duration;

use tokio::{spawn, time::sleep};
use turmoil::net::{TcpListener, TcpStream as Stream, UdpSocket};
use workloads::Program;

async fn address(host: usize) -> SocketAddr {
    SocketAddr::new(turmoil::lookup(format!("host{host}")), 1)
}

async fn send(socket: &UdpSocket, data: &[u8], target: SocketAddr) {
    socket.send_to(data, target).await.unwrap();
}

async fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> usize {
    socket.recv_from(buffer).await.unwrap().0
}

async fn finish(program: Program) -> turmoil::Result {
    program.await;
    Ok(())
}

/// Runs each program on a host of its own, until the last has ended.
fn simulate(others: Vec<Program>, last: Program, tick: Duration) {
    let (latency, count) = (Duration::from_millis(1), others.len());
    let mut sim = (turmoil::Builder::new().simulation_duration(Duration::from_secs(86_400)))
        .min_message_latency(latency)
        .max_message_latency(latency)
        .tick_duration(tick)
        .build();
    for (number, program) in others.into_iter().enumerate() {
        let program = std::cell::Cell::new(Some(program));
        sim.host(format!("host{number}"), move || finish(program.take().unwrap()));
    }
    sim.client(format!("host{count}"), finish(last));
    sim.run().unwrap();
}

fn main() {
    workloads::main();
}
