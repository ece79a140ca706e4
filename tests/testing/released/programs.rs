//! The programs that `values.txt` was recorded from. To change one is to lose its values.
//!
//! Each notes every step with the time, so that two runs with the same notes are the same run.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use futures::future::{join, join_all};
use phaseloop::testing::{below, random, random_range, run_until_stalled};
use phaseloop::time::{Duration, Instant, advance, interval, sleep, timeout};
use phaseloop::{
    Tier, next_tick, set_interval, set_timeout, spawn, spawn_blocking, spawn_immediate, yield_now,
    yield_to,
};
use tokio::sync::{Notify, mpsc};

#[derive(Clone)]
struct Notes(Instant, Rc<RefCell<String>>);

impl Notes {
    fn add(&self, step: impl std::fmt::Debug) {
        *self.1.borrow_mut() += &format!("{step:?} at {:?}; ", self.0.elapsed());
    }
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Runs the program, and returns a hash of its notes.
pub(crate) async fn digest_of(program: &str) -> u64 {
    let notes = Notes(Instant::now(), Rc::default());
    let run: Pin<Box<dyn Future<Output = ()>>> = match (program, notes.clone()) {
        ("tiers", notes) => Box::pin(tiers(notes)),
        ("locks", notes) => Box::pin(locks(notes)),
        ("timers", notes) => Box::pin(timers(notes)),
        ("jobs", notes) => Box::pin(jobs(notes)),
        ("draws", notes) => Box::pin(draws(notes)),
        ("everything", notes) => Box::pin(everything(notes)),
        #[cfg(feature = "net")]
        ("tcp", notes) => Box::pin(sockets::tcp(notes)),
        #[cfg(feature = "net")]
        ("udp", notes) => Box::pin(sockets::udp(notes)),
        _ => panic!("no program is called {program}"),
    };
    run.await;
    let text = notes.1.take();
    text.bytes().fold(0, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

async fn tiers(notes: Notes) {
    let steps = |name: char| {
        let notes = notes.clone();
        async move {
            for step in 0..4 {
                notes.add((name, step));
                if step % 2 == 0 { yield_to(Tier::Microtask).await } else { yield_now().await }
            }
        }
    };
    let doomed = spawn(steps('d'));
    let tasks = [next_tick(steps('t')), spawn(steps('m')), spawn_immediate(steps('i'))];
    yield_now().await;
    doomed.abort();
    join_all(tasks).await;
    notes.add(doomed.await.is_ok());
}

async fn locks(notes: Notes) {
    let (lock, done) = (Rc::new(tokio::sync::Mutex::new(0)), Rc::new(Notify::new()));
    let (sender, mut receiver) = mpsc::channel(1);
    for worker in 0..3 {
        let (lock, sender, done) = (lock.clone(), sender.clone(), done.clone());
        spawn(async move {
            for _ in 0..2 {
                let mut count = lock.lock().await;
                *count += 1;
                sender.send((worker, *count)).await.unwrap();
            }
            done.notify_one();
        });
    }
    drop(sender);
    while let Some(message) = receiver.recv().await {
        notes.add(message);
    }
    done.notified().await;
}

async fn timers(notes: Notes) {
    let (beat, once) = (notes.clone(), notes.clone());
    set_interval(ms(17), move || beat.add("beat"));
    let refreshed = set_timeout(ms(12), move || once.add("once"));
    let mut ticks = interval(ms(10));
    for round in 0..4 {
        ticks.tick().await;
        if round == 1 {
            refreshed.refresh();
        }
        notes.add(timeout(ms(6), spawn(async move { sleep(ms(3 + round)).await })).await.is_ok());
    }
    let late = notes.clone();
    spawn(async move { late.add(sleep(ms(5)).await) });
    run_until_stalled().await;
    advance(ms(20)).await;
    notes.add("end");
}

async fn jobs(notes: Notes) {
    let effects = Arc::new(Mutex::new(Vec::new()));
    let worker = |number: u64| {
        let (notes, effects) = (notes.clone(), effects.clone());
        spawn(async move {
            for _ in 0..2 {
                let effects = effects.clone();
                let work = move || effects.lock().unwrap().push((number, below(100)));
                let mut job = spawn_blocking(work);
                let is_late = timeout(ms(20 + number), &mut job).await.is_err();
                if is_late {
                    job.await.unwrap();
                }
                notes.add((number, is_late));
            }
        })
    };
    join_all([0, 1, 2].map(worker)).await;
    notes.add(effects.lock().unwrap());
}

async fn draws(notes: Notes) {
    let drawer = |most: u32| {
        let notes = notes.clone();
        spawn(async move {
            for _ in 0..3 {
                notes.add((below(most), random_range(10..1_000)));
                yield_now().await;
            }
            notes.add(random());
        })
    };
    join_all([2, 7].map(drawer)).await;
}

async fn everything(notes: Notes) {
    let tasks = join(spawn(locks(notes.clone())), spawn(draws(notes.clone())));
    join(tasks, join(spawn(jobs(notes.clone())), timers(notes))).await.0.0.unwrap();
}

#[cfg(feature = "net")]
mod sockets {
    use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
    use phaseloop::prelude::*;

    use super::*;

    pub(super) async fn tcp(notes: Notes) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                spawn(async move {
                    let mut byte = [0];
                    stream.read_exact(&mut byte).await.unwrap();
                    sleep(ms(byte[0].into())).await;
                    let _ = stream.write_all(&byte).await;
                });
            }
        });
        let client = |delay: u8| {
            let notes = notes.clone();
            spawn(async move {
                let mut stream = TcpStream::connect(address).await.unwrap();
                stream.write_all(&[delay]).await.unwrap();
                notes.add((delay, timeout(ms(10), stream.read_exact(&mut [0])).await.is_ok()));
            })
        };
        join_all([7, 8].map(client)).await;
    }

    pub(super) async fn udp(notes: Notes) {
        let pair = |number: u8| {
            let notes = notes.clone();
            spawn(async move {
                let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
                let (address, mut byte) = (socket.local_addr().unwrap(), [0]);
                let send = async { (sleep(ms(2)).await, socket.send_to(&[number], address).await) };
                join(socket.recv_from(&mut byte), send).await.0.unwrap();
                notes.add(byte);
            })
        };
        join_all([1, 2, 3].map(pair)).await;
    }
}
