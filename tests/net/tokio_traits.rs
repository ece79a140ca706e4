//! The `tokio` feature.

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::pairs::*;

#[test]
fn a_read_appends_and_initialises_only_what_it_fills() {
    check(async {
        let (mut client, mut server) = tcp_pair().await;
        poll_fn(|cx| Pin::new(&mut client).poll_write(cx, b"cd")).await.unwrap();
        let mut storage = [MaybeUninit::uninit(); 64];
        let mut buffer = ReadBuf::uninit(&mut storage);
        buffer.put_slice(b"ab");
        poll_fn(|cx| server.poll_peek(cx, &mut buffer)).await.unwrap();
        poll_fn(|cx| Pin::new(&mut server).poll_read(cx, &mut buffer)).await.unwrap();
        assert_eq!((buffer.filled(), buffer.initialized().len()), (&b"abcdcd"[..], 6));

        poll_fn(|cx| Pin::new(&mut client).poll_shutdown(cx)).await.unwrap();
        poll_fn(|cx| Pin::new(&mut server).poll_read(cx, &mut buffer)).await.unwrap();
        assert_eq!(buffer.filled().len(), 6);
    });
}

#[test]
fn datagrams_append_to_a_vector() {
    check(async {
        let (socket, mut all) = (udp().await, b"a".to_vec());
        all.reserve(8);
        assert_eq!(waited(socket.recv_buf(&mut all), socket.send(b"bc")).await.unwrap(), 2);
        assert_eq!(all, b"abc");
    });
}
