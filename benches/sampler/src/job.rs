//! The command line: which workload to run, on what, and how.

use std::time::Duration;

use lexopt::prelude::*;

use crate::give_up;

pub const USAGE: &str = "usage: RUNTIME SUITE/WORKLOAD \
    [--size N] [--background] [--cold] [--in-main] [--millis N] [--cpu N] [--two-cores]";

/// The figures of one sample, by metric.
pub type Report = Vec<(&'static str, f64)>;

#[derive(Clone, Copy)]
pub struct Job {
    /// A runtime, and after a dash the way to set it up, if it has several.
    pub runtime: &'static str,
    pub suite: &'static str,
    pub workload: &'static str,
    /// How many tasks, timers, connections or bytes.
    pub size: usize,
    /// Keep an idle socket and a far-off timer registered.
    pub background: bool,
    /// Time the first round alone, with no warm-up.
    pub cold: bool,
    /// Run as the main future, not as a spawned task.
    pub in_main: bool,
    /// How long to keep repeating rounds.
    pub duration: Duration,
    pub cpu: Option<usize>,
    /// Leave a second core free for other threads.
    pub two_cores: bool,
}

impl Job {
    pub fn from_args() -> Result<Job, lexopt::Error> {
        let mut args = lexopt::Parser::from_env();
        let runtime = args.value()?.string()?.leak();
        let path = args.value()?.string()?.leak();
        let (suite, workload) = path.split_once('/').ok_or("expected SUITE/WORKLOAD")?;
        let mut job = Job {
            runtime,
            suite,
            workload,
            size: 1,
            background: false,
            cold: false,
            in_main: false,
            duration: Duration::from_millis(30),
            cpu: None,
            two_cores: false,
        };
        while let Some(arg) = args.next()? {
            match arg {
                Long("size") => job.size = args.value()?.parse()?,
                Long("background") => job.background = true,
                Long("cold") => job.cold = true,
                Long("in-main") => job.in_main = true,
                Long("millis") => job.duration = Duration::from_millis(args.value()?.parse()?),
                Long("cpu") => job.cpu = Some(args.value()?.parse()?),
                Long("two-cores") => job.two_cores = true,
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(job)
    }

    /// How often each of `size` actors repeats, so that a round has about `total` operations.
    pub fn share_of(&self, total: usize, at_least: usize) -> usize {
        (total / self.size).max(at_least)
    }

    pub fn unsupported(&self) -> ! {
        give_up("has no such workload")
    }
}
