//! The paused clock.

use std::io::Write;
use std::thread;
use std::time::Duration;

use phaseloop::time::{self, Instant, consume, sleep, timeout};
use phaseloop::{next_tick, run, set_timeout, spawn, spawn_blocking, yield_now};

use crate::log::{assert_logs, log, log_time, logs, ms, paused};
use crate::support::{HOUR, io, log_after, socket_pair};

#[test]
fn the_clock_is_exact_to_the_nanosecond() {
    paused().run(async {
        let start = Instant::now();
        for nanos in [1, 999, 100_000, 86_400_000_000_001] {
            let before = Instant::now();
            sleep(Duration::from_nanos(nanos)).await;
            assert_eq!(before.elapsed(), Duration::from_nanos(nanos));
        }
        assert_eq!(start.elapsed(), Duration::from_nanos(86_400_000_101_001));
    });
}

#[test]
fn the_clock_stands_still_while_there_is_work() {
    assert_logs("@0", async {
        let start = Instant::now();
        set_timeout(ms(1), || ());
        thread::sleep(ms(2));
        for _ in 0..100 {
            yield_now().await;
            io().await;
        }
        log_time(start);
    });
}

#[test]
fn consume_moves_the_clock_without_yielding() {
    assert_logs("@7 tick timer", async {
        let start = Instant::now();
        set_timeout(ms(1), || log("timer"));
        next_tick(logs("tick"));
        consume(ms(7));
        log_time(start);
    });
}

#[test]
fn advance_runs_each_timer_at_its_own_time() {
    assert_logs("@1000 @2000 @3000 edge @5000 later", async {
        let start = Instant::now();
        spawn(async move {
            for _ in 0..3 {
                sleep(ms(1000)).await;
                log_time(start);
            }
            log_after("edge", sleep(ms(2000)));
            log_after("later", sleep(ms(2001)));
        });
        time::advance(ms(5000)).await;
        log_time(start);
    });
}

#[test]
fn pause_and_resume_never_turn_the_clock_back() {
    run(async {
        let start = Instant::now();
        let timer = sleep(HOUR);
        time::pause();
        timer.await;
        time::resume();
        let resumed = Instant::now();
        assert!(resumed >= start + HOUR);
        let real = std::time::Instant::now();
        sleep(ms(3)).await;
        assert!(real.elapsed() >= ms(3) && resumed.elapsed() >= ms(3));
    });
}

#[test]
fn a_timeout_does_not_beat_real_work() {
    paused().run(async {
        let start = Instant::now();
        timeout(HOUR, spawn_blocking(|| thread::sleep(ms(20)))).await.unwrap().unwrap();
        let (socket, mut peer) = socket_pair();
        thread::spawn(move || {
            thread::sleep(ms(20));
            peer.write_all(b"reply")
        });
        timeout(HOUR, socket.readable()).await.unwrap().unwrap();
        assert!(start.elapsed() < HOUR);
    });
}

#[test]
fn a_timeout_does_not_wait_for_ever_on_hung_work() {
    paused().run(async {
        let (socket, _silent_peer) = socket_pair();
        let (start, real) = (Instant::now(), std::time::Instant::now());
        timeout(ms(10), socket.readable()).await.unwrap_err();
        assert!(start.elapsed() >= ms(10) && real.elapsed() >= ms(10));
    });
}

#[test]
fn a_socket_that_nobody_awaits_does_not_slow_the_clock() {
    assert_logs("@3600000", async {
        let (start, (socket, _peer)) = (Instant::now(), socket_pair());
        socket.writable().await.unwrap();
        sleep(HOUR).await;
        log_time(start);
    });
}
