//! A key-value store on three nodes, with leader election and a log on disk, after Raft.
//!
//!     cargo run --example replicated_store                   # for real, on loopback
//!     cargo test --example replicated_store --features sim   # the same code, under chaos

mod client;
mod journal;
mod node;
#[cfg(all(test, feature = "sim"))]
mod simulation;

use std::io;

use journal::{Durability, Journal};
use node::Node;
use phaseloop::net::UdpSocket;

#[phaseloop::main(linger = false)]
async fn main() -> io::Result<()> {
    let (folder, mut sockets, mut members) = (tempfile::tempdir()?, Vec::new(), Vec::new());
    for _ in 0..3 {
        let socket = UdpSocket::bind("127.0.0.1:0").await?;
        members.push(socket.local_addr()?.to_string());
        sockets.push(socket);
    }
    let mut nodes = Vec::new();
    for (id, socket) in sockets.into_iter().enumerate() {
        let journal =
            Journal::open(&folder.path().join(id.to_string()), Durability::Synced).await?;
        nodes.push(phaseloop::spawn(Node::new(id, members.clone(), socket, journal).run()));
    }

    client::call(&members, "put colour blue").await?;
    println!("colour = {}", client::call(&members, "get colour").await?);
    // The first node has the shortest election timeout, and so is most likely the leader.
    nodes[0].abort();
    println!("without the first node, colour = {}", client::call(&members, "get colour").await?);
    Ok(())
}
