//! Replay values that version 0.1.0 printed. People keep such values, so each must still be read.
//!
//! A line of `values.txt` has a program, an order, what the run must give, and the value. `bug`
//! stands for the shrunk failure of a program in `bugs`. The other runs were never shrunk.

#[allow(clippy::unit_arg, reason = "the programs stay as they were recorded")]
mod programs;

use phaseloop::testing::{Order, Outcome, Runner};

const WITH_SOCKETS: [&str; 3] = ["tcp", "udp", "header_and_body_on_two_sockets"];

/// Replays the values of the programs that `is_wanted`. Gives each one's line, its outcome, and
/// whether the run was the recorded one.
fn replay(is_wanted: fn(&str) -> bool) -> impl Iterator<Item = (&'static str, Outcome<()>, bool)> {
    include_str!("values.txt").lines().filter_map(move |line| {
        let [name, order, expected, value] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        if !is_wanted(name) {
            return None;
        }
        let order = if order == "any" { Order::Any } else { Order::Node };
        let runner = Runner::new().explore(1).order(order).stall_ms(0).replay(value);
        let outcome = match expected {
            "bug" => {
                let start = crate::bugs::find(name)?.start;
                runner.check(|| start(false))
            }
            _ => runner.check(|| async { panic!("digest {:x}", programs::digest_of(name).await) }),
        };
        let is_repeated = outcome.report().starts_with("the replayed run failed")
            && outcome.runs() == 1
            && (expected == "bug" || outcome.report().contains(&format!("digest {expected}")));
        Some((line, outcome, is_repeated))
    })
}

#[test]
fn a_run_of_tasks_timers_jobs_and_draws_is_repeated() {
    let mut count = 0;
    for (line, outcome, is_repeated) in replay(|name| !WITH_SOCKETS.contains(&name)) {
        assert!(is_repeated, "{line}\n{outcome}");
        count += 1;
    }
    assert!(count > 50);
}

#[cfg(feature = "net")]
#[test]
fn a_run_with_sockets_is_repeated_or_said_to_have_changed() {
    for (line, outcome, is_repeated) in replay(|name| WITH_SOCKETS.contains(&name)) {
        assert!(is_repeated || outcome.report().contains("no longer fits"), "{line}\n{outcome}");
    }
}
