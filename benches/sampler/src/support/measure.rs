//! Timing.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use crate::job::{Job, Report};

/// Warms up, then repeats `round` for the job's duration. Reports nanoseconds per operation.
pub async fn rounds(job: Job, operations: usize, mut round: impl AsyncFnMut()) -> Report {
    let mut repeat_for = async |duration| {
        let (start, mut done) = (Instant::now(), 0);
        loop {
            round().await;
            done += operations;
            let elapsed = start.elapsed();
            if elapsed >= duration {
                return elapsed.as_nanos() as f64 / done as f64;
            }
        }
    };
    let spans: &[_] = match job.cold {
        true => &[Duration::ZERO],
        false => &[Duration::from_millis(5), job.duration],
    };
    let mut nanos = 0.0;
    for &span in spans {
        nanos = repeat_for(span).await;
    }
    vec![("ns", nanos)]
}

/// [`rounds`] for an operation that runs outside any runtime.
pub fn calls(job: Job, mut operation: impl FnMut()) -> Report {
    let timing = pin!(rounds(job, 100, async || (0..100).for_each(|_| operation())));
    match timing.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(report) => report,
        Poll::Pending => unreachable!("nothing waits"),
    }
}

/// The given percentile, in microseconds.
pub fn percentile(mut durations: Vec<Duration>, percent: usize) -> f64 {
    durations.sort_unstable();
    durations[durations.len() * percent / 100].as_secs_f64() * 1e6
}

/// The sum of `0..count`, against which workloads check what their tasks returned.
pub fn sum_below(count: usize) -> usize {
    count * (count - 1) / 2
}
