//! Sockets away from the loop that made them.

use std::thread;

use futures::FutureExt;
use phaseloop::net::*;
use phaseloop::prelude::{AsyncReadExt, AsyncWriteExt};
use phaseloop::spawn_blocking;

use crate::pairs::*;

#[test]
fn sockets_and_their_futures_are_send_and_sync() {
    fn shareable(_: impl Send + Sync) {}
    check(async {
        let (listener, (stream, _), udp) = (listener().await, tcp_pair().await, udp().await);
        shareable((
            TcpListener::bind(""),
            TcpStream::connect(""),
            UdpSocket::bind(""),
            lookup_host(""),
        ));
        shareable((
            listener.accept(),
            stream.readable(),
            stream.peek(&mut []),
            udp.send_to(b"", ""),
        ));
        #[cfg(unix)]
        shareable((UnixStream::connect(""), UnixDatagram::pair(), unix::pipe::pipe()));
        shareable(udp.recv_from(&mut []));
        shareable((listener, stream.into_split(), udp));
    });
}

#[test]
fn a_stream_that_has_waited_here_works_on_another_loop() {
    check(async {
        for (mut writer, mut reader) in every_stream().await {
            assert!(reader.read(&mut [0]).now_or_never().is_none());
            let there = spawn_blocking(move || {
                check(async move { reader.read_to_end(&mut Vec::new()).await.unwrap() })
            });
            writer.write_all(&vec![1; 1 << 20]).await.unwrap();
            drop(writer);
            assert_eq!(there.await.unwrap(), 1 << 20);
        }
    });
}

#[test]
fn the_halves_of_a_stream_work_on_two_loops_at_once() {
    const SIZE: usize = 8 << 20;
    check(async {
        let (client, mut server) = tcp_pair().await;
        let (mut reader, mut writer) = client.into_split();
        let there = thread::spawn(move || check(writer.write_all(&vec![7; SIZE])).unwrap());
        phaseloop::spawn(async move {
            let (reader, mut writer) = server.split();
            futures::io::copy(reader, &mut writer).await
        });
        assert_eq!(reader.read_to_end(&mut Vec::new()).await.unwrap(), SIZE);
        there.join().unwrap();
    });
}

#[test]
#[cfg(unix)]
fn a_reader_that_is_out_of_budget_goes_on_when_the_writer_moves() {
    check(async {
        let (client, mut server) = UnixStream::pair().unwrap();
        let (mut reader, mut writer) = client.into_split();
        server.write_all(&[0; 1000]).await.unwrap();
        // The news of the move is delivered after the task that has just run out of budget.
        let reading = phaseloop::spawn(async move {
            for _ in 0..1000 {
                reader.read_exact(&mut [0]).await.unwrap();
            }
        });
        thread::spawn(move || check(writer.write_all(b"x"))).join().unwrap().unwrap();
        reading.await.unwrap();
    });
}

#[test]
fn without_a_loop_waiting_fails_and_trying_works() {
    let (listener, (mut client, server)) = check(async { (listener().await, tcp_pair().await) });
    let errors = [
        listener.accept().now_or_never().unwrap().unwrap_err(),
        client.read(&mut [0]).now_or_never().unwrap().unwrap_err(),
        client.readable().now_or_never().unwrap().unwrap_err(),
        TcpStream::connect(listener.local_addr().unwrap()).now_or_never().unwrap().unwrap_err(),
        TcpListener::bind("localhost:0").now_or_never().unwrap().unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("needs a phaseloop event loop"), "{error}");
    }
    assert_eq!(server.try_write(b"x").unwrap(), 1);
    assert_eq!(check(client.read(&mut [0; 8])).unwrap(), 1);
}
