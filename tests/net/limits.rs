//! What concerns the whole process, and so runs in one of its own.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::IoSlice;
use std::rc::Rc;
use std::time::Instant;

use phaseloop::net::{TcpStream, UnixStream, lookup_host};
use phaseloop::prelude::*;
use phaseloop::time::sleep;
use phaseloop::{spawn, yield_now};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::log::ms;
use crate::pairs::*;
use crate::support::in_own_process;

pub(crate) fn limit_descriptors(most: Option<u64>) {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most.or(maximum), maximum }).unwrap();
}

async fn ping(stream: &mut TcpStream) {
    stream.write_all(b"x").await.unwrap();
    stream.read_exact(&mut [0]).await.unwrap();
}

#[test]
fn a_naive_accept_loop_survives_running_out_of_descriptors() {
    in_own_process("limits::a_naive_accept_loop_survives_running_out_of_descriptors", || {
        limit_descriptors(Some(64));
        check(async {
            let (listener, errors) = (Rc::new(listener().await), Rc::new(Cell::new(0_u128)));
            let (server, counter) = (listener.clone(), errors.clone());
            spawn(async move {
                loop {
                    let Ok((stream, _)) = server.accept().await else {
                        counter.set(counter.get() + 1);
                        assert!(counter.get() < 10_000, "the loop spins");
                        continue;
                    };
                    let (reader, mut writer) = stream.into_split();
                    spawn(async move { futures::io::copy(reader, &mut writer).await });
                }
            });
            let mut served = dial(&listener).await;
            ping(&mut served).await;
            let mut hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
            sleep(ms(20)).await;
            assert_eq!(errors.get(), 0, "nobody has been turned away");

            hoard.pop();
            let mut turned_away = dial(&listener).await;
            let began = Instant::now();
            let ((), turns) = count_turns(sleep(ms(300))).await;
            let most = 10 + began.elapsed().as_millis() / 50;
            assert!((1..most).contains(&errors.get()), "{} errors", errors.get());
            assert!((turns as u128) < 4 * most, "{turns} turns");
            ping(&mut served).await;

            drop(hoard);
            ping(&mut turned_away).await;
            ping(&mut dial(&listener).await).await;
        });
    });
}

#[test]
fn descriptors_and_threads_return_to_where_they_began() {
    in_own_process("limits::descriptors_and_threads_return_to_where_they_began", || {
        let count = |what| fs::read_dir(format!("/proc/self/{what}")).unwrap().count();
        let (descriptors, threads) = (count("fd"), count("task"));
        check(async {
            for (writer, mut reader) in every_stream().await {
                spawn(async move { (reader.read(&mut [0]).await, writer) });
            }
            spawn(async { listener().await.accept().await });
            spawn(async { udp().await.recv(&mut [0]).await });
            yield_now().await;
            assert_eq!(count("task"), threads, "no address needed the pool");
            lookup_host("localhost:0").await.unwrap().next();
        });
        assert_eq!(count("fd"), descriptors);
        // A thread that has been joined is listed a moment longer.
        check(async {
            while count("task") > threads {
                sleep(ms(1)).await;
            }
        });
    });
}

#[test]
#[cfg(feature = "signal")]
fn writing_to_a_closed_socket_raises_no_signal() {
    use phaseloop::signal::unix::{SignalKind, signal};
    use phaseloop::time::timeout;

    in_own_process("limits::writing_to_a_closed_socket_raises_no_signal", || {
        check(async {
            let mut signals = signal(SignalKind::pipe()).unwrap();
            let (mut stream, _) = UnixStream::pair().unwrap();
            stream.write(b"x").await.unwrap_err();
            stream.write_vectored(&[IoSlice::new(b"x")]).await.unwrap_err();
            stream.try_write(b"x").unwrap_err();
            assert!(timeout(ms(10), signals.recv()).await.is_err());
            // A pipe does, which shows that we would have seen it.
            let (sender, _) = phaseloop::net::unix::pipe::pipe().unwrap();
            sender.try_write(b"x").unwrap_err();
            signals.recv().await;
        });
    });
}
