//! What the two ends of a link see when it is cut.

use phaseloop::net::{TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::time::{Instant, sleep};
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
