//! Libraries that reach around `net` stay inside the simulation.

use std::net::{SocketAddr, ToSocketAddrs};

use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::spawn_blocking;

use crate::support::*;

fn resolve(name: &str) -> Option<SocketAddr> {
    name.to_socket_addrs().ok()?.next()
}

#[test]
fn std_resolves_the_names_of_hosts_also_in_a_job() {
    simulate(|| async {
        let db = Some(SocketAddr::new(idle_host("db.localhost").ip(), 1));
        assert_eq!(resolve("db.localhost:1"), db);
        assert_eq!(spawn_blocking(|| resolve("DB.localhost:1")).await?, db);
        assert_eq!(resolve("localhost:1"), resolve("127.0.0.1:1"));
        Ok(())
    });
    assert!(resolve("localhost:1").unwrap().ip().is_loopback());
}

#[test]
fn hosts_bind_one_port_through_std_although_the_machine_has_it_too() {
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = real.local_addr().unwrap().port();
    simulate(|| async {
        let mut listeners = Vec::new();
        for host in ["a", "b"].map(idle_host) {
            let bind = async move {
                TcpListener::from_std(std::net::TcpListener::bind(("0.0.0.0", port))?)
            };
            listeners.push(host.spawn(bind).await??);
        }
        let client = TcpStream::connect(("b", port)).await?;
        assert_eq!(listeners[1].accept().await?.1, client.local_addr()?);
        Ok(())
    });
    let taken = std::net::TcpListener::bind(("127.0.0.1", port)).map(drop);
    assert_eq!(kind(taken), Err(std::io::ErrorKind::AddrInUse));
}

#[test]
fn nothing_real_is_sent_to_a_simulated_address() {
    let ip = simulation().run(|| async { idle_host("db").ip() });
    let listener = std::net::TcpListener::bind((ip, 0)).unwrap();
    let socket = std::net::UdpSocket::bind((ip, 0)).unwrap();
    let (stream_port, datagram_port) =
        (listener.local_addr().unwrap(), socket.local_addr().unwrap());
    let reach = || {
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        [
            std::net::TcpStream::connect(stream_port).is_ok(),
            sender.send_to(b"x", datagram_port).is_ok(),
        ]
    };
    assert_eq!(simulation().run(|| async { reach() }), [false; 2]);
    assert_eq!(reach(), [true; 2]);
}

#[cfg(feature = "hermetic")]
#[test]
fn stds_clocks_and_hashes_follow_the_host_and_the_seed_without_exploring() {
    use std::hash::{BuildHasher, RandomState};
    use std::time::SystemTime;

    let run = || {
        simulation().run_on_thread(|| async {
            let db = idle_host("db");
            db.step_clock(-4000);
            phaseloop::time::sleep(ms(60_000)).await;
            let theirs = db.spawn(async { SystemTime::now() }).await.unwrap();
            assert_eq!(SystemTime::now(), phaseloop::sim::system_time());
            assert_eq!(theirs + ms(4000), SystemTime::now());
            RandomState::new().hash_one(1)
        })
    };
    assert_eq!(run(), run());
}
