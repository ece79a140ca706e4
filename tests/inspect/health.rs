//! Metrics and the watchdog. Both are in real time, so only lower bounds are checked.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use phaseloop::health::{self, Blocked, Watchdog};
use phaseloop::time::sleep;
use phaseloop::{TaskBuilder, Tier, run, spawn, spawn_eager, yield_now, yield_to};

use crate::{ms, paused};

#[test]
fn the_time_divides_into_work_and_sleep() {
    run(async {
        let began = Instant::now();
        let monitor = health::monitor();
        std::thread::sleep(ms(30));
        for _ in 0..1000 {
            yield_now().await;
        }
        let busy = monitor.reset();
        assert_eq!((busy.turns(), busy.utilization()), (1000, 1.0));
        // The quick turns do not hide the slow one.
        assert!(busy.delay().max() >= ms(30) && busy.delay().percentile(99.0) >= ms(15));

        sleep(ms(300)).await;
        let calm = std::thread::spawn(move || monitor.metrics()).join().unwrap();
        assert!(calm.idle() >= ms(30) && calm.utilization() < 0.9 && calm.turns() < 10, "{calm:?}");
        assert!(busy.active() + calm.active() + calm.idle() <= began.elapsed());
    });
}

#[test]
fn a_loop_that_is_not_being_run_is_idle() {
    let event_loop = paused();
    let monitor = event_loop.enter(health::monitor);
    monitor.reset();
    std::thread::sleep(ms(5));
    drop(event_loop);
    let metrics = monitor.metrics();
    assert!(metrics.idle() >= ms(5));
    assert_eq!((metrics.utilization(), metrics.delay().percentile(99.0)), (0.0, ms(0)));
}

#[cfg(unix)]
#[test]
fn counts_rise_and_fall() {
    let counts = || {
        let health::Counts { tasks, timers, descriptors, .. } = health::counts();
        (tasks, timers, descriptors)
    };
    paused().run(async {
        let (_writer, reader) = std::os::unix::net::UnixStream::pair().unwrap();
        let reading = spawn(async { phaseloop::io::Async::new(reader)?.readable().await });
        let mut sleeps: Vec<_> = (1..=10).map(|millis| sleep(ms(millis))).collect();
        yield_now().await;
        assert_eq!(counts(), (2, 10, 1));
        reading.abort();
        sleeps.drain(4..7);
        reading.await.unwrap_err();
        sleep(ms(2)).await;
        assert_eq!(counts(), (1, 5, 0));
    });
}

fn watchdog(millis: u64) -> (Watchdog, Rc<Receiver<Blocked>>) {
    let (sender, reports) = mpsc::channel();
    (health::watchdog_with(ms(millis), move |blocked| _ = sender.send(blocked)), Rc::new(reports))
}

/// Blocks the loop until the watchdog blames the running task.
fn block_until_blamed(reports: &Receiver<Blocked>) -> Blocked {
    loop {
        let blocked = reports.recv_timeout(ms(30_000)).expect("the watchdog said nothing");
        if blocked.task() == phaseloop::current_task() && blocked.is_one_poll() {
            return blocked;
        }
    }
}

#[test]
fn the_watchdog_names_each_blocking_task_while_it_blocks_and_only_once() {
    run(async {
        let (_watchdog, reports) = watchdog(10);
        sleep(ms(30)).await;
        for name in ["first", "second"] {
            let reports = reports.clone();
            let block = async move {
                spawn_eager(async {});
                let blocked = block_until_blamed(&reports);
                assert_eq!(reports.recv_timeout(ms(50)).unwrap_err(), RecvTimeoutError::Timeout);
                blocked
            };
            let (task, line) = (TaskBuilder::new(name).spawn(block), line!());
            let blocked = task.await.unwrap();
            assert_eq!((blocked.name(), blocked.location().unwrap().line()), (Some(name), line));
            assert!(blocked.duration() >= ms(10));
        }
    });
}

#[test]
fn the_watchdog_notices_a_chain_of_ticks() {
    run(async {
        let (_watchdog, reports) = watchdog(10);
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < ms(30_000), "the watchdog said nothing");
            match reports.try_recv() {
                Ok(blocked) if !blocked.is_one_poll() => {
                    return assert_eq!(blocked.name(), Some("main"));
                }
                // The system stalled this thread in one poll. Try again in a new turn.
                Ok(_) => yield_now().await,
                Err(_) => {}
            }
            yield_to(Tier::NextTick).await;
        }
    });
}

#[test]
fn the_watchdog_lets_a_loop_sleep_and_ends_when_dropped() {
    run(async {
        let (watchdog, reports) = watchdog(400);
        sleep(ms(800)).await;
        drop(watchdog);
        assert_eq!(reports.recv_timeout(ms(30_000)).unwrap_err(), RecvTimeoutError::Disconnected);
    });
}

#[test]
fn the_watchdog_prints_by_default() {
    let mut command = crate::child::command("watchdog", "");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.contains("by task 1 \"reader\" (tests/inspect/child.rs:"));
    assert!(line.unwrap().starts_with("phaseloop: the loop on thread \""));
    assert!(child.wait().unwrap().success());
}
