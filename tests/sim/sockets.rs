//! One suite of TCP and UDP tests, which runs on the real kernel and in a simulation.

use std::io::ErrorKind::*;
use std::io::{IoSlice, IoSliceMut, Result};

use phaseloop::io::Interest;
use phaseloop::net::{TcpListener, TcpSocket, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::time::{sleep, timeout};

use crate::support::{kind, ms, on_both};

const ANY: &str = "127.0.0.1:0";

pub(crate) async fn pair() -> Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind(ANY).await?;
    Ok((TcpStream::connect(listener.local_addr()?).await?, listener.accept().await?.0))
}

on_both! {
    async fn both_ends_know_both_addresses() {
        let listener = TcpListener::bind("0.0.0.0:0").await?;
        let client = TcpStream::connect(("127.0.0.1", listener.local_addr()?.port())).await?;
        let (server, from) = listener.accept().await?;
        assert_eq!((client.local_addr()?, client.peer_addr()?), (from, server.local_addr()?));
        assert_eq!(server.peer_addr()?, from);
    }

    async fn a_port_is_taken_until_its_listener_is_gone() {
        let listener = TcpListener::bind(ANY).await?;
        let address = listener.local_addr()?;
        assert_eq!(kind(TcpListener::bind(address).await.map(drop)), Err(AddrInUse));
        assert_eq!(kind(TcpListener::bind(("0.0.0.0", address.port())).await.map(drop)), Err(AddrInUse));
        let _ends = (TcpStream::connect(address).await?, listener.accept().await?);
        drop(listener);
        TcpListener::bind(address).await?;
    }

    async fn a_port_can_be_shared_on_request() {
        let share = |address| {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseport(true)?;
            socket.bind(address).and_then(|()| socket.listen(8))
        };
        let first = share(ANY.parse().unwrap())?;
        share(first.local_addr()?)?;
    }

    async fn a_socket_that_does_not_listen_refuses() {
        let deaf = TcpSocket::new_v4()?;
        deaf.bind(ANY.parse().unwrap())?;
        assert_eq!(kind(deaf.bind(ANY.parse().unwrap())), Err(InvalidInput));
        assert_eq!(kind(TcpStream::connect(deaf.local_addr()?).await.map(drop)), Err(ConnectionRefused));
    }

    async fn a_full_backlog_is_silent_and_a_closed_one_resets() {
        let socket = TcpSocket::new_v4()?;
        socket.bind(ANY.parse().unwrap())?;
        let listener = socket.listen(0)?;
        let mut first = TcpStream::connect(listener.local_addr()?).await?;
        assert!(timeout(ms(20), TcpStream::connect(listener.local_addr()?)).await.is_err());
        drop(listener);
        assert_eq!(kind(first.read(&mut [0]).await), Err(ConnectionReset));
    }

    async fn half_a_close_leaves_the_other_way_open() {
        let (mut client, mut server) = pair().await?;
        client.write_all(b"question").await?;
        client.close().await?;
        assert_eq!(kind(client.write(b"x").await), Err(BrokenPipe));
        assert_eq!(server.read_to_end(&mut Vec::new()).await?, 8);
        assert!(server.ready(Interest::READABLE).await?.is_read_closed());
        server.write_all(b"answer").await?;
        drop(server);
        assert_eq!(client.read_to_end(&mut Vec::new()).await?, 6);
    }

    async fn a_close_with_unread_data_resets_after_what_was_sent() {
        let (mut client, mut server) = pair().await?;
        client.write_all(b"unread").await?;
        server.peek(&mut [0]).await?;
        server.write_all(b"last").await?;
        drop(server);
        client.ready(Interest::ERROR).await?;
        assert_eq!(kind(client.read(&mut [0; 8]).await), Ok(4));
        assert_eq!(kind(client.read(&mut [0; 8]).await), Err(ConnectionReset));
        assert_eq!(kind(client.read(&mut [0; 8]).await), Ok(0));
        assert_eq!(kind(client.write(b"x").await), Err(BrokenPipe));
        assert_eq!(kind(client.peer_addr()), Err(NotConnected));
    }

    async fn a_write_to_a_closed_peer_works_once() {
        let (mut client, _) = pair().await?;
        assert_eq!(client.read(&mut [0]).await?, 0);
        assert_eq!(client.write(b"x").await?, 1);
        client.ready(Interest::ERROR).await?;
        assert_eq!(kind(client.write(b"x").await), Err(BrokenPipe));
    }

    async fn zero_linger_resets() {
        let (mut client, server) = pair().await?;
        server.set_nodelay(true)?;
        server.set_zero_linger()?;
        assert!(server.nodelay()? && server.linger()? == Some(ms(0)));
        drop(server);
        assert_eq!(kind(client.read(&mut [0]).await), Err(ConnectionReset));
    }

    async fn a_writer_waits_for_its_reader() {
        let (mut client, mut server) = pair().await?;
        let (chunk, mut sent) = (vec![7; 1 << 16], 0);
        while let Ok(count) = timeout(ms(20), client.write(&chunk)).await {
            sent += count?;
            assert!(sent < 64 << 20);
        }
        let (mut all, last) = (vec![0; sent + 1], async { client.write_all(b"!").await });
        futures::try_join!(server.read_exact(&mut all), last)?;
        assert_eq!(all[sent - 1..], [7, b'!']);
    }

    async fn slices_peeks_and_tries_see_one_stream() {
        let (mut client, mut server) = pair().await?;
        assert_eq!(kind(server.try_read(&mut [0])), Err(WouldBlock));
        assert_eq!(client.write(b"").await?, 0);
        assert_eq!(client.write_vectored(&[b"ab", &b""[..], b"cde"].map(IoSlice::new)).await?, 5);
        let (mut first, mut second) = ([0; 3], [0; 3]);
        assert_eq!((server.peek(&mut first).await?, first), (3, *b"abc"));
        assert_eq!(server.read_vectored(&mut [&mut first, &mut second].map(|it| IoSliceMut::new(it))).await?, 5);
        assert_eq!([first, second], [*b"abc", *b"de\0"]);
    }

    async fn datagrams_keep_their_bounds() {
        let (sender, receiver) = (UdpSocket::bind(ANY).await?, UdpSocket::bind(ANY).await?);
        let (target, mut buffer) = (receiver.local_addr()?, [0; 3]);
        for datagram in [&b"too long"[..], b"", b"ok"] {
            assert_eq!(sender.send_to(datagram, target).await?, datagram.len());
        }
        assert_eq!(receiver.peek_sender().await?, sender.local_addr()?);
        for count in [3, 0, 2] {
            assert_eq!(receiver.recv_from(&mut buffer).await?, (count, sender.local_addr()?));
        }
        let too_large = sender.send_to(&[0; 65_508], target).await.unwrap_err();
        assert_eq!(too_large.raw_os_error(), Some(libc::EMSGSIZE));
        assert_eq!(sender.send(b"x").await.unwrap_err().raw_os_error(), Some(libc::EDESTADDRREQ));
        assert_eq!(kind(sender.peer_addr()), Err(NotConnected));
    }

    async fn a_connected_datagram_socket_hears_only_its_peer_and_of_refusals() {
        let [socket, peer, stranger] = [UdpSocket::bind(ANY).await?, UdpSocket::bind(ANY).await?, UdpSocket::bind(ANY).await?];
        socket.connect(peer.local_addr()?).await?;
        stranger.connect(socket.local_addr()?).await?;
        stranger.send(b"stranger").await?;
        assert_eq!(kind(stranger.recv(&mut [0]).await), Err(ConnectionRefused));
        peer.send_to(b"peer", socket.local_addr()?).await?;
        assert_eq!(socket.recv(&mut [0; 16]).await?, 4);
    }

    async fn a_full_receiver_loses_datagrams_silently() {
        let socket = UdpSocket::bind(ANY).await?;
        for _ in 0..1000 {
            socket.send_to(&[0; 60_000], socket.local_addr()?).await?;
        }
        sleep(ms(1)).await;
        let kept = std::iter::from_fn(|| socket.try_recv(&mut [0]).ok()).count();
        assert!((1..1000).contains(&kept), "{kept}");
    }
}
