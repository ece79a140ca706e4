//! Traces, health, and a loop inside a host.

mod child;
mod dump;
mod health;
mod hook;
#[cfg(unix)]
mod host;
#[cfg(feature = "tracing")]
mod spans;
mod trace;
mod trace_file;
mod traced_programs;

use std::time::Duration;

use phaseloop::{Builder, EventLoop};

fn paused() -> EventLoop {
    Builder::new().start_paused(true).build().unwrap()
}

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Replaces each `(tests/inspect/FILE:LINE:COLUMN` by `(HERE`.
fn without_sites(text: &str) -> String {
    let rests = text.split("(tests/inspect/").enumerate().map(|(index, part)| match index {
        0 => part,
        _ => &part[part.find([',', ')']).unwrap()..],
    });
    rests.collect::<Vec<_>>().join("(HERE")
}
