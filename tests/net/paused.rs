//! When a paused clock jumps past a socket, and when it waits.

use std::io::Write;
use std::os::unix::net as std_unix;
use std::sync::mpsc;
use std::thread;

use futures::FutureExt;
use phaseloop::net::unix::pipe::{Receiver, Sender, pipe};
use phaseloop::net::{TcpListener, TcpStream, UnixDatagram, UnixListener, UnixStream};
use phaseloop::prelude::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use phaseloop::time::{self, Duration, Instant, sleep, timeout};
use phaseloop::{block_on, spawn};

use crate::log::ms;
use crate::pairs::*;

const LONG: Duration = Duration::from_secs(30);

/// Runs `test` with the clock paused from the start, and again with it paused by the first assert.
fn both_ways(test: impl AsyncFn()) {
    block_on(async {
        time::pause();
        test().await;
    });
    block_on(test());
}

fn pause() {
    if !time::is_paused() {
        time::pause();
    }
}

async fn assert_jumps(wait: impl Future) {
    pause();
    let began = std::time::Instant::now();
    assert!(timeout(LONG, wait).await.is_err());
    assert!(began.elapsed() < LONG / 2, "the clock kept real time");
}

async fn assert_waits_for(
    mut peer: impl Write + Send + 'static,
    mut reader: impl AsyncRead + Unpin,
) {
    pause();
    let thread = thread::spawn(move || {
        thread::sleep(ms(20));
        peer.write_all(b"x").unwrap();
        peer
    });
    assert_eq!(timeout(LONG, reader.read(&mut [0])).await.expect("the clock jumped").unwrap(), 1);
    thread.join().unwrap();
}

#[test]
fn silence_between_two_ends_of_this_loop_is_skipped() {
    both_ways(async || {
        for (_writer, mut reader) in every_stream().await {
            assert_jumps(reader.read(&mut [0])).await;
        }
    });
    both_ways(async || {
        let (mut client, _server) = tcp_pair().await;
        let start = (pause(), Instant::now()).1;
        assert_jumps(client.read(&mut [0])).await;
        assert_eq!(start.elapsed(), LONG);
        assert_jumps(client.write_all(&vec![0; 64 << 20])).await;
    });
}

#[test]
fn so_is_silence_between_ends_that_came_from_std() {
    both_ways(async || {
        let (tcp, unix, pipe) =
            (std_tcp_pair(), std_unix::UnixStream::pair().unwrap(), std::io::pipe().unwrap());
        let mut tcp = [tcp.0, tcp.1].map(|end| TcpStream::from_std(end).unwrap());
        let mut unix = [unix.0, unix.1].map(|end| UnixStream::from_std(end).unwrap());
        let _sender = Sender::from_owned_fd(pipe.1.into()).unwrap();
        assert_jumps(Receiver::from_owned_fd(pipe.0.into()).unwrap().read(&mut [0])).await;
        for end in 0..2 {
            assert_jumps(tcp[end].read(&mut [0])).await;
            assert_jumps(unix[end].read(&mut [0])).await;
            assert!(unix[end].local_addr().unwrap().is_unnamed());
            assert!(unix[end].peer_addr().unwrap().is_unnamed());
        }
    });
}

#[test]
fn a_peer_in_our_backlog_is_ours_until_it_leaves() {
    both_ways(async || {
        let listener = listener().await;
        let (mut client, _behind) = (dial(&listener).await, dial(&listener).await);
        assert_jumps(client.read(&mut [0])).await;
        assert_waits_for(listener.accept().await.unwrap().0.into_std().unwrap(), client).await;
    });
    both_ways(async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        let mut client = UnixStream::connect(&path).await.unwrap();
        assert_jumps(client.read(&mut [0])).await;
        let (mut server, address) = listener.accept().await.unwrap();
        assert!(address.is_unnamed());
        assert_jumps(server.read(&mut [0])).await;
        assert_jumps(client.read(&mut [0])).await;
        assert_waits_for(server.into_std().unwrap(), client).await;
    });
    both_ways(async || {
        let listener: TcpListener = listener().await;
        let mut client = dial(&listener).await;
        assert_jumps(client.read(&mut [0])).await;
        assert_waits_for(listener.into_std().unwrap().accept().unwrap().0, client).await;
    });
}

