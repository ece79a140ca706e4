//! Work that crosses threads. All of them share one core, unless the job has `--two-cores`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use futures_util::task::AtomicWaker;

use super::{drive, fan_out};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Pool};
use crate::support::measure::{rounds, sum_below};
use crate::support::process::cpu_time;

pub fn run<R: Pool>(job: Job) -> Report {
    match job.workload {
        "wake" => drive::<R>(job, Needs::Tasks, round_trips(job, plain_signal())),
        "spawn-blocking" => drive::<R>(job, Needs::Tasks, spawn_blocking::<R>(job)),
        "sparse-calls" => drive::<R>(job, Needs::Tasks, sparse_calls::<R>(job)),
        "channel" => drive::<R>(job, Needs::Tasks, channel(job)),
        _ => job.unsupported(),
    }
}

/// A flag and the task's own waker.
fn plain_signal() -> (impl Fn() + Send + 'static, impl AsyncFnMut()) {
    let shared = Arc::new((AtomicBool::new(false), AtomicWaker::new()));
    let sender = shared.clone();
    let send = move || {
        sender.0.store(true, Ordering::Release);
        sender.1.wake();
    };
    let wait = async move || {
        std::future::poll_fn(|cx| {
            shared.1.register(cx.waker());
            match shared.0.swap(false, Ordering::Acquire) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
        .await
    };
    (send, wait)
}

/// The task unparks a thread, which answers through `send`.
pub(super) async fn round_trips(
    job: Job,
    (send, mut wait): (impl Fn() + Send + 'static, impl AsyncFnMut()),
) -> Report {
    let asked = Arc::new(AtomicBool::new(false));
    let question = asked.clone();
    let helper = thread::spawn(move || {
        loop {
            thread::park();
            if question.swap(false, Ordering::AcqRel) {
                send();
            }
        }
    });
    rounds(job, 100, async || {
        for _ in 0..100 {
            assert!(!asked.swap(true, Ordering::AcqRel), "woken without an answer");
            helper.thread().unpark();
            wait().await;
        }
    })
    .await
}

/// Starts `size` pool jobs, then awaits them.
async fn spawn_blocking<R: Pool>(job: Job) -> Report {
    rounds(job, job.size, async || {
        let sum = fan_out(job.size, |n| R::spawn_blocking(move || n + 1)).await;
        assert_eq!(sum, sum_below(job.size + 1));
    })
    .await
}

/// The CPU time of each of `size` pool jobs, a millisecond apart.
async fn sparse_calls<R: Pool>(job: Job) -> Report {
    R::spawn_blocking(|| 0).await;
    let before = cpu_time();
    for n in 0..job.size {
        thread::sleep(Duration::from_millis(1));
        assert_eq!(R::spawn_blocking(move || n).await, n);
    }
    vec![("ns", (cpu_time() - before).as_nanos() as f64 / job.size as f64)]
}

/// A thread sends `size` messages through tokio's unbounded channel, as fast as it can.
async fn channel(job: Job) -> Report {
    rounds(job, job.size, async || {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let sending = thread::spawn(move || (0..job.size).try_for_each(|n| sender.send(n)));
        let mut sum = 0;
        while let Some(n) = receiver.recv().await {
            sum += n;
        }
        sending.join().unwrap().unwrap();
        assert_eq!(sum, sum_below(job.size));
    })
    .await
}
