//! What an exploration tells those who watch from outside: a terminal, and `cargo phaseloop`.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, process, thread};

use super::Outcome;
use super::trial::Test;
use super::watchdog::{ActiveInstant, say};
use crate::runtime::observe::Site;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Prints a line now and then during a long search. Whole lines, since tests run side by side.
pub(super) struct Progress {
    /// `None` if nobody is watching.
    began: Option<ActiveInstant>,
    next_line: Duration,
    runs: usize,
    most: usize,
    has_failed: bool,
}

impl Progress {
    pub(super) fn new(most: usize) -> Self {
        let began = io::stderr().is_terminal().then(ActiveInstant::now);
        Self { began, next_line: FIRST_PAUSE, runs: 0, most, has_failed: false }
    }

    pub(super) fn count_run(&mut self, has_failed: bool) {
        self.runs += usize::from(!self.has_failed);
        self.has_failed |= has_failed;
        let Some(elapsed) = self.began.map(ActiveInstant::elapsed) else { return };
        if elapsed >= self.next_line {
            self.next_line = elapsed + elapsed.min(LONGEST_PAUSE);
            let Self { runs, most, .. } = self;
            let state = match self.has_failed {
                true => format!("shrinking the failure of run {runs}"),
                false => format!("{runs} of {most} schedules"),
            };
            say(&format!("phaseloop: {}: {state} ({} s)", test_name(), elapsed.as_secs()));
        }
    }
}

fn test_name() -> String {
    thread::current().name().unwrap_or("a test").to_owned()
}

/// What the summary needs to know of a failed exploration, beyond the public parts of its outcome.
#[derive(Clone, Copy, Default)]
pub(super) struct Finding {
    /// All the time by which its departures delay something, in microseconds.
    pub(super) delay: u64,
    /// Why the failure says nothing about races, if that is so.
    pub(super) obstacle: Option<&'static str>,
    /// Whether all that it takes is for the body's `yield_now` to return before another task has run.
    pub(super) trusts_a_yield: bool,
}

/// Leaves the result of an explored test for the summary of `cargo phaseloop`.
pub(super) fn record<T>(test: &Test, outcome: &Outcome<T>, is_replay: bool) {
    let Some(attribute) = test.options.attribute.filter(|it| !it.should_panic) else { return };
    let (result, why) = match outcome.finding.obstacle {
        _ if outcome.passed() => ("passed", None),
        Some(obstacle) => ("unexplorable", Some(obstacle.to_owned())),
        None if outcome.departures().is_empty() => ("failed", Some(gist(outcome.report()))),
        None if outcome.finding.trusts_a_yield => ("yield", None),
        None => ("race", None),
    };
    let mut fields = vec![
        ("result", result.to_owned()),
        ("package", attribute.package.unwrap_or_default().to_owned()),
        ("crate", attribute.krate.unwrap_or_default().to_owned()),
        ("binary", attribute.binary.is_some().to_string()),
        ("runs", outcome.runs().to_string()),
        ("delay", outcome.finding.delay.to_string()),
        ("replayed", is_replay.to_string()),
    ];
    fields.extend(why.map(|why| ("why", why)));
    if outcome.finding.obstacle.is_none() {
        fields.extend(outcome.departures().iter().map(|words| ("departure", words.clone())));
        fields.extend(outcome.replay().map(|value| ("replay", value.to_owned())));
    }
    leave(test.site, &fields);
}

/// The start of the failure itself, which follows a report's heading.
fn gist(report: &str) -> String {
    let failure = report.split("\n\n").nth(1).unwrap_or(report);
    Vec::from_iter(failure.lines().take(2)).join(" ").chars().take(200).collect()
}

/// Writes a file with a field on each line, if `cargo phaseloop` has named a folder for those.
pub(super) fn leave(site: Site, fields: &[(&str, String)]) {
    static FILES: AtomicU64 = AtomicU64::new(0);
    let Some(folder) = env::var_os("PHASELOOP_REPORTS") else { return };
    let mut text = format!("test {}\nsite {}:{}\n", test_name(), site.file(), site.line());
    for (name, value) in fields {
        let _ = writeln!(text, "{name} {}", value.replace(char::is_control, " "));
    }
    let name = format!("{}-{}", process::id(), FILES.fetch_add(1, Ordering::Relaxed));
    if let Err(error) = fs::write(Path::new(&folder).join(name), text) {
        say(&format!("phaseloop: {} will be missing from the summary: {error}", test_name()));
    }
}
