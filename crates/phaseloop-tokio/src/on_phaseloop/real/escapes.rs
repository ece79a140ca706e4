//! Tells the test runner when a test's work has escaped to real tokio.
//!
//! Each test's thread has a real runtime to itself, so whatever stirs that is the test's doing.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use real_tokio::runtime::{Builder, Runtime};

/// So many runtimes may lie aside with an earlier test's tasks, before one is used again.
const MOST_SET_ASIDE: usize = 32;

struct Watched {
    runtime: Runtime,
    /// Set when its worker wakes, for a task, a timer or a socket, and when a job needs a thread.
    has_stirred: Arc<AtomicBool>,
}

static FREE: Mutex<Vec<&'static Watched>> = Mutex::new(Vec::new());

thread_local! {
    static LEASE: OnceCell<Lease> = const { OnceCell::new() };
}

struct Lease(&'static Watched);

impl Drop for Lease {
    fn drop(&mut self) {
        FREE.lock().unwrap_or_else(PoisonError::into_inner).push(self.0);
    }
}

pub(super) fn builder() -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("real-tokio").enable_all();
    builder
}

impl Watched {
    fn start() -> &'static Self {
        let has_stirred = Arc::new(AtomicBool::new(false));
        let (woken, started) = (has_stirred.clone(), has_stirred.clone());
        let (threads, (parks, parked)) = (AtomicUsize::new(0), mpsc::channel());
        let runtime = builder()
            .on_thread_unpark(move || woken.store(true, SeqCst))
            .on_thread_start(move || _ = started.fetch_or(threads.fetch_add(1, SeqCst) > 0, SeqCst))
            // A job's thread that stayed would take the next job unseen.
            .thread_keep_alive(std::time::Duration::ZERO)
            .on_thread_park(move || _ = parks.send(()))
            .build()
            .expect(super::NO_RUNTIME);
        // A worker that is still starting would take a task without waking.
        let _ = parked.recv();
        Box::leak(Box::new(Self { runtime, has_stirred }))
    }

    fn has_tasks(&self) -> bool {
        self.runtime.metrics().num_alive_tasks() > 0
    }

    fn take_stirred(&self) -> bool {
        // In this order: a task that has ended by the first look has set the flag by the second.
        self.has_tasks() | self.has_stirred.swap(false, SeqCst)
    }
}

/// This thread's runtime. `None` on a thread that is ending.
pub(super) fn lease() -> Option<&'static Runtime> {
    let take = || {
        let mut free = FREE.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = free.iter().position(|watched| !watched.has_tasks());
        let used = idle.or((free.len() >= MOST_SET_ASIDE).then_some(0)).map(|at| free.remove(at));
        drop(free);
        let watched =
            used.unwrap_or_else(|| phaseloop::facade_support::outside_the_run(Watched::start));
        watched.take_stirred();
        phaseloop::facade_support::watch_for_escapes(|| {
            LEASE.try_with(|it| it.get().is_some_and(|lease| lease.0.take_stirred())) == Ok(true)
        });
        Lease(watched)
    };
    LEASE.try_with(|lease| &lease.get_or_init(take).0.runtime).ok()
}
