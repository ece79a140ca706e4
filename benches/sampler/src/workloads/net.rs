//! Sockets on loopback, with both ends on the one runtime.
//!
//! The server's end always closes first. That keeps `TIME_WAIT` on the listener's port, so that
//! sample after sample does not use up the machine's ephemeral ports.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::pin::pin;

use futures_util::future::{Either, select};

use super::{FAR_OFF, drive, fan_out};
use crate::job::{Job, Report};
use crate::runtime::{Buffer, Needs, Net, Timers};
use crate::support::future::self_wake;
use crate::support::latch;
use crate::support::measure::rounds;

const ANY_PORT: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));
const MESSAGE: usize = 64;

pub fn run<R: Net>(job: Job) -> Report {
    match job.workload {
        "echo" => drive::<R>(job, Needs::Io, echo::<R>(job)),
        "bulk" => drive::<R>(job, Needs::Io, bulk::<R>(job)),
        "udp" => drive::<R>(job, Needs::Io, udp::<R>(job)),
        "accept" => drive::<R>(job, Needs::Io, accept::<R>(job)),
        "select" => drive::<R>(job, Needs::Io, select_idle::<R>(job)),
        _ => job.unsupported(),
    }
}

/// Leaves one task waiting on a silent socket and another on a far-off timer.
pub async fn register_idle_sources<R: Net + Timers>() {
    let (socket, _) = R::bind_udp(ANY_PORT).await;
    latch::expect(2);
    R::detach(async move {
        latch::arrive();
        R::receive(&socket, buffer(MESSAGE)).await;
    });
    R::detach(async {
        latch::arrive();
        R::sleep(FAR_OFF).await;
    });
    latch::all_arrived().await;
}

/// Each pass starts an `accept` that nobody answers, and gives it up when other work is ready.
async fn select_idle<R: Net>(job: Job) -> Report {
    let (listener, _) = R::listen(ANY_PORT).await;
    rounds(job, 1000, async || {
        for _ in 0..1000 {
            let (work, client) = (pin!(self_wake()), pin!(R::accept(&listener)));
            assert!(matches!(select(work, client).await, Either::Left(_)));
        }
    })
    .await
}

fn buffer(size: usize) -> Buffer {
    vec![0; size].into()
}

/// The client's and the server's end of a new connection.
async fn pair<R: Net>(listener: &R::Listener, address: SocketAddr) -> (R::Stream, R::Stream) {
    let ends = (R::connect(address).await, R::accept(listener).await);
    R::set_nodelay(&ends.0);
    R::set_nodelay(&ends.1);
    ends
}

/// The client's end of a connection on which each message gets one reply.
pub(super) struct Client<R: Net> {
    stream: R::Stream,
    message: Buffer,
    reply: Buffer,
}

impl<R: Net> Client<R> {
    /// Opens `count` connections, each served by a task that answers a number with `respond`.
    pub(super) async fn connect_all<F: Future<Output = u8> + 'static>(
        count: usize,
        respond: impl Fn(u8) -> F + Copy + 'static,
    ) -> Vec<Self> {
        let (listener, address) = R::listen(ANY_PORT).await;
        let mut clients = Vec::new();
        for _ in 0..count {
            let (stream, served) = pair::<R>(&listener, address).await;
            R::detach(serve::<R, F>(served, respond));
            clients.push(Client { stream, message: buffer(MESSAGE), reply: buffer(MESSAGE * 2) });
        }
        clients
    }

    pub(super) async fn ask(&mut self, number: u8) -> u8 {
        self.message[1] = number;
        assert_eq!(self.exchange().await, MESSAGE);
        self.reply[1]
    }

    pub(super) async fn hang_up(mut self) {
        self.message[0] = GOODBYE;
        assert_eq!(self.exchange().await, 0);
    }

    async fn exchange(&mut self) -> usize {
        self.message = R::write_all(&mut self.stream, std::mem::take(&mut self.message)).await;
        let length;
        (length, self.reply) = R::read(&mut self.stream, std::mem::take(&mut self.reply)).await;
        length
    }
}

