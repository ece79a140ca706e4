//! What the two ends of a link see when it is cut.

use phaseloop::net::{TcpSocket, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::time::{Duration, Instant, sleep, timeout};
use phaseloop::{sim, spawn};

use crate::support::*;

#[test]
fn a_partition_stalls_a_stream_and_puts_no_hole_in_it() {
    simulate(|| async {
        let (here, db) = ([sim::current()], [echo_host("db")]);
        let (mut reader, mut writer) = TcpStream::connect("db:7").await?.into_split();
        let sent = Vec::from_iter((0..2_000_000_u32).map(|number| (number % 251) as u8));
        let data = sent.clone();
        spawn(async move { writer.write_all(&data).await });
        let received = spawn(async move {
            let mut all = Vec::new();
            reader.read_to_end(&mut all).await.map(|_| all)
        });
        for split in [sim::partition, sim::cut] {
            for (from, to) in [(&here, &db), (&db, &here)] {
                sleep(ms(2)).await;
                let _split = split(from, to);
                sleep(ms(60_000)).await;
                assert!(!received.is_finished());
            }
        }
        assert!(received.await?? == sent);
        Ok(())
    });
}

#[test]
fn a_cut_loses_datagrams_one_way_and_spares_other_links() {
    simulate(|| async {
        let hosts = ["a", "b", "c"].map(idle_host);
        let mut sockets = Vec::new();
        for host in &hosts {
            sockets.push(host.spawn(UdpSocket::bind("0.0.0.0:1")).await??);
        }
        let arrives = async |from: usize, to: usize| {
            sockets[from].send_to(b"x", (hosts[to].ip(), 1)).await.unwrap();
            !hangs(sockets[to].recv(&mut [0])).await
        };
        let cut = sim::cut(&hosts[..1], &hosts[1..2]);
        assert!(!arrives(0, 1).await && arrives(1, 0).await && arrives(0, 2).await);
        let both = sim::partition(&hosts[..1], &hosts);
        drop(cut);
        assert!(!arrives(0, 1).await && !arrives(2, 0).await);
        assert!(arrives(1, 2).await && arrives(0, 0).await);
        drop(both);
        assert!(hangs(sockets[1].recv(&mut [0])).await && arrives(0, 1).await);
        Ok(())
    });
}

#[test]
fn a_close_crosses_a_partition_only_when_that_heals() {
    simulate(|| async {
        let db = echo_host("db");
        let mut stream = TcpStream::connect("db:7").await?;
        round_trip(&mut stream).await?;
        let split = sim::partition(&[sim::current()], std::slice::from_ref(&db));
        db.kill();
        assert!(hangs(stream.read(&mut [0])).await);
        let healed = Instant::now();
        drop(split);
        assert_eq!((stream.read(&mut [0]).await?, healed.elapsed()), (0, ms(1)));
        Ok(())
    });
}

/// Listens on port 7 with room for one connection, and accepts from `delay` on.
fn narrow_host(name: &str, delay: Duration) -> sim::Host {
    sim::host(name, move || async move {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("0.0.0.0:7".parse().unwrap()).unwrap();
        let listener = socket.listen(0).unwrap();
        sleep(delay).await;
        let mut accepted = Vec::new();
        loop {
            accepted.push(listener.accept().await.unwrap());
        }
    })
}

#[test]
fn a_client_that_gave_up_on_a_full_backlog_does_not_strand_the_next() {
    simulate(|| async {
        narrow_host("db", ms(1000));
        let _first = TcpStream::connect("db:7").await?;
        assert!(timeout(ms(100), TcpStream::connect("db:7")).await.is_err());
        assert!(!hangs(TcpStream::connect("db:7")).await);
        Ok(())
    });
}

#[test]
fn a_connect_outlasts_a_power_cut_that_loses_its_handshake() {
    for is_backlog_full in [false, true] {
        simulate(|| async {
            let db = narrow_host("db", ms(1000));
            let _first =
                if is_backlog_full { Some(TcpStream::connect("db:7").await?) } else { None };
            let no_answers = sim::cut(std::slice::from_ref(&db), &[sim::current()]);
            let connect = spawn(TcpStream::connect("db:7"));
            sleep(ms(100)).await;
            db.cut_power();
            drop(no_answers);
            db.restart();
            assert!(!hangs(connect).await);
            Ok(())
        });
    }
}

#[test]
fn a_handshake_whose_client_lost_power_leaves_the_backlog() {
    simulate(|| async {
        let (db, web) = ([narrow_host("db", ms(0))], [idle_host("web")]);
        sim::set_latency(ms(10));
        web[0].spawn(TcpStream::connect("db:7"));
        sleep(ms(15)).await;
        let no_acknowledgement = sim::cut(&web, &db);
        sleep(ms(100)).await;
        web[0].cut_power();
        drop(no_acknowledgement);
        web[0].restart();
        assert!(!hangs(TcpStream::connect("db:7")).await);
        Ok(())
    });
}

#[test]
fn a_writer_with_a_full_window_is_reset_when_its_peer_has_power_again() {
    simulate(|| async {
        let db = narrow_host("db", ms(0));
        let mut stream = TcpStream::connect("db:7").await?;
        let mut write = spawn(async move { stream.write_all(&vec![0; 1 << 20]).await });
        sleep(ms(100)).await;
        db.cut_power();
        assert!(hangs(&mut write).await);
        db.restart();
        let result = timeout(ms(100), write).await.expect("the writer hangs").unwrap();
        assert_eq!(kind(result), Err(std::io::ErrorKind::ConnectionReset));
        Ok(())
    });
}
