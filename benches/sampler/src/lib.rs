//! Takes one sample of one workload on one runtime, and prints a `metric value` line for each
//! figure. If it cannot, it prints the reason on stderr and fails.

// The futures never leave their thread, so their lack of a `Send` bound does not matter.
#![allow(async_fn_in_trait)]

pub mod job;
pub mod runtime;
mod runtimes;
pub mod support;
pub mod workloads;

use job::Job;

pub fn main() {
    let job = Job::from_args().unwrap_or_else(|error| give_up(format!("{error}\n{}", job::USAGE)));
    support::process::prepare(job.cpu, job.two_cores);
    for (metric, value) in runtimes::sample(job) {
        println!("{metric} {value}");
    }
}

/// Ends the process without a figure. The harness shows the reason under its table.
pub fn give_up(reason: impl std::fmt::Display) -> ! {
    eprintln!("{reason}");
    std::process::exit(2)
}
