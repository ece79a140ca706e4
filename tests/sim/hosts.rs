//! What a host's tasks and its peers see when it is started, stopped and paused.

use std::io::ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset};
use std::net::SocketAddr;

use phaseloop::net::{TcpListener, TcpStream, UdpSocket, lookup_host};
use phaseloop::prelude::*;
use phaseloop::testing::Leaks;
use phaseloop::time::{Instant, sleep, timeout};
use phaseloop::{set_timeout, sim, spawn, spawn_blocking, yield_now};

use crate::support::*;

#[phaseloop::test(simulate = true)]
async fn tasks_and_timers_belong_to_the_host_that_started_them() {
    let (db, log) = (idle_host("db"), Log::default());
    let seen = log.clone();
    db.spawn(async move {
        set_timeout(ms(1), move || {
            _ = spawn(async move { seen.borrow_mut().push(sim::current()) })
        });
    });
    let body = sim::current();
    let back = db.spawn(async move { body.spawn(async { sim::current() }).await.unwrap() });
    assert_eq!(back.await.unwrap(), sim::current());
    sleep(ms(2)).await;
    assert_eq!(*log.borrow(), [db]);
}

#[test]
fn each_host_has_its_own_loopback_and_ports() {
    simulate(|| async {
        let (a, b) = (echo_host("a"), echo_host("B.example"));
        for (host, name) in [(&a, "A:7"), (&b, "b.EXAMPLE.:7")] {
            let stream = TcpStream::connect(name).await?;
            assert_eq!(stream.peer_addr()?, SocketAddr::new(host.ip(), 7));
            assert_eq!(stream.local_addr()?.ip(), sim::current().ip());
        }
        assert_eq!(kind(TcpStream::connect("localhost:7").await.map(drop)), Err(ConnectionRefused));
        let began = Instant::now();
        a.spawn(async { round_trip(&mut TcpStream::connect("localhost:7").await?).await })
            .await??;
        assert_eq!(began.elapsed(), ms(0));

        let _private = a.spawn(TcpListener::bind("127.0.0.1:8")).await??;
        assert_eq!(kind(TcpStream::connect("a:8").await.map(drop)), Err(ConnectionRefused));
        assert!(TcpListener::bind((a.ip(), 9)).await.is_err());
        Ok(())
    });
}

#[test]
fn only_the_network_takes_time() {
    simulate(|| async {
        echo_host("db");
        let began = Instant::now();
        spawn_blocking(|| std::thread::sleep(ms(3))).await?;
        let mut stream = TcpStream::connect("db:7").await?;
        assert_eq!(began.elapsed(), ms(2));
        round_trip(&mut stream).await?;
        sim::set_latency(ms(10));
        timeout(ms(20), round_trip(&mut stream)).await??;
        assert_eq!(began.elapsed(), ms(24));
        Ok(())
    });
}

#[test]
fn a_kill_ends_connections_and_refuses_new_ones_until_the_restart() {
    simulate(|| async {
        let db = echo_host("db");
        let (mut idle, mut busy) =
            (TcpStream::connect("db:7").await?, TcpStream::connect("db:7").await?);
        round_trip(&mut idle).await?;
        let pause = db.pause();
        busy.write_all(b"unread").await?;
        sleep(ms(5)).await;
        db.kill();
        drop(pause);
        assert_eq!(kind(idle.read(&mut [0]).await), Ok(0));
        assert_eq!(kind(busy.read(&mut [0]).await), Err(ConnectionReset));
        assert_eq!(kind(TcpStream::connect("db:7").await.map(drop)), Err(ConnectionRefused));
        assert!(db.spawn(async {}).await.unwrap_err().is_cancelled());
        db.restart();
        round_trip(&mut TcpStream::connect("db:7").await?).await
    });
}

#[test]
fn a_power_cut_is_silent_and_the_host_then_answers_old_connections_with_a_reset() {
    simulate(|| async {
        let db = echo_host("db");
        let (mut idle, mut busy) =
            (TcpStream::connect("db:7").await?, TcpStream::connect("db:7").await?);
        round_trip(&mut idle).await?;
        db.cut_power();
        let mut connect = std::pin::pin!(TcpStream::connect("db:7"));
        assert!(hangs(round_trip(&mut busy)).await && hangs(&mut connect).await);
        db.restart();
        assert_eq!(kind(busy.read(&mut [0]).await), Err(ConnectionReset));
        assert!(hangs(idle.read(&mut [0])).await);
        assert_eq!(kind(round_trip(&mut idle).await), Err(ConnectionReset));
        round_trip(&mut connect.await?).await
    });
}

