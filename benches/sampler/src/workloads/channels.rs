//! Programs on a runtime's own channels and locks.
//!
//! phaseloop and tokio give these the same names, so each adapter compiles this file as its own
//! submodule, with its `sync` in scope.

use std::cell::Cell;
use std::hint::black_box;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use super::sync::{Barrier, Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Runtime};
use crate::support::future::self_wake;
use crate::support::measure::{rounds, sum_below};
use crate::workloads::{drive, fan_out};

/// About how many operations a round has.
const ROUND: usize = 20_000;

pub fn run<R: Runtime>(job: Job) -> Report {
    let needs = Needs::Tasks;
    match job.workload {
        "actor" => drive::<R>(job, needs, actor::<R>(job, 64)),
        "actor-backlogged" => drive::<R>(job, needs, actor::<R>(job, 16)),
        "pipeline" => drive::<R>(job, needs, pipeline::<R, 1>(job)),
        "pipeline-4KiB" => drive::<R>(job, needs, pipeline::<R, 512>(job)),
        "workers" => drive::<R>(job, needs, workers::<R>(job)),
        "fan-in" => drive::<R>(job, needs, fan_in::<R>(job)),
        "burst" => drive::<R>(job, needs, burst(job)),
        "batches" => drive::<R>(job, needs, batches::<R>(job)),
        "create" => drive::<R>(job, needs, create(job)),
        "oneshot" => drive::<R>(job, needs, replies::<R>(job)),
        "watch" => drive::<R>(job, needs, watchers::<R>(job)),
        "broadcast" => drive::<R>(job, needs, listeners::<R>(job)),
        "free-mutex" => drive::<R>(job, needs, free_mutex(job)),
        "mutex" => drive::<R>(job, needs, mutex::<R>(job)),
        "rwlock" => drive::<R>(job, needs, rwlock::<R>(job)),
        "notify" => drive::<R>(job, needs, notify::<R>(job)),
        "barrier" => drive::<R>(job, needs, barrier::<R>(job)),
        "cancel" => drive::<R>(job, needs, cancel(job)),
        _ => job.unsupported(),
    }
}

/// Runs `size` tasks, and checks that each has repeated its work `each` times.
async fn together<R: Runtime, F>(job: Job, each: usize, task: impl Fn() -> F)
where
    F: Future<Output = usize> + 'static,
{
    assert_eq!(fan_out(job.size, |_| R::spawn(task())).await, each * job.size);
}

/// `size` clients ask one task, and each waits for its reply. Times a request.
async fn actor<R: Runtime>(job: Job, capacity: usize) -> Report {
    let each = job.share_of(ROUND, 1);
    rounds(job, each * job.size, async || {
        let (requests, mut inbox) = mpsc::channel::<(usize, oneshot::Sender<usize>)>(capacity);
        R::detach(async move {
            while let Some((count, reply)) = inbox.recv().await {
                reply.send(count + 1).unwrap();
            }
        });
        let client = async move |requests: mpsc::Sender<_>| {
            let mut count = 0;
            for _ in 0..each {
                let (reply, answer) = oneshot::channel();
                requests.send((count, reply)).await.unwrap();
                count = answer.await.unwrap();
            }
            count
        };
        together::<R, _>(job, each, || owned(client, requests.clone())).await;
    })
    .await
}

/// Calls a copy of `task`, so that the future borrows nothing.
async fn owned<A>(task: impl AsyncFn(A) -> usize, argument: A) -> usize {
    task(argument).await
}

/// Messages of `WORDS` words pass through `size` channels of 8 places. Times a message's whole way.
async fn pipeline<R: Runtime, const WORDS: usize>(job: Job) -> Report {
    rounds(job, ROUND, async || {
        let (source, mut output) = mpsc::channel::<[usize; WORDS]>(8);
        R::detach(async move {
            for n in 0..ROUND {
                source.send([n; WORDS]).await.unwrap();
            }
        });
        for _ in 1..job.size {
            let (sender, receiver) = mpsc::channel(8);
            let mut input = std::mem::replace(&mut output, receiver);
            R::detach(async move {
                while let Some(mut message) = input.recv().await {
                    message[0] += 1;
                    sender.send(message).await.unwrap();
                }
            });
        }
        let mut sum = 0;
        while let Some(message) = output.recv().await {
            sum += message[0];
        }
        assert_eq!(sum, sum_below(ROUND) + ROUND * (job.size - 1));
    })
    .await
}

