//! An echo server with one loop for each core. Each has a listener of its own on the same port,
//! and Linux spreads the connections among them.
//!
//! Run `cargo run --example loop_per_core -- 127.0.0.1:7000`.

use std::net::SocketAddr;
use std::{io, thread};

use phaseloop::net::{TcpListener, TcpSocket};

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn serve(core: usize, listener: TcpListener) {
    loop {
        match listener.accept().await {
            Ok((mut stream, client)) => {
                println!("loop {core} serves {client}");
                phaseloop::spawn(async move {
                    let (reader, mut writer) = stream.split();
                    futures::io::copy(reader, &mut writer).await
                });
            }
            Err(error) => eprintln!("accept: {error}"),
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut address = std::env::args().nth(1).as_deref().unwrap_or("127.0.0.1:0").trim().parse()?;
    let mut threads = Vec::new();
    for core in 0..thread::available_parallelism()?.get() {
        let listener = listen(address)?;
        // If the first was given any free port, the others share it.
        address = listener.local_addr()?;
        threads.push(thread::spawn(move || phaseloop::run(serve(core, listener))));
    }
    println!("{} loops are listening on {address}", threads.len());
    threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a loop panicked".into()))
}
