//! What an exploration inflicts, and that it keeps to its limits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;

use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::sim::{self, Faults};
use phaseloop::time::{Instant, sleep, timeout};
use phaseloop::yield_now;

use crate::support::*;

/// The one departure that makes `body` fail, which must replay.
#[track_caller]
fn only_departure<F: Future<Output = ()>>(mut body: impl FnMut() -> F) -> String {
    assert!(simulation().check(&mut body).passed(), "the default run has no fault");
    let outcome = simulation().explore(1000).check(&mut body);
    let [words] = outcome.departures() else { panic!("{outcome}") };
    let replayed = simulation().replay(outcome.replay().unwrap()).check(&mut body);
    assert_eq!(replayed.departures(), outcome.departures());
    words.clone()
}

async fn ten_round_trips(faults: Faults) {
    let db = echo_host("db");
    let mut stream = TcpStream::connect("db:7").await.unwrap();
    let _chaos = sim::chaos(&[db], faults);
    for _ in 0..10 {
        timeout(ms(1000), round_trip(&mut stream)).await.unwrap().unwrap();
    }
}

#[test]
fn each_kind_of_fault_is_found_alone_and_told_in_words() {
    for (faults, words) in [
        (Faults::DELAY, "was delayed by"),
        (Faults::PARTITION, " for "),
        (Faults::RESET, "was reset at"),
        (Faults::KILL, "db was killed at"),
        (Faults::POWER, "db lost power at"),
        (Faults::PAUSE, "db was paused for"),
    ] {
        let departure = only_departure(|| ten_round_trips(faults));
        assert!(departure.contains(words) && departure.contains("db"), "{departure}");
    }
    let departure = only_departure(|| async {
        let _chaos = sim::chaos(&[sim::current()], Faults::CLOCK);
        let before = sim::system_time();
        sleep(ms(10)).await;
        assert!(sim::system_time() > before);
    });
    assert!(departure.starts_with("the wall clock of test stepped"), "{departure}");
}

#[test]
fn datagrams_are_lost_duplicated_and_overtaken_only_by_chaos() {
    let outcomes = |faults: Option<Faults>| {
        let seen = RefCell::new(BTreeSet::new());
        simulation().explore(500).run(|| async {
            let db = idle_host("db");
            let receiver = db.spawn(UdpSocket::bind("0.0.0.0:1")).await.unwrap().unwrap();
            let sender = UdpSocket::bind("0.0.0.0:0").await.unwrap();
            let _chaos = faults.map(|faults| sim::chaos(&[db], faults));
            for letter in [b"a", b"b"] {
                sender.send_to(letter, "db:1").await.unwrap();
            }
            let (mut text, mut letter) = (String::new(), [0]);
            while timeout(ms(9000), receiver.recv(&mut letter)).await.is_ok() {
                text.push(letter[0].into());
            }
            seen.borrow_mut().insert(text);
        });
        seen.take()
    };
    assert_eq!(Vec::from_iter(outcomes(None)), ["ab"]);
    let seen = outcomes(Some(Faults::DATAGRAMS));
    assert!(["a", "b", "ba", "aba"].iter().all(|text| seen.contains(*text)), "{seen:?}");
}

#[test]
fn bytes_are_split_and_joined_without_chaos_and_nothing_is_called_covered() {
    let seen = RefCell::new(BTreeSet::new());
    let outcome = simulation().explore(500).check(|| async {
        let listener = TcpListener::bind("0.0.0.0:1").await.unwrap();
        idle_host("web").spawn(async {
            let mut stream = TcpStream::connect("test:1").await?;
            stream.write_all(b"ab").await?;
            sleep(ms(2)).await;
            stream.write_all(b"cd").await
        });
        let (began, (mut stream, _)) = (Instant::now(), listener.accept().await.unwrap());
        let (mut pieces, mut buffer) = (Vec::new(), [0; 8]);
        while let count @ 1.. = stream.read(&mut buffer).await.unwrap() {
            pieces.push(String::from_utf8(buffer[..count].to_vec()).unwrap());
        }
        assert!(pieces.concat() == "abcd" && began.elapsed() < ms(500));
        seen.borrow_mut().insert(pieces.join(" "));
    });
    assert!(outcome.passed() && !outcome.to_string().contains("covered all"), "{outcome}");
    let seen = seen.take();
    assert!(["ab cd", "abcd", "a b cd", "ab c d"].iter().all(|it| seen.contains(*it)), "{seen:?}");
}