#[test]
fn listeners_and_datagrams_never_hold_the_clock() {
    both_ways(async || {
        assert_jumps(listener().await.accept()).await;
        assert_jumps(udp().await.recv(&mut [0])).await;
        let (ours, _theirs) = std_unix::UnixDatagram::pair().unwrap();
        assert_jumps(UnixDatagram::from_std(ours).unwrap().recv(&mut [0])).await;
    });
}

#[test]
fn a_peer_that_was_turned_back_into_std_is_waited_for() {
    both_ways(async || {
        let (tcp, unix, pipe) = (tcp_pair().await, UnixStream::pair().unwrap(), pipe().unwrap());
        assert_waits_for(tcp.0.into_std().unwrap(), tcp.1).await;
        assert_waits_for(unix.0.into_std().unwrap(), unix.1).await;
        assert_waits_for(std::fs::File::from(pipe.0.into_blocking_fd().unwrap()), pipe.1).await;
    });
}

#[test]
fn a_peer_on_another_loop_is_waited_for_until_it_comes_back() {
    both_ways(async || {
        for (mut writer, mut reader) in every_stream().await {
            assert_jumps(reader.read(&mut [0])).await;
            let (tell, told) = mpsc::channel();
            let other = thread::spawn(move || {
                block_on(async {
                    writer.write_all(b"a").await.unwrap();
                    tell.send(()).unwrap();
                    sleep(ms(20)).await;
                    writer.write_all(b"b").await.unwrap();
                    writer
                })
            });
            told.recv().unwrap();
            timeout(LONG, reader.read_exact(&mut [0; 2])).await.expect("the clock jumped").unwrap();

            let mut writer = other.join().unwrap();
            writer.write_all(b"c").await.unwrap();
            assert_jumps(reader.read_exact(&mut [0; 2])).await;
        }
    });
}

#[test]
fn a_peer_that_is_back_before_the_loop_hears_that_it_left_is_ours() {
    both_ways(async || {
        for (mut writer, mut reader) in every_stream().await {
            pause();
            thread::scope(|scope| drop(scope.spawn(|| block_on(writer.write_all(b"a")).unwrap())));
            writer.write_all(b"b").await.unwrap();
            assert_jumps(reader.read_exact(&mut [0; 3])).await;
        }
    });
}

#[test]
fn a_read_that_was_given_up_does_not_hold_the_clock() {
    both_ways(async || {
        let (ours, _outside) = std_tcp_pair();
        let mut ours = TcpStream::from_std(ours).unwrap();
        pause();
        assert!(timeout(ms(5), ours.read(&mut [0])).await.is_err());
        assert_jumps(std::future::pending::<()>()).await;
    });
}

#[test]
fn no_jump_beats_data_on_its_way() {
    both_ways(async || {
        let (mut client, mut server) = tcp_pair().await;
        pause();
        assert!(client.nodelay().unwrap() && server.nodelay().unwrap());
        // Small writes now wait for acknowledgements, which the kernel delays.
        client.set_nodelay(false).unwrap();
        spawn(async move {
            let mut request = [0; 2];
            while server.read_exact(&mut request).await.is_ok() {
                server.write_all(&vec![0; 1 << request[0]]).await.unwrap();
            }
        });
        for round in 0..100 {
            let size = if round % 25 == 24 { 23 } else { 0 };
            let exchange = async {
                client.write_all(&[size]).await?;
                client.write_all(&[0]).await?;
                client.read_exact(&mut vec![0; 1 << size]).await
            };
            timeout(LONG, exchange).await.expect("the clock jumped").unwrap();
        }
    });
}

#[test]
fn jumps_stay_cheap_among_many_silent_sockets() {
    block_on(async {
        time::pause();
        let mut clients = Vec::new();
        for _ in 0..200 {
            let (client, mut server) = tcp_pair().await;
            spawn(async move { server.read(&mut [0]).map(drop).await });
            clients.push(client);
        }
        // Asking the system about every socket for every jump would take minutes.
        let began = std::time::Instant::now();
        for _ in 0..100_000 {
            sleep(LONG).await;
            assert!(began.elapsed() < LONG);
        }
    });
}