/// As a message's first byte, asks the server to close.
const GOODBYE: u8 = 1;

/// Reads go into a buffer with room to spare, as in a real server. A runtime may take the short
/// read as a sign that the socket is drained.
async fn serve<R: Net, F: Future<Output = u8>>(mut stream: R::Stream, respond: impl Fn(u8) -> F) {
    let (mut request, mut reply) = (buffer(MESSAGE * 2), buffer(MESSAGE));
    loop {
        let length;
        (length, request) = R::read(&mut stream, request).await;
        assert_eq!(length, MESSAGE);
        if request[0] == GOODBYE {
            return;
        }
        reply[1] = respond(request[1]).await;
        reply = R::write_all(&mut stream, reply).await;
    }
}

/// Round trips of 64 bytes on `size` connections at once.
async fn echo<R: Net>(job: Job) -> Report {
    let trips = job.share_of(500, 2);
    let mut clients = Client::<R>::connect_all(job.size, std::future::ready).await;
    let talk = |mut client: Client<R>| async move {
        for n in 1..=trips {
            assert_eq!(client.ask(n as u8).await, n as u8);
        }
        client
    };
    let report = rounds(job, trips * job.size, async || {
        let talking: Vec<_> = clients.drain(..).map(|client| R::spawn(talk(client))).collect();
        for client in talking {
            clients.push(client.await);
        }
    })
    .await;
    for client in clients {
        client.hang_up().await;
    }
    report
}

/// Time per 64 KiB block down one connection.
async fn bulk<R: Net>(job: Job) -> Report {
    const BLOCK: usize = 64 * 1024;
    const BLOCKS: usize = 256;
    let (listener, address) = R::listen(ANY_PORT).await;
    let (mut reader, writer) = pair::<R>(&listener, address).await;
    let mut writer = Some(writer);
    let mut received = buffer(BLOCK);
    rounds(job, BLOCKS, async || {
        let mut stream = writer.take().unwrap();
        let writing = R::spawn(async move {
            let mut block = buffer(BLOCK);
            for n in 0..BLOCKS {
                block[BLOCK - 1] = n as u8;
                block = R::write_all(&mut stream, block).await;
            }
            stream
        });
        let (mut total, mut length) = (0, 0);
        while total < BLOCK * BLOCKS {
            (length, received) = R::read(&mut reader, std::mem::take(&mut received)).await;
            assert_ne!(length, 0, "closed early");
            total += length;
        }
        assert_eq!((total, received[length - 1]), (BLOCK * BLOCKS, (BLOCKS - 1) as u8));
        writer = Some(writing.await);
    })
    .await
}

/// Round trips of a 64-byte datagram.
async fn udp<R: Net>(job: Job) -> Report {
    let (client, client_address) = R::bind_udp(ANY_PORT).await;
    let (server, server_address) = R::bind_udp(ANY_PORT).await;
    R::detach(async move {
        let mut message = buffer(MESSAGE);
        loop {
            message = R::receive(&server, message).await;
            message[0] += 1;
            message = R::send_to(&server, message, client_address).await;
        }
    });
    rounds(job, 100, async || {
        let mut message = buffer(MESSAGE);
        for _ in 0..100 {
            message = R::send_to(&client, message, server_address).await;
            message = R::receive(&client, message).await;
        }
        assert_eq!(message[0], 100);
    })
    .await
}

/// `size` clients connect, and each waits for the server to accept and close.
async fn accept<R: Net>(job: Job) -> Report {
    let (listener, address) = R::listen(ANY_PORT).await;
    R::detach(async move {
        loop {
            drop(R::accept(&listener).await);
        }
    });
    let visit = || async move { R::read(&mut R::connect(address).await, buffer(1)).await.0 };
    rounds(job, job.size, async || {
        assert_eq!(fan_out(job.size, |_| R::spawn(visit())).await, 0);
    })
    .await
}