#[test]
fn a_crash_can_land_between_two_awaits_that_do_not_wait() {
    let departure = only_departure(|| async {
        let socket = UdpSocket::bind("0.0.0.0:1").await.unwrap();
        let (db, body) = (idle_host("db"), (sim::current().ip(), 1));
        let _chaos = sim::chaos(std::slice::from_ref(&db), Faults::KILL);
        let sent = Rc::new(Cell::new(0));
        let count = sent.clone();
        let _ = (db.spawn(async move {
            let socket = UdpSocket::bind("0.0.0.0:0").await?;
            count.set(count.get() + socket.send_to(b"a", body).await?);
            count.set(count.get() + socket.send_to(b"b", body).await?);
            io::Result::Ok(())
        }))
        .await;
        drop(socket);
        assert_ne!(sent.get(), 1);
    });
    assert!(departure.contains("just before it sent 1 byte(s) to test"), "{departure}");
}

#[test]
fn faults_keep_to_their_hosts_and_limits_and_end_with_the_guard() {
    let most_down = Cell::new(0);
    simulation().explore(600).delay_ms(0).run(|| async {
        let hosts = ["a", "b", "c", "spared"].map(echo_host);
        let faults = Faults::ALL.at_most_down(2) | Faults::KILL.longest(ms(50));
        let chaos = sim::chaos(&hosts[..3], faults);
        let mut spared = TcpStream::connect("spared:7").await.unwrap();
        for _ in 0..30 {
            timeout(ms(100), round_trip(&mut spared)).await.unwrap().unwrap();
            let down = hosts.iter().filter(|host| !host.is_up()).count();
            most_down.set(most_down.get().max(down));
        }
        drop(chaos);
        yield_now().await;
        for host in hosts {
            let theirs = host.spawn(async { (sim::system_time(), Instant::now()) }).await.unwrap();
            assert_eq!(theirs.0 + theirs.1.elapsed(), sim::system_time());
            let mut stream =
                timeout(ms(100), TcpStream::connect((host.ip(), 7))).await.unwrap().unwrap();
            timeout(ms(100), round_trip(&mut stream)).await.unwrap().unwrap();
        }
    });
    assert_eq!(most_down.get(), 2);
}

#[test]
fn a_host_comes_back_by_itself_within_the_longest_time() {
    let longest = Cell::new(ms(0));
    simulation().explore(300).delay_ms(0).run(|| async {
        struct Life(Rc<Cell<Instant>>);
        impl Drop for Life {
            fn drop(&mut self) {
                self.0.set(Instant::now());
            }
        }
        let (died, outages) = (Rc::new(Cell::new(Instant::now())), Log::default());
        let log = outages.clone();
        let db = sim::host("db", move || {
            log.borrow_mut().push(died.get().elapsed());
            let life = Life(died.clone());
            async move {
                std::future::pending::<()>().await;
                drop(life)
            }
        });
        let _chaos = sim::chaos(&[db], (Faults::KILL | Faults::POWER).longest(ms(200)));
        for _ in 0..10 {
            sleep(ms(100)).await;
        }
        longest.set(outages.borrow().iter().copied().fold(longest.get(), Ord::max));
    });
    assert!((ms(200)..=ms(220)).contains(&longest.get()), "{longest:?}");
}

#[test]
fn crashes_keep_reaching_the_last_step_although_each_cuts_its_run_short() {
    let steps_done = RefCell::new(Vec::new());
    simulation().explore(600).run(|| async {
        let (db, steps) = (idle_host("db"), Rc::new(Cell::new(0)));
        let (_chaos, count) = (sim::chaos(std::slice::from_ref(&db), Faults::KILL), steps.clone());
        let _ = (db.spawn(async move {
            for _ in 0..30 {
                sleep(ms(1)).await;
                count.set(count.get() + 1);
            }
        }))
        .await;
        steps_done.borrow_mut().push(steps.get());
    });
    assert!(steps_done.take()[300..].iter().any(|steps| (25..30).contains(steps)));
}