/// `size` workers share 10 permits, and spawn and join a task under each. Times one such job.
async fn workers<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(ROUND, 1);
    rounds(job, each * job.size, async || {
        let semaphore = Rc::new(Semaphore::new(10));
        let worker = async move |semaphore: Rc<Semaphore>| {
            let mut done = 0;
            for _ in 0..each {
                let _permit = semaphore.acquire().await.unwrap();
                done = R::spawn(async move { done + 1 }).await;
            }
            done
        };
        together::<R, _>(job, each, || owned(worker, semaphore.clone())).await;
    })
    .await
}

/// `size` senders share one channel of 64 places.
async fn fan_in<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(ROUND, 1);
    rounds(job, each * job.size, async || {
        let (sender, mut receiver) = mpsc::channel(64);
        for sender in std::iter::repeat_n(sender, job.size) {
            R::detach(async move {
                for n in 0..each {
                    sender.send(n).await.unwrap();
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

/// Fills an unbounded channel with `size` values, and drains it.
async fn burst(job: Job) -> Report {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let bursts = job.share_of(ROUND, 1);
    rounds(job, bursts * job.size, async || {
        for _ in 0..bursts {
            (0..job.size).for_each(|n| sender.send(n).unwrap());
            for n in 0..job.size {
                assert_eq!(receiver.recv().await, Some(n));
            }
            assert!(receiver.try_recv().is_err());
        }
    })
    .await
}

/// Receives up to `size` values at a time from a channel of that many places.
async fn batches<R: Runtime>(job: Job) -> Report {
    rounds(job, ROUND, async || {
        let (sender, mut receiver) = mpsc::channel(job.size);
        R::detach(async move {
            for n in 0..ROUND {
                sender.reserve().await.unwrap().send(n);
            }
        });
        let (mut batch, mut sum) = (Vec::new(), 0);
        while receiver.recv_many(&mut batch, job.size).await > 0 {
            sum += batch.drain(..).sum::<usize>();
        }
        assert_eq!(sum, sum_below(ROUND));
    })
    .await
}

/// Creates a channel, passes one value through it and drops it.
async fn create(job: Job) -> Report {
    rounds(job, 1000, async || {
        for n in 0..1000 {
            let (sender, mut receiver) = black_box(mpsc::channel(32));
            sender.send(n).await.unwrap();
            assert_eq!(receiver.recv().await, Some(n));
        }
    })
    .await
}

/// `size` tasks each wait for a value, and are then sent it.
async fn replies<R: Runtime>(job: Job) -> Report {
    rounds(job, job.size, async || {
        let start = |_| {
            let (sender, receiver) = oneshot::channel();
            (sender, R::spawn(async { receiver.await.unwrap() }))
        };
        let (senders, tasks): (Vec<_>, Vec<_>) = (0..job.size).map(start).unzip();
        R::spawn(async {}).await;
        senders.into_iter().for_each(|sender| sender.send(1).unwrap());
        let mut tasks = tasks.into_iter();
        assert_eq!(fan_out(job.size, |_| tasks.next().unwrap()).await, job.size);
    })
    .await
}

/// Lets a publisher wait until every subscriber has seen a value.
#[derive(Default)]
struct Seen {
    count: Cell<usize>,
    by_all: Notify,
}

impl Seen {
    fn add(&self, subscribers: usize) {
        self.count.set(self.count.get() + 1);
        if self.count.get().is_multiple_of(subscribers) {
            self.by_all.notify_one();
        }
    }

    /// Times one subscriber's sight of one value.
    async fn publish(&self, job: Job, send: impl Fn()) -> Report {
        let values = job.share_of(ROUND, 1);
        rounds(job, values * job.size, async || {
            let before = self.count.get();
            for _ in 0..values {
                send();
                self.by_all.notified().await;
            }
            assert_eq!(self.count.get() - before, values * job.size);
        })
        .await
    }
}

async fn watchers<R: Runtime>(job: Job) -> Report {
    let (sender, seen) = (watch::Sender::new(0_usize), Rc::new(Seen::default()));
    for _ in 0..job.size {
        let (mut receiver, seen, size) = (sender.subscribe(), seen.clone(), job.size);
        R::detach(async move {
            while receiver.changed().await.is_ok() {
                black_box(*receiver.borrow());
                seen.add(size);
            }
        });
    }
    seen.publish(job, || sender.send_modify(|n| *n += 1)).await
}

async fn listeners<R: Runtime>(job: Job) -> Report {
    let (sender, seen) = (broadcast::Sender::new(16), Rc::new(Seen::default()));
    for _ in 0..job.size {
        let (mut receiver, seen, size) = (sender.subscribe(), seen.clone(), job.size);
        R::detach(async move {
            while receiver.recv().await == Ok(7_usize) {
                seen.add(size);
            }
        });
    }
    seen.publish(job, || _ = sender.send(7)).await
}

/// Locks a mutex that nobody else wants.
async fn free_mutex(job: Job) -> Report {
    rounds(job, ROUND, async || {
        let count = Mutex::new(0);
        for _ in 0..ROUND {
            *black_box(&count).lock().await += 1;
        }
        assert_eq!(count.into_inner(), ROUND);
    })
    .await
}

/// `size` tasks hold one lock across an await.
async fn mutex<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(ROUND, 1);
    rounds(job, each * job.size, async || {
        let counter = Rc::new(Mutex::new(0));
        let increment = async move |counter: Rc<Mutex<usize>>| {
            for _ in 0..each {
                let mut count = counter.lock().await;
                self_wake().await;
                *count += 1;
            }
            each
        };
        together::<R, _>(job, each, || owned(increment, counter.clone())).await;
        assert_eq!(*counter.lock().await, each * job.size);
    })
    .await
}

/// The same, with nine reads to each write.
async fn rwlock<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(ROUND / 10, 1);
    rounds(job, 10 * each * job.size, async || {
        let counter = Rc::new(RwLock::new(0));
        let visit = async move |counter: Rc<RwLock<usize>>| {
            for _ in 0..each {
                for _ in 0..9 {
                    let _count = counter.read().await;
                    self_wake().await;
                }
                *counter.write().await += 1;
            }
            each
        };
        together::<R, _>(job, each, || owned(visit, counter.clone())).await;
        assert_eq!(*counter.read().await, each * job.size);
    })
    .await
}

/// `size` tasks pass one notification round.
async fn notify<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(ROUND, 1);
    rounds(job, each * job.size, async || {
        let baton = Rc::new(Notify::new());
        let relay = async move |baton: Rc<Notify>| {
            for _ in 0..each {
                baton.notified().await;
                self_wake().await;
                baton.notify_one();
            }
            each
        };
        baton.notify_one();
        together::<R, _>(job, each, || owned(relay, baton.clone())).await;
    })
    .await
}

async fn barrier<R: Runtime>(job: Job) -> Report {
    let each = job.share_of(ROUND, 1);
    rounds(job, each * job.size, async || {
        let barrier = Rc::new(Barrier::new(job.size));
        let meet = async move |barrier: Rc<Barrier>| {
            for _ in 0..each {
                barrier.wait().await;
            }
            each
        };
        together::<R, _>(job, each, || owned(meet, barrier.clone())).await;
    })
    .await
}

/// Lines up `size` waiters at a semaphore, and cancels them in a random order.
async fn cancel(job: Job) -> Report {
    let mut order: Vec<_> = (0..job.size).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let semaphore = Semaphore::new(0);
    rounds(job, job.size, async || {
        let mut waits: Vec<_> =
            (0..job.size).map(|_| Some(Box::pin(semaphore.acquire()))).collect();
        for wait in waits.iter_mut().flatten() {
            assert!(Pin::new(wait).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
        order.iter().for_each(|&index| waits[index] = None);
        semaphore.add_permits(1);
        assert_eq!(semaphore.forget_permits(1), 1);
    })
    .await
}