#[test]
fn a_host_that_goes_down_says_no_goodbyes() {
    struct Polite(TcpStream, UdpSocket, SocketAddr);

    impl Drop for Polite {
        fn drop(&mut self) {
            self.0.peer_addr().unwrap();
            let _ = (self.0.try_write(b"bye"), self.1.try_send_to(b"bye", self.2));
        }
    }

    for stop in [sim::Host::kill, sim::Host::restart] {
        simulate(|| async {
            let (listener, socket) =
                (TcpListener::bind("0.0.0.0:1").await?, UdpSocket::bind("0.0.0.0:1").await?);
            let (db, body) = (idle_host("db"), SocketAddr::new(sim::current().ip(), 1));
            db.spawn(async move {
                let _polite = Polite(
                    TcpStream::connect(body).await?,
                    UdpSocket::bind("0.0.0.0:0").await?,
                    body,
                );
                std::future::pending::<std::io::Result<()>>().await
            });
            let (mut stream, _) = listener.accept().await?;
            stop(&db);
            assert_eq!(stream.read(&mut [0; 8]).await?, 0);
            assert!(hangs(socket.recv(&mut [0; 8])).await);
            Ok(())
        });
    }
}

#[test]
fn a_host_that_kills_itself_gets_no_further_than_its_next_send() {
    simulate(|| async {
        echo_host("db");
        let task = idle_host("web").spawn(async {
            let mut stream = TcpStream::connect("db:7").await.unwrap();
            sim::current().kill();
            stream.write_all(b"x").await.unwrap();
            unreachable!("the host is dead");
        });
        assert!(task.await.is_err_and(|error| error.is_cancelled()));
        Ok(())
    });
}

#[test]
fn a_socket_belongs_to_the_host_that_opened_it() {
    simulate(|| async {
        let db = idle_host("db");
        let socket = db.spawn(UdpSocket::bind("0.0.0.0:1")).await??;
        set_timeout(ms(5), move || db.kill());
        assert_eq!(kind(socket.recv(&mut [0]).await), Err(ConnectionAborted));
        Ok(())
    });
}

#[test]
fn a_paused_host_takes_data_and_reads_it_before_its_timeouts_fire() {
    simulate(|| async {
        let db = idle_host("db");
        let request = db.spawn(async {
            let (mut stream, _) = TcpListener::bind("0.0.0.0:1").await?.accept().await?;
            timeout(ms(50), stream.read_to_end(&mut Vec::new())).await?
        });
        let mut stream = TcpStream::connect("db:1").await?;
        sleep(ms(5)).await;
        let pause = db.pause();
        stream.write_all(b"request").await?;
        drop(stream);
        sleep(ms(1000)).await;
        assert!(db.is_up() && !request.is_finished());
        drop(pause);
        assert_eq!(request.await??, 7);
        Ok(())
    });
}

#[phaseloop::test(simulate = true)]
async fn a_clock_step_moves_one_wall_clock_and_no_timer() {
    let (db, began) = (idle_host("db"), sim::system_time());
    let theirs = db.spawn(async {
        sleep(ms(10)).await;
        sim::system_time()
    });
    yield_now().await;
    db.step_clock(5000);
    assert_eq!(theirs.await.unwrap(), began + ms(5010));
    assert_eq!(sim::system_time(), began + ms(10));
}

#[test]
fn an_error_from_a_boot_function_fails_the_test_by_name() {
    let outcome = simulation().check(|| async {
        sim::host("db", || async { Err::<(), _>(std::io::Error::other("no such table")) });
        sleep(ms(1)).await;
    });
    assert!(outcome.to_string().contains("the host \"db\" failed: no such table"), "{outcome}");
}

#[test]
fn only_the_bodys_own_tasks_are_leaks() {
    let leaks = |on_host: bool| {
        simulation().leaks(Leaks::Deny).check(|| async move {
            let db = echo_host("db");
            (if on_host { db } else { sim::current() }).spawn(sleep(ms(5)));
            yield_now().await;
        })
    };
    assert!(leaks(true).passed() && !leaks(false).passed());
}

#[test]
fn a_thousand_hosts_work() {
    simulate(|| async {
        let hosts = Vec::from_iter((0..1000).map(|number| echo_host(&format!("node-{number}"))));
        let calls = Vec::from_iter(hosts.iter().enumerate().map(|(number, host)| {
            let next = format!("node-{}:7", (number + 1) % 1000);
            host.spawn(async { round_trip(&mut TcpStream::connect(next).await?).await })
        }));
        let began = Instant::now();
        for call in calls {
            call.await??;
        }
        assert_eq!(began.elapsed(), ms(4));
        assert_eq!(lookup_host("node-999:7").await?.next().unwrap().ip(), hosts[999].ip());
        Ok(())
    });
}
