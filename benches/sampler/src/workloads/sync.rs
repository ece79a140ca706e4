//! Channels, locks and combinators.

use std::rc::Rc;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::{Mutex, oneshot};

use super::tasks::spawn_join;
use super::{drive, fan_out};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Runtime};
use crate::support::channel::{Channel, Plain, Ring, TokioMpsc};
use crate::support::future::{map, self_wake};
use crate::support::measure::{rounds, sum_below};

pub fn run<R: Runtime>(job: Job) -> Report {
    let needs = Needs::Tasks;
    match job.workload {
        "ping-pong" => drive::<R>(job, needs, ping_pong::<R, Plain>(job)),
        "ring-ping-pong" => drive::<R>(job, needs, ping_pong::<R, Ring>(job)),
        "mpsc-ping-pong" => drive::<R>(job, needs, ping_pong::<R, TokioMpsc>(job)),
        "mpsc-fan-in" => drive::<R>(job, needs, fan_in::<R>(job)),
        "oneshot" => drive::<R>(job, needs, spawn_join(job, reply_by_oneshot::<R>)),
        "mutex" => drive::<R>(job, needs, contended_mutex::<R>(job)),
        "futures-unordered" => {
            drive::<R>(job, needs, unordered(job, |n| map(self_wake(), move |()| n)))
        }
        "unordered-tasks" => drive::<R>(job, needs, unordered(job, |n| R::spawn(async move { n }))),
        _ => job.unsupported(),
    }
}

/// Round trips within each of `size` pairs of tasks.
async fn ping_pong<R: Runtime, C: Channel>(job: Job) -> Report {
    let trips = job.share_of(20_000, 20);
    let start_pair = |_| {
        let (ping, mut pinged) = C::bounded::<usize>(1);
        let (pong, mut ponged) = C::bounded::<usize>(1);
        R::detach(async move {
            for _ in 0..trips {
                C::send(&pong, C::receive(&mut pinged).await + 1).await;
            }
        });
        R::spawn(async move {
            let mut ball = 0;
            for _ in 0..trips {
                C::send(&ping, ball).await;
                ball = C::receive(&mut ponged).await;
            }
            ball
        })
    };
    rounds(job, trips * job.size, async || {
        assert_eq!(fan_out(job.size, start_pair).await, trips * job.size);
    })
    .await
}

/// `size` senders share one channel of 64 places.
async fn fan_in<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(20_000, 20);
    rounds(job, each * job.size, async || {
        let (sender, mut receiver) = TokioMpsc::bounded(64);
        for sender in std::iter::repeat_n(sender, job.size) {
            R::detach(async move {
                for n in 0..each {
                    TokioMpsc::send(&sender, n).await;
                }
            });
        }
        let mut sum = 0;
        while let Some(n) = receiver.recv().await {
            sum += n;
        }
        assert_eq!(sum, sum_below(each) * job.size);
    })
    .await
}

fn reply_by_oneshot<R: Runtime>(n: usize) -> impl Future<Output = usize> {
    let (sender, receiver) = oneshot::channel();
    R::detach(async move { sender.send(n).unwrap() });
    map(receiver, Result::unwrap)
}

/// `size` tasks hold one lock across an await.
async fn contended_mutex<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(20_000, 20);
    rounds(job, each * job.size, async || {
        let counter = Rc::new(Mutex::new(0));
        let increment = |counter: Rc<Mutex<usize>>| async move {
            for _ in 0..each {
                let mut count = counter.lock().await;
                self_wake().await;
                *count += 1;
            }
            each
        };
        let total = fan_out(job.size, |_| R::spawn(increment(counter.clone()))).await;
        assert_eq!(*counter.lock().await, total);
    })
    .await
}

/// One task drains a `FuturesUnordered` of `size` members, of which the nth returns n. Each is
/// polled with a waker that is not the runtime's.
pub(super) async fn unordered<F: Future<Output = usize>>(
    job: Job,
    member: impl Fn(usize) -> F,
) -> Report {
    let sets = job.share_of(1000, 1);
    rounds(job, sets * job.size, async || {
        for _ in 0..sets {
            let mut set: FuturesUnordered<_> = (0..job.size).map(&member).collect();
            let mut sum = 0;
            while let Some(n) = set.next().await {
                sum += n;
            }
            assert_eq!(sum, sum_below(job.size));
        }
    })
    .await
}
