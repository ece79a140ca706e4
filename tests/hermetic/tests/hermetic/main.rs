//! The feature `hermetic`: what follows the seed and the virtual clock, and what must not.
#![cfg(target_os = "linux")]

mod clocks;
mod repeats;
mod untouched;

use std::collections::HashSet;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use phaseloop::testing::Runner;

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// One draw from each source of randomness.
fn draws() -> [String; 4] {
    let mut old = [0; 9];
    old_getrandom::getrandom(&mut old).unwrap();
    [
        format!("{:?}", HashSet::<u8>::from_iter(0..30)).replace(' ', ""),
        rand::random::<u64>().to_string(),
        getrandom::u64().unwrap().to_string(),
        format!("{old:?}").replace(' ', ""),
    ]
}

fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

/// What `body` gave in each run.
fn in_each_run<F: Future<Output: Send + 'static> + 'static>(
    runner: Runner,
    body: fn() -> F,
) -> Vec<F::Output> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    runner.run_on_thread(move || {
        let log = log.clone();
        async move {
            let output = body().await;
            log.lock().unwrap().push(output);
        }
    });
    std::mem::take(&mut seen.lock().unwrap())
}

/// Runs one ignored test in a process of its own. Returns whether it passed, and its output.
fn run_alone(test: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", test]).envs(variables.iter().copied());
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.contains("running 1 test"), "{text}");
    (output.status.success(), text)
}

/// The words after `saw:` on each line of a test that passes.
fn seen_alone(test: &str, variables: &[(&str, &str)]) -> Vec<Vec<String>> {
    let (has_passed, text) = run_alone(test, variables);
    let lines = text.lines().filter_map(|line| Some(line.split_once("saw: ")?.1));
    let seen = Vec::from_iter(lines.map(|line| line.split(' ').map(String::from).collect()));
    assert!(has_passed && !seen.is_empty(), "{text}");
    seen
}

#[track_caller]
fn assert_all_differ(some: &[String], others: &[String]) {
    assert_eq!(some.len(), others.len());
    some.iter().zip(others).for_each(|(one, other)| assert_ne!(one, other));
}
