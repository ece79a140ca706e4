//! A loop's threads for blocking work, started only when needed.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::runtime::observe::Site;
use crate::runtime::spin::{Spinner, spin};
use crate::util::shim::{Condvar, MODEL, Mutex, MutexGuard, lock, thread, unpoison};

const IDLE_LIFETIME: Duration = Duration::from_secs(10);
/// How long closing waits before it says which jobs it is waiting for.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Job {
    pub(crate) site: Site,
    /// Whether it runs even if the loop is dropped before it starts, as an accepted write must.
    pub(crate) mandatory: bool,
    /// Must not unwind.
    pub(crate) run: Box<dyn FnOnce() + Send>,
}

struct Worker {
    number: u64,
    thread: thread::JoinHandle<()>,
    running: Option<Site>,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Job>,
    /// In the order of their numbers.
    workers: Vec<Worker>,
    next_worker: u64,
    idle: usize,
    /// Whether a thread that is new, notified or spinning has yet to look at the queue. That thread
    /// calls the next if more jobs wait, so a burst of short jobs does not start a thread for each.
    is_thread_coming: bool,
    spinner: Spinner,
    /// While the loop waits for the jobs: whether one has ended since it last looked.
    has_job_ended: Option<bool>,
    /// Whether the threads are to exit.
    closing: bool,
}

impl State {
    fn is_busy(&self) -> bool {
        !self.queue.is_empty() || self.workers.iter().any(|worker| worker.running.is_some())
    }

    fn name_running_jobs(&self) {
        for site in self.workers.iter().filter_map(|worker| worker.running) {
            let _ =
                writeln!(io::stderr(), "phaseloop: waiting for the blocking job started at {site}");
        }
    }
}

pub(crate) struct Pool {
    limit: usize,
    state: Mutex<State>,
    /// Ends a thread's spin. This is only a hint, since the thread looks at the queue anyway.
    has_new_job: AtomicBool,
    has_work: Condvar,
    job_ended: Condvar,
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let (has_work, job_ended) = (Condvar::new(), Condvar::new());
        let (state, has_new_job) = (Mutex::new(State::default()), AtomicBool::new(false));
        Arc::new(Self { limit, state, has_new_job, has_work, job_ended })
    }

    /// Fails only if the pool has no thread and cannot start one.
    pub(crate) fn submit(self: &Arc<Self>, job: Job) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.queue.push_back(job);
        self.has_new_job.store(true, Relaxed);
        self.call_thread(state)
    }

    /// Gets one more thread to look at the queue.
    fn call_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) -> io::Result<()> {
        if state.is_thread_coming || state.queue.is_empty() {
            return Ok(());
        }
        if state.idle > 0 {
            state.is_thread_coming = true;
            drop(state);
            self.has_work.notify_one();
        } else if state.workers.len() < self.limit {
            let (pool, number) = (self.clone(), state.next_worker);
            let builder = thread::Builder::new().name("phaseloop-pool".into());
            match builder.spawn(move || pool.work(number)) {
                Ok(thread) => {
                    state.workers.push(Worker { number, thread, running: None });
                    state.next_worker += 1;
                    state.is_thread_coming = true;
                }
                Err(error) if state.workers.is_empty() => {
                    let job = state.queue.pop_back();
                    drop((state, job));
                    return Err(error);
                }
                // The threads that exist will get to the job.
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn work(self: Arc<Self>, number: u64) {
        let set_running = |state: &mut State, site| {
            if let Ok(index) = state.workers.binary_search_by_key(&number, |worker| worker.number) {
                state.workers[index].running = site;
            }
        };
        let mut state = lock(&self.state);
        state.is_thread_coming = false;
        loop {
            while let Some(job) = state.queue.pop_front() {
                set_running(&mut state, Some(job.site));
                let _ = self.call_thread(state);
                (job.run)();
                state = lock(&self.state);
                set_running(&mut state, None);
                if let Some(has_ended) = &mut state.has_job_ended {
                    *has_ended = true;
                    self.job_ended.notify_one();
                }
                state = self.spin_for_job(state);
            }
            if state.closing {
                return;
            }
            state.idle += 1;
            let waited;
            (state, waited) = unpoison(self.has_work.wait_timeout(state, IDLE_LIFETIME));
            state.idle -= 1;
            state.is_thread_coming = false;
            if waited.timed_out() && state.queue.is_empty() && !state.closing {
                state.workers.retain(|worker| worker.number != number);
                return;
            }
        }
    }

    /// A caller that awaits one job after another has the next ready in a moment.
    fn spin_for_job<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let is_needless = !state.queue.is_empty() || state.is_thread_coming || state.closing;
        if is_needless || !state.spinner.should_spin() {
            return state;
        }
        state.is_thread_coming = true;
        self.has_new_job.store(false, Relaxed);
        drop(state);
        let has_paid = spin(Duration::ZERO, || self.has_new_job.load(Relaxed));
        let mut state = lock(&self.state);
        state.is_thread_coming = false;
        state.spinner.record(has_paid);
        state
    }

    /// Drops the jobs that have not started, unless they are mandatory, waits for the rest, and
    /// ends the threads. `tidy` is called before each wait, to release what a job may be waiting for.
    pub(crate) fn close(&self, mut tidy: impl FnMut()) {
        let mut state = lock(&self.state);
        if state.workers.is_empty() {
            return;
        }
        let (kept, dropped) = state.queue.drain(..).partition(|job| job.mandatory);
        state.queue = kept;
        state.has_job_ended = Some(false);
        drop(state);
        for job in dropped {
            crate::runtime::task::contain(|| drop(job));
        }

        let mut patience = Some(Instant::now() + PATIENCE).filter(|_| !MODEL);
        let mut state = loop {
            tidy();
            let mut state = lock(&self.state);
            while state.has_job_ended == Some(false) && state.is_busy() {
                let left = patience.map(|end| end.saturating_duration_since(Instant::now()));
                if left.is_some_and(|left| left.is_zero()) {
                    patience = None;
                    state.name_running_jobs();
                }
                state = unpoison(self.job_ended.wait_timeout(state, left.unwrap_or(PATIENCE))).0;
            }
            if state.has_job_ended.replace(false) == Some(false) {
                break state;
            }
        };
        (state.has_job_ended, state.closing) = (None, true);
        self.has_work.notify_all();
        while let Some(worker) = state.workers.pop() {
            drop(state);
            let _ = worker.thread.join();
            state = lock(&self.state);
        }
        // Destructors that run from now on may still have writes to finish.
        state.closing = false;
    }
}
