//! Races between tasks. Each program has its bug unless it is `fixed`.
//!
//! They need only a `spawn`, so that the comparison with shuttle can run this file.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex as SyncMutex};
use std::task::Poll;

use futures::future::{Either, select};
use tokio::sync::{Mutex, Notify, RwLock, Semaphore, mpsc, oneshot};

use super::{Program, programs, spawn};

pub(crate) const PROGRAMS: &[Program] = programs![
    lost_update,
    check_then_act,
    lock_order,
    lost_notification,
    cancellation_loses_a_message,
    shutdown_races_a_spawn,
    published_before_written,
    stale_cache_fill,
    reader_reenters,
    permits_taken_one_by_one,
    last_worker_misses_an_item,
    replies_out_of_order,
    audit_between_transfers,
    slow_reader_meets_a_reused_slot,
];

/// Stands for a call that has to wait some number of times.
fn work(mut steps: usize) -> impl Future<Output = ()> {
    std::future::poll_fn(move |cx| {
        let Some(left) = steps.checked_sub(1) else { return Poll::Ready(()) };
        steps = left;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

async fn both(
    first: impl Future<Output = ()> + Send + 'static,
    second: impl Future<Output = ()> + Send + 'static,
) {
    let (first, second) = (spawn(first), spawn(second));
    first.await.unwrap();
    second.await.unwrap();
}

async fn lost_update(fixed: bool) {
    let balance = Arc::new(Mutex::new(0));
    let deposit = |lead_in| {
        let balance = balance.clone();
        async move {
            work(lead_in).await;
            let guard = balance.lock().await;
            let old = *guard;
            let kept = fixed.then_some(guard);
            work(1).await;
            match kept {
                Some(mut guard) => *guard = old + 10,
                None => *balance.lock().await = old + 10,
            }
        }
    };
    both(deposit(0), deposit(3)).await;
    assert_eq!(*balance.lock().await, 20);
}

async fn check_then_act(fixed: bool) {
    let (seats, sold) = (Arc::new(AtomicU32::new(1)), Arc::new(AtomicU32::new(0)));
    let book = |lead_in| {
        let (seats, sold) = (seats.clone(), sold.clone());
        async move {
            work(lead_in).await;
            if seats.load(SeqCst) > 0 {
                work(2).await;
                if seats.swap(0, SeqCst) > 0 || !fixed {
                    sold.fetch_add(1, SeqCst);
                }
            }
        }
    };
    both(book(0), book(5)).await;
    assert_eq!(sold.load(SeqCst), 1);
}

async fn lock_order(fixed: bool) {
    let accounts = Arc::new([Mutex::new(()), Mutex::new(())]);
    let transfer = |lead_in, from: usize| {
        let accounts = accounts.clone();
        async move {
            work(lead_in).await;
            let first = if fixed { 0 } else { from };
            let _first = accounts[first].lock().await;
            work(1).await;
            let _second = accounts[1 - first].lock().await;
        }
    };
    both(transfer(0, 0), transfer(3, 1)).await;
}

async fn lost_notification(fixed: bool) {
    let state = Arc::new((AtomicBool::new(false), Notify::new()));
    let other = state.clone();
    let waiter = async move {
        let early = fixed.then(|| state.1.notified());
        if !state.0.load(SeqCst) {
            work(1).await;
            early.unwrap_or_else(|| state.1.notified()).await;
        }
    };
    both(waiter, async move {
        work(3).await;
        other.0.store(true, SeqCst);
        other.1.notify_waiters();
    })
    .await;
}

async fn cancellation_loses_a_message(fixed: bool) {
    let (sender, mut inbox) = mpsc::unbounded_channel();
    let (reload, reloaded) = oneshot::channel::<()>();
    spawn(async move { sender.send(7).unwrap() });
    spawn(async move {
        work(4).await;
        drop(reload);
    });
    let mut handled = Vec::new();
    let handle_one = Box::pin(async {
        let message = inbox.recv().await;
        work(2).await;
        handled.extend(message);
    });
    if let Either::Right((_, unfinished)) = select(handle_one, reloaded).await
        && fixed
    {
        unfinished.await;
    }
    while let Some(message) = inbox.recv().await {
        handled.push(message);
    }
    assert_eq!(handled, [7]);
}

async fn shutdown_races_a_spawn(fixed: bool) {
    #[derive(Default)]
    struct Server {
        is_closed: bool,
        workers: u32,
    }
    let server = Arc::new(SyncMutex::new(Server::default()));
    let (accepting, closing) = (server.clone(), server.clone());
    let accept = async move {
        if !accepting.lock().unwrap().is_closed {
            work(1).await;
            let mut server = accepting.lock().unwrap();
            server.workers += u32::from(!(fixed && server.is_closed));
        }
    };
    both(accept, async move {
        work(3).await;
        *closing.lock().unwrap() = Server { is_closed: true, workers: 0 };
    })
    .await;
    assert_eq!(server.lock().unwrap().workers, 0, "a worker outlived the shutdown");
}

async fn published_before_written(fixed: bool) {
    let config = Arc::new(AtomicU32::new(0));
    let ((announce, announced), written) = (oneshot::channel(), config.clone());
    let writer = async move {
        if fixed {
            written.store(1, SeqCst);
        }
        announce.send(()).unwrap();
        work(1).await;
        written.store(1, SeqCst);
    };
    both(writer, async move {
        announced.await.unwrap();
        work(6).await;
        assert_eq!(config.load(SeqCst), 1);
    })
    .await;
}

async fn stale_cache_fill(fixed: bool) {
    let state = Arc::new(SyncMutex::new((1, HashMap::new())));
    let (reading, writing) = (state.clone(), state.clone());
    let read = async move {
        work(1).await;
        let value = reading.lock().unwrap().0;
        work(1).await;
        let (stored, cache) = &mut *reading.lock().unwrap();
        if !fixed || *stored == value {
            cache.insert("key", value);
        }
    };
    both(read, async move {
        work(4).await;
        writing.lock().unwrap().0 = 2;
        work(2).await;
        writing.lock().unwrap().1.clear();
    })
    .await;
    assert_ne!(state.lock().unwrap().1.get("key"), Some(&1));
}

/// The lock is fair, so a writer that queues between two reads blocks the second.
async fn reader_reenters(fixed: bool) {
    let settings = Arc::new(RwLock::new(0));
    let written = settings.clone();
    let read = async move {
        let outer = settings.read().await;
        work(1).await;
        let _kept = (!fixed).then_some(outer);
        drop(settings.read().await);
    };
    both(read, async move {
        work(3).await;
        *written.write().await = 1;
    })
    .await;
}

async fn permits_taken_one_by_one(fixed: bool) {
    let pool = Arc::new(Semaphore::new(3));
    let query = |lead_in| {
        let pool = pool.clone();
        spawn(async move {
            work(lead_in).await;
            let _first = pool.acquire_many(if fixed { 2 } else { 1 }).await.unwrap();
            work(1).await;
            let _second = pool.acquire_many(u32::from(!fixed)).await.unwrap();
        })
    };
    for task in [query(0), query(2), query(4)] {
        task.await.unwrap();
    }
}

async fn last_worker_misses_an_item(fixed: bool) {
    let queue = Arc::new(SyncMutex::new((VecDeque::from([1]), true)));
    let (draining, pushing) = (queue.clone(), queue.clone());
    let drain = move |queue: Arc<SyncMutex<(VecDeque<u8>, bool)>>| async move {
        loop {
            while queue.lock().unwrap().0.pop_front().is_some() {
                work(1).await;
            }
            work(1).await;
            let (items, is_draining) = &mut *queue.lock().unwrap();
            if !fixed || items.is_empty() {
                return *is_draining = false;
            }
        }
    };
    both(drain(draining), async move {
        work(5).await;
        let has_worker = {
            let (items, is_draining) = &mut *pushing.lock().unwrap();
            items.push_back(2);
            std::mem::replace(is_draining, true)
        };
        if !has_worker {
            drain(pushing).await;
        }
    })
    .await;
    assert_eq!(queue.lock().unwrap().0, []);
}

async fn replies_out_of_order(fixed: bool) {
    let (sender, mut replies) = mpsc::unbounded_channel();
    for request in 0..4 {
        let sender = sender.clone();
        spawn(async move {
            work(request * 2).await;
            sender.send(request).unwrap();
        });
    }
    let mut seen = Vec::new();
    while seen.len() < 4 {
        seen.extend(replies.recv().await);
    }
    if fixed {
        seen.sort_unstable();
    }
    assert_eq!(seen, [0, 1, 2, 3]);
}

/// One transfer in flight is allowed for. It takes two, among busy bystanders, to be wrong.
async fn audit_between_transfers(fixed: bool) {
    let total = Arc::new(AtomicU32::new(100));
    let mut tasks = Vec::from_iter((0..4).map(|_| spawn(work(10))));
    for lead_in in [0, 3] {
        let total = total.clone();
        tasks.push(spawn(async move {
            work(lead_in).await;
            total.fetch_sub(10, SeqCst);
            work(1).await;
            total.fetch_add(10, SeqCst);
        }));
    }
    work(7).await;
    assert!(total.load(SeqCst) >= if fixed { 80 } else { 90 });
    for task in tasks {
        task.await.unwrap();
    }
}

/// The reader has to fall thirty steps behind, which choosing evenly at each step never does.
async fn slow_reader_meets_a_reused_slot(fixed: bool) {
    let slot = Arc::new(AtomicU32::new(0));
    let written = slot.clone();
    let read = async move {
        let before = slot.load(SeqCst);
        work(1).await;
        assert!(fixed || slot.load(SeqCst) - before < 30, "the ring wrapped under the reader");
    };
    both(read, async move {
        for _ in 0..32 {
            written.fetch_add(1, SeqCst);
            work(1).await;
        }
    })
    .await;
}
