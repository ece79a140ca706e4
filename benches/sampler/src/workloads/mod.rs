//! The workloads, each written once. A module is a suite, and its `run` picks a workload by name.
//! Every workload checks its result.

pub mod entries;
pub mod memory;
pub mod net;
pub mod paused;
pub mod programs;
pub mod shapes;
pub mod sync;
pub mod system;
pub mod tasks;
pub mod threads;
pub mod timers;

use std::time::Duration;

use crate::job::{Job, Report};
use crate::runtime::{Needs, Net, Runtime, Timers};

/// A delay that no sample lives to see.
const FAR_OFF: Duration = Duration::from_secs(3600);

/// The suites open to any runtime with timers and sockets.
pub fn run_common<R: Net + Timers>(job: Job) -> Report {
    match job.suite {
        "timers" => timers::run::<R>(job),
        "net" => net::run::<R>(job),
        "programs" => programs::run::<R>(job),
        "memory" => memory::run::<R>(job),
        _ => run_tasks_only::<R>(job),
    }
}

/// The suites open to any executor.
pub fn run_tasks_only<R: Runtime>(job: Job) -> Report {
    match job.suite {
        "tasks" => tasks::run::<R>(job),
        "shapes" => shapes::run::<R>(job),
        "sync" => sync::run::<R>(job),
        "programs" => programs::run_without_io::<R>(job),
        "memory" => memory::run_without_timers::<R>(job),
        _ => job.unsupported(),
    }
}

/// Runs a workload on a fresh runtime. It is a spawned task unless the job says otherwise, since
/// several peers are slower to wake their main future.
pub(crate) fn drive<R: Runtime>(
    job: Job,
    needs: Needs,
    body: impl Future<Output = Report> + 'static,
) -> Report {
    let needs = if job.background { Needs::Io } else { needs };
    R::block_on(job.runtime, needs, async move {
        if job.background {
            R::register_idle_sources().await;
        }
        match job.in_main {
            true => body.await,
            false => R::spawn(body).await,
        }
    })
}

/// Makes a handle for each of `0..count`, then awaits them in order and adds up their results.
pub(crate) async fn fan_out<H: Future<Output = usize>>(
    count: usize,
    start: impl FnMut(usize) -> H,
) -> usize {
    let mut handles: Vec<_> = (0..count).map(start).collect();
    join(&mut handles).await
}

async fn join(handles: &mut Vec<impl Future<Output = usize>>) -> usize {
    let mut sum = 0;
    for handle in handles.drain(..) {
        sum += handle.await;
    }
    sum
}
