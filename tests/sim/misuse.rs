//! Bad input gets a message at the caller's line, and nothing reaches the real system.

use std::cell::RefCell;
use std::io;

use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::sim::{self, Faults};
use phaseloop::testing::Runner;

use crate::support::*;

#[track_caller]
fn assert_refused(runner: Runner, words: &str, misuse: impl Fn()) {
    let report = runner.explore(1).check(|| async { misuse() }).to_string();
    assert!(
        report.contains(words) && report.contains("panicked at tests/sim/misuse.rs"),
        "{report}"
    );
}

#[test]
fn a_name_that_is_taken_or_malformed_is_refused() {
    assert_refused(simulation(), "a host named \"DB\" already", || {
        _ = ["db", "DB"].map(|name| sim::host(name, || async {}))
    });
    for name in ["", "two words", "db:5432", "a..b", "10.0.0.1", "LocalHost", "é", &"x".repeat(64)]
    {
        let words = format!("{name:?} cannot be the name of a host");
        assert_refused(simulation(), &words, || _ = sim::host(name, || async {}));
    }
    simulation().run(|| async { assert_ne!(idle_host("test").name(), sim::current().name()) });
}

#[test]
fn calls_outside_a_simulation_are_refused() {
    let calls: [fn(); 5] = [
        || _ = sim::host("db", || async {}),
        || _ = sim::current(),
        || _ = sim::system_time(),
        || sim::set_latency(ms(1)),
        || _ = sim::partition(&[], &[]),
    ];
    calls.into_iter().for_each(|call| assert_refused(Runner::new(), "needs a simulation", call));
}

#[test]
fn chaos_needs_a_host_and_the_body_never_goes_down() {
    assert_refused(simulation(), "at least one host", || _ = sim::chaos(&[], Faults::ALL));
    assert_refused(simulation(), "cannot stop the host of the test's body", || {
        sim::current().kill()
    });
}

#[test]
fn a_host_or_fault_of_an_earlier_run_touches_no_later_one() {
    let (old, pause) = simulation().run(|| async { (idle_host("db"), idle_host("web").pause()) });
    assert_refused(simulation(), "\"db\" of another run", || old.kill());
    assert_refused(simulation(), "\"db\" of another run", || {
        _ = sim::cut(std::slice::from_ref(&old), &[])
    });
    let pause = RefCell::new(Some(pause));
    simulation().run(|| async {
        let db = idle_host("db");
        let _pause = db.pause();
        pause.take();
        assert!(hangs(db.spawn(async {})).await);
    });
}

#[track_caller]
fn assert_not_simulated<T>(result: io::Result<T>) {
    let error = result.map(drop).unwrap_err();
    assert!(error.to_string().contains("simulation"), "{error}");
}

#[test]
fn what_cannot_be_simulated_says_so() {
    let real = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    simulate(|| async {
        let address = real.local_addr()?;
        assert_eq!(
            kind(TcpStream::connect(address).await.map(drop)),
            Err(io::ErrorKind::ConnectionRefused)
        );
        real.set_nonblocking(true)?;
        assert_eq!(kind(real.accept().map(drop)), Err(io::ErrorKind::WouldBlock));

        assert_not_simulated(TcpStream::from_std(std::net::TcpStream::connect(address)?));
        assert_not_simulated(TcpStream::connect("127.100.0.9:1").await);
        assert_not_simulated(phaseloop::net::lookup_host("localhost.localhost:1").await);
        let socket = UdpSocket::bind("0.0.0.0:0").await?;
        assert_not_simulated(
            socket.leave_multicast_v4([127, 0, 0, 1].into(), [127, 0, 0, 1].into()),
        );
        assert_not_simulated(std::thread::scope(|it| {
            it.spawn(|| socket.try_recv(&mut [0])).join().unwrap()
        }));
        #[cfg(unix)]
        {
            let folder = tempfile::tempdir()?;
            assert_not_simulated(phaseloop::net::UnixListener::bind(folder.path().join("socket")));
            assert_eq!(std::fs::read_dir(folder.path())?.count(), 0);
            assert_not_simulated(phaseloop::net::UnixStream::pair());
            assert_not_simulated(phaseloop::net::unix::pipe::pipe());
            assert_not_simulated(phaseloop::process::Command::new("true").spawn());
        }
        Ok(())
    });
}

#[test]
fn sockets_keep_working_through_the_standard_librarys_types() {
    simulate(|| async {
        let real = std::net::TcpListener::bind("127.0.0.1:0")?;
        let (address, listener) = (real.local_addr()?, TcpListener::from_std(real)?);
        let client = TcpStream::connect(address).await?.into_std()?;
        client.set_nodelay(true)?;
        let mut client = TcpStream::from_std(client.try_clone()?)?;
        client.write_all(b"hello").await?;
        assert_eq!(listener.accept().await?.0.read(&mut [0; 8]).await?, 5);
        Ok(())
    });
}
