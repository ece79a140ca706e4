//! Tells the test runner when a test's work has escaped to real tokio.
//!
//! Each test's thread has a real runtime to itself, so whatever stirs that is the test's doing.

use std::cell::OnceCell;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Once, PoisonError, mpsc};
use std::time::Duration;

use real_tokio::runtime::{Builder, Runtime};

/// So many runtimes may lie aside with an earlier test's tasks, before one is used again.
const MOST_SET_ASIDE: usize = 32;

struct Watched {
    runtime: Runtime,
    /// Set when its worker wakes, for a task, a timer or a socket, and when a job needs a thread.
    has_stirred: Arc<AtomicBool>,
    worker: Option<Sleeper>,
}

/// The worker as Linux sees it. A run on virtual time can fail and close a library's socket before
/// the worker gets to tokio's hook, but the kernel has noted the wake by then.
struct Sleeper {
    status: PathBuf,
    sleeps: AtomicU64,
}

impl Sleeper {
    fn of_this_thread() -> Option<Self> {
        let status = fs::canonicalize("/proc/thread-self/status").ok()?;
        fs::read_to_string(&status).ok().filter(|text| text.contains("ctxt_switches"))?;
        Some(Self { status, sleeps: AtomicU64::new(0) })
    }

    /// How often the thread has gone to sleep, or `None` while it is awake.
    fn sleeps(&self) -> Option<u64> {
        let status = fs::read_to_string(&self.status).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        field("State:").filter(|state| state.starts_with('S'))?;
        field("voluntary_ctxt_switches:")?.parse().ok()
    }

    fn take_woken(&self) -> bool {
        let has_woken = self.sleeps() != Some(self.sleeps.load(SeqCst));
        if has_woken {
            // The next look must start from a thread that is asleep, unless it has work for long.
            let asleep = (0..200).find_map(|_| {
                self.sleeps().or_else(|| {
                    std::thread::sleep(Duration::from_micros(500));
                    None
                })
            });
            self.sleeps.store(asleep.unwrap_or(0), SeqCst);
        }
        has_woken
    }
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
        let (threads, first_park) = (AtomicUsize::new(0), Once::new());
        let (parks, parked) = mpsc::channel();
        let runtime = builder()
            .on_thread_unpark(move || woken.store(true, SeqCst))
            .on_thread_start(move || _ = started.fetch_or(threads.fetch_add(1, SeqCst) > 0, SeqCst))
            // A job's thread that stayed would take the next job unseen.
            .thread_keep_alive(Duration::ZERO)
            .on_thread_park(move || {
                first_park.call_once(|| _ = parks.send(Sleeper::of_this_thread()))
            })
            .build()
            .expect(super::NO_RUNTIME);
        // A worker that is still starting would take a task without waking.
        let worker = parked.recv().ok().flatten();
        Box::leak(Box::new(Self { runtime, has_stirred, worker }))
    }

    fn has_tasks(&self) -> bool {
        self.runtime.metrics().num_alive_tasks() > 0
    }

    fn take_stirred(&self) -> bool {
        // In this order: a task that has ended by the first look has set the flag by the second.
        self.has_tasks()
            | self.worker.as_ref().is_some_and(Sleeper::take_woken)
            | self.has_stirred.swap(false, SeqCst)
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
