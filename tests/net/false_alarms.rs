//! The loop sleeps when the system says "ready" and the operation would still block.
#![cfg(target_os = "linux")]

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};

use futures::FutureExt;
use phaseloop::io::{Async, Interest};
use phaseloop::net::{TcpStream, UdpSocket};
use phaseloop::prelude::{AsyncReadExt, AsyncWriteExt};
use phaseloop::spawn;
use phaseloop::time::{sleep, timeout};
use rustix::net::{RecvFlags, SendFlags};

use crate::log::ms;
use crate::pairs::*;

/// A loop that spins takes thousands of turns in this time.
async fn assert_sleeps(what: &str, future: impl Future) {
    let (result, turns) = count_turns(timeout(ms(60), future)).await;
    assert!(result.is_err(), "{what} ended");
    assert!(turns < 20, "{what} took {turns} turns");
}

async fn pair_with_an_urgent_byte() -> (TcpStream, TcpStream) {
    let (client, server) = tcp_pair().await;
    rustix::net::send(&client, b"!", SendFlags::OOB).unwrap();
    (client, server)
}

/// The socket's own error has been taken, so only the queue is left.
async fn socket_with_a_queued_error() -> UdpSocket {
    let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
    let (on, size) = (1, size_of::<libc::c_int>() as libc::socklen_t);
    // SAFETY: the option is an `int`, and the socket is open.
    let set = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_IP,
            libc::IP_RECVERR,
            (&raw const on).cast(),
            size,
        )
    };
    assert_eq!(set, 0);
    // A socket that is connected to itself refuses everybody else.
    let deaf = udp().await;
    socket.send_to(b"x", deaf.local_addr().unwrap()).await.unwrap();
    socket.ready(Interest::ERROR).await.unwrap();
    assert!(socket.take_error().unwrap().is_some());
    socket
}

fn take_queued_error(socket: impl AsFd) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, &mut [0; 8], RecvFlags::ERRQUEUE)?.0)
}

#[test]
fn an_urgent_byte_wakes_no_reader_and_hides_no_data() {
    check(async {
        let (_client, server) = pair_with_an_urgent_byte().await;
        assert_sleeps("peek", server.peek(&mut [0; 8])).await;
        assert_sleeps("ready", server.ready(Interest::READABLE)).await;
        assert!(server.ready(Interest::PRIORITY).await.unwrap().is_priority());

        let (mut client, mut server) = pair_with_an_urgent_byte().await;
        assert_sleeps("peek", server.peek(&mut [0; 8])).await;
        for byte in 0..3 {
            client.write_all(&[byte, byte]).await.unwrap();
            for _ in 0..2 {
                let mut got = [9];
                server.read_exact(&mut got).await.unwrap();
                assert_eq!(got, [byte]);
            }
        }
    });
}

#[test]
fn an_urgent_byte_does_not_keep_an_async_readable() {
    check(async {
        let (_client, server) = pair_with_an_urgent_byte().await;
        let server = Async::new(server.into_std().unwrap()).unwrap();
        let peek = async {
            while server.get_ref().peek(&mut [0]).is_err() {
                server.readable().await.unwrap();
            }
        };
        assert_sleeps("readable", peek).await;
    });
}

#[test]
fn an_error_queue_wakes_no_receiver_and_hides_neither_data_nor_the_error() {
    check(async {
        let socket = socket_with_a_queued_error().await;
        assert_sleeps("recv", socket.recv(&mut [0; 8])).await;
        let by_hand = async {
            while socket.try_recv(&mut [0; 8]).is_err() {
                socket.readable().await.unwrap();
            }
        };
        assert_sleeps("readable", by_hand).await;
        let custom = socket.async_io(Interest::READABLE, || socket.try_recv(&mut [0; 8]));
        assert_sleeps("async_io", custom).await;
        let duplicate =
            Async::new(std::net::UdpSocket::from(socket.as_fd().try_clone_to_owned().unwrap()));
        assert_sleeps("read_with", duplicate.unwrap().read_with(|it| it.recv(&mut [0; 8]))).await;

        let send = socket.send_to(b"data", socket.local_addr().unwrap());
        assert_eq!(waited(socket.recv(&mut [0; 8]), send).await.unwrap(), 4);
        assert_sleeps("recv", socket.recv(&mut [0; 8])).await;
        assert!(socket.ready(Interest::READABLE | Interest::ERROR).await.unwrap().is_error());
        assert_eq!(
            socket.async_io(Interest::ERROR, || take_queued_error(&socket)).await.unwrap(),
            1
        );
    });
}

#[test]
fn an_error_that_is_not_in_the_queue_does_not_wake_its_reader_for_ever() {
    check(async {
        let (socket, deaf) = (UdpSocket::bind(ANY_PORT).await.unwrap(), udp().await);
        socket.connect(deaf.local_addr().unwrap()).await.unwrap();
        socket.send(b"x").await.unwrap();
        assert_sleeps("async_io", socket.async_io(Interest::ERROR, || take_queued_error(&socket)))
            .await;
    });
}

