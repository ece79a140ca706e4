//! Whole programs. Each runs once from cold, and reports throughput, p99 and peak memory.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::pending;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::net::Client;
use super::{drive, fan_out};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Net, Runtime, Timers};
use crate::support::channel::{Channel, Plain, Ring, TokioMpsc};
use crate::support::future::self_wake;
use crate::support::measure::{percentile, sum_below};
use crate::support::process;

pub fn run<R: Net + Timers>(job: Job) -> Report {
    match job.workload {
        "server" => drive::<R>(job, Needs::Io, server::<R>(job)),
        "retry" => drive::<R>(job, Needs::Timers, retry::<R>(job)),
        _ => run_without_io::<R>(job),
    }
}

pub fn run_without_io<R: Runtime>(job: Job) -> Report {
    match job.workload {
        "pipeline" => drive::<R>(job, Needs::Tasks, pipeline::<R, Plain>(job, 1)),
        "pipeline-ring" => drive::<R>(job, Needs::Tasks, pipeline::<R, Ring>(job, 1)),
        "pipeline-buffered" => drive::<R>(job, Needs::Tasks, pipeline::<R, Ring>(job, 16)),
        "pipeline-mpsc" => drive::<R>(job, Needs::Tasks, pipeline::<R, TokioMpsc>(job, 16)),
        _ => job.unsupported(),
    }
}

thread_local! {
    static LATENCIES: RefCell<Vec<Duration>> = const { RefCell::new(Vec::new()) };
}

/// One operation in 61 is timed, so that reading the clock does not become the workload. A prime
/// keeps the choice out of step with channel capacities and failure patterns.
fn is_timed(n: usize) -> bool {
    n.is_multiple_of(61)
}

fn record(stamp: Option<Instant>) {
    if let Some(stamp) = stamp {
        LATENCIES.with_borrow_mut(|latencies| latencies.push(stamp.elapsed()));
    }
}

fn report(operations: usize, began: Instant) -> Report {
    vec![
        ("per-second", operations as f64 / began.elapsed().as_secs_f64()),
        ("p99", percentile(LATENCIES.take(), 99)),
        ("peak", process::peak_resident_bytes() / (1 << 20) as f64),
    ]
}

/// `size` messages pass through eight stages, over channels of `capacity` places. The more
/// places, the fewer wakes, and the less of the time is the runtime's.
async fn pipeline<R: Runtime, C: Channel>(job: Job, capacity: usize) -> Report {
    const STAGES: usize = 8;

    let (messages, began) = (job.size, Instant::now());
    let (source, mut tail) = C::bounded::<usize>(capacity);
    for _ in 0..STAGES {
        let (output, next) = C::bounded(capacity);
        let mut input = std::mem::replace(&mut tail, next);
        R::detach(async move {
            for _ in 0..messages {
                C::send(&output, C::receive(&mut input).await + 1).await;
            }
        });
    }
    let in_flight = Rc::new(RefCell::new(VecDeque::new()));
    let stamps = in_flight.clone();
    R::detach(async move {
        for n in 0..messages {
            if is_timed(n) {
                stamps.borrow_mut().push_back(Instant::now());
            }
            C::send(&source, n).await;
        }
    });
    for n in 0..messages {
        assert_eq!(C::receive(&mut tail).await, n + STAGES);
        if is_timed(n) {
            record(in_flight.borrow_mut().pop_front());
        }
    }
    report(messages, began)
}

/// `size` tasks at once each fail up to three times, backing off for 1, 2 and 4 ms. Every attempt
/// is under a timeout, and one failure in sixteen is a hang that runs into it.
async fn retry<R: Timers>(job: Job) -> Report {
    let task = |n: usize, spawned: Option<Instant>| async move {
        let mut failures = 0;
        loop {
            let succeeds = failures == n % 4;
            let hangs = !succeeds && (n / 4).is_multiple_of(16);
            // Only a hang gets a limit within reach, so that every runtime does the same work.
            let limit = Duration::from_millis(if hangs { 5 } else { 600_000 });
            let attempt = async move {
                match hangs {
                    true => pending().await,
                    false => self_wake().await,
                }
                succeeds
            };
            if R::timeout(limit, attempt).await == Some(true) {
                record(spawned);
                return failures;
            }
            R::sleep(Duration::from_millis(1 << failures)).await;
            failures += 1;
        }
    };
    let began = Instant::now();
    let failures = fan_out(job.size, |n| R::spawn(task(n, is_timed(n).then(Instant::now)))).await;
    assert_eq!(failures, job.size / 4 * 6 + (0..job.size % 4).sum::<usize>());
    report(job.size, began)
}

/// `size` clients send requests over TCP. For each, the server spawns three tasks under a timeout.
async fn server<R: Net + Timers>(job: Job) -> Report {
    const LOOKUPS: usize = 3;
    let respond = |number: u8| async move {
        let look_up = |n| async move {
            self_wake().await;
            n
        };
        let lookups = fan_out(LOOKUPS, |n| R::spawn(look_up(n)));
        let found = R::timeout(Duration::from_secs(30), lookups).await;
        number.wrapping_add(found.expect("timed out early") as u8)
    };
    let each = job.share_of(10_000, 2);
    let talk = |mut client: Client<R>| async move {
        for n in 0..each {
            let sent = Instant::now();
            assert_eq!(client.ask(n as u8).await, (n + sum_below(LOOKUPS)) as u8);
            record(Some(sent));
        }
        client.hang_up().await;
        each
    };
    let mut clients = Client::<R>::connect_all(job.size, respond).await;
    let began = Instant::now();
    let requests = fan_out(job.size, |_| R::spawn(talk(clients.pop().unwrap()))).await;
    report(requests, began)
}
