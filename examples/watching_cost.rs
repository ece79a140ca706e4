//! What each way of watching a loop adds to a poll and to a turn.
//!
//! `cargo run --release --example watching_cost` prints nanoseconds. With the
//! argument `instructions` it counts those instead, under valgrind.

use std::any::Any;
use std::future::poll_fn;
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::{Duration, Instant};

use phaseloop::{Builder, health, yield_now};

const WATCHERS: [&str; 5] = ["nothing", "monitor", "watchdog", "file", "stderr"];

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => table("ns", nanoseconds),
        ["instructions"] => table("instructions", instructions),
        [watcher, unit, count] => {
            println!("{}", work(watcher, unit, count.parse().expect("a count")).as_nanos());
        }
        _ => panic!("the only argument is `instructions`"),
    }
}

fn table(heading: &str, measure: fn(&str, &str) -> u64) {
    println!("{heading:12} {:>8} {:>8}", "poll", "turn");
    for watcher in WATCHERS {
        println!("{watcher:12} {:8} {:8}", measure(watcher, "poll"), measure(watcher, "turn"));
    }
}

/// The median of seven processes.
fn nanoseconds(watcher: &str, unit: &str) -> u64 {
    const COUNT: u64 = 100_000;

    let mut samples = [0; 7].map(|_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.args([watcher, unit, &COUNT.to_string()]).stderr(Stdio::null());
        String::from_utf8(output.output().unwrap().stdout).unwrap().trim().parse::<u64>().unwrap()
    });
    samples.sort_unstable();
    samples[3] / COUNT
}

/// The difference between a longer and a shorter run, which leaves out starting up.
fn instructions(watcher: &str, unit: &str) -> u64 {
    const COUNT: u64 = 5_000;

    let total = |count: u64| {
        let output = Command::new("valgrind")
            .args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--log-fd=1"])
            .arg(std::env::current_exe().unwrap())
            .args([watcher, unit, &count.to_string()])
            .stderr(Stdio::null())
            .output()
            .expect("valgrind is needed to count instructions");
        let log = String::from_utf8(output.stdout).unwrap();
        let (_, rest) = log.split_once("Collected : ").expect("callgrind's total");
        rest.lines().next().unwrap().parse::<u64>().unwrap()
    };
    (total(2 * COUNT) - total(COUNT)) / COUNT
}

fn work(watcher: &str, unit: &str, mut count: u64) -> Duration {
    let file = std::env::temp_dir().join(format!("watching-cost-{}.json", std::process::id()));
    let builder = Builder::new().fairness(false);
    let builder = match watcher {
        "file" => builder.trace(&file),
        "stderr" => builder.trace("stderr"),
        _ => builder.trace("off"),
    };
    let event_loop = builder.build().unwrap();
    let _guard: Box<dyn Any> = event_loop.enter(|| match watcher {
        "monitor" => Box::new(health::monitor()) as Box<dyn Any>,
        "watchdog" => Box::new(health::watchdog(Duration::from_secs(60))),
        _ => Box::new(()),
    });
    let began = Instant::now();
    if unit == "poll" {
        event_loop.run(poll_fn(|cx| {
            cx.waker().wake_by_ref();
            count = count.saturating_sub(1);
            if count == 0 { Poll::Ready(()) } else { Poll::Pending }
        }));
    } else {
        event_loop.run(async {
            for _ in 0..count {
                yield_now().await;
            }
        });
    }
    let elapsed = began.elapsed();
    let _ = std::fs::remove_file(file);
    elapsed
}