#[test]
fn a_datagram_socket_that_was_shut_down_lets_its_receivers_sleep() {
    check(async {
        let (socket, _peer) = std::os::unix::net::UnixDatagram::pair().unwrap();
        socket.shutdown(Shutdown::Read).unwrap();
        let socket = phaseloop::net::UnixDatagram::from_std(socket).unwrap();
        let (first, second) = (&mut [0; 8], &mut [0; 8]);
        assert_sleeps("recv", futures::future::join(socket.recv(first), socket.recv(second))).await;

        let socket = udp().await;
        rustix::net::shutdown(&socket, rustix::net::Shutdown::Read).unwrap();
        let by_hand = async {
            while socket.try_recv(&mut [0; 8]).is_err() {
                socket.ready(Interest::READABLE).await.unwrap();
            }
        };
        assert_sleeps("ready", by_hand).await;
    });
}

#[test]
fn waiting_only_for_an_error_sleeps_through_data_and_leaves_it_to_be_read() {
    check(async {
        let (client, mut server) = tcp_pair().await;
        client.try_write(b"unread").unwrap();
        assert_sleeps("ready", server.ready(Interest::ERROR)).await;
        assert_eq!(server.read(&mut [0; 8]).await.unwrap(), 6);
        client.set_zero_linger().unwrap();
        spawn(sleep(ms(5)).map(|()| drop(client)));
        assert!(server.ready(Interest::ERROR).await.unwrap().is_error());
    });
}

#[test]
fn a_leaked_watcher_harms_no_later_owner_of_its_number() {
    crate::support::in_own_process(
        "false_alarms::a_leaked_watcher_harms_no_later_owner_of_its_number",
        || {
            check(async {
                let (old, mut old_peer) = std::os::unix::net::UnixStream::pair().unwrap();
                let (number, _kept_open) = (old.as_raw_fd(), old.try_clone().unwrap());
                let leaked = Async::new(&old).unwrap();
                assert!(leaked.readable().now_or_never().is_none());
                std::mem::forget(leaked);
                drop(old);

                let (new, new_peer) = std::os::unix::net::UnixStream::pair().unwrap();
                assert_eq!(new.as_raw_fd(), number);
                let mut new = phaseloop::net::UnixStream::from_std(new).unwrap();
                let buffer = &mut [0; 8];
                let mut read = new.read(buffer);
                assert!(futures::poll!(&mut read).is_pending());
                io::Write::write_all(&mut old_peer, b"old").unwrap();
                assert_sleeps("read", &mut read).await;
                io::Write::write_all(&mut &new_peer, b"!").unwrap();
                assert_eq!(read.await.unwrap(), 1);
                assert_eq!((&_kept_open).read(&mut [0; 8]).unwrap(), 3);
            });
        },
    );
}

#[test]
fn finding_no_error_hides_no_data_from_a_wait_for_either() {
    check(async {
        let (socket, either) = (udp().await, Interest::READABLE | Interest::ERROR);
        let send = async { (0..3).for_each(|_| assert_eq!(socket.try_send(b"x").unwrap(), 1)) };
        assert!(socket.try_recv(&mut [0]).is_err());
        assert_sleeps("ready", socket.ready(either)).await;
        futures::future::join(socket.ready(either), send).await.0.unwrap();
        for _ in 0..3 {
            assert!(socket.try_io(Interest::ERROR, || take_queued_error(&socket)).is_err());
            assert!(timeout(ms(5000), is_readable_in_turn(&socket, either)).await.unwrap());
            assert_eq!(socket.try_recv(&mut [0]).unwrap(), 1);
        }
    });
}

/// Whether `socket` became readable in a poll phase or at once, and not in a timeout's last poll.
async fn is_readable_in_turn(socket: &UdpSocket, interest: Interest) -> bool {
    socket.ready(interest).await.unwrap().is_readable()
        && phaseloop::current_phase() != Some(phaseloop::Phase::Timers)
}

#[test]
fn read_with_goes_on_while_it_skips_what_has_arrived_and_sleeps_if_it_takes_nothing() {
    use std::os::unix::net::{UnixDatagram, UnixStream};

    async fn skip_to_last(reader: impl AsFd, writer: impl AsFd) {
        for byte in 1..=8 {
            rustix::io::write(&writer, &[byte]).unwrap();
        }
        let reader = Async::new(reader).unwrap();
        let last = reader.read_with(|reader| {
            let mut byte = [0];
            rustix::net::recv(reader, &mut byte, RecvFlags::DONTWAIT)?;
            if byte == [8] { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
        });
        let last = last.map(|result| result.map(|()| phaseloop::current_phase()));
        assert_eq!(timeout(ms(5000), last).await.unwrap().unwrap(), Some(phaseloop::Phase::Poll));
    }
    check(async {
        let (stream, datagrams) = (UnixStream::pair().unwrap(), UnixDatagram::pair().unwrap());
        skip_to_last(&stream.0, &stream.1).await;
        skip_to_last(&datagrams.0, &datagrams.1).await;

        rustix::io::write(&stream.1, b"half a message").unwrap();
        let decline = |_: &_| Err::<(), _>(io::ErrorKind::WouldBlock.into());
        assert_sleeps("read_with", Async::new(&stream.0).unwrap().read_with(decline)).await;
    });
}
