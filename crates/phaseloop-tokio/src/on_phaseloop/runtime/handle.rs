use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};
use std::{fmt, io};

use phaseloop::EventLoop;
use phaseloop::facade_support::{self, RuntimeChecks, TestRun, block_on_from};

use super::builder::Settings;
use super::roaming::Roaming;
use super::worker::Worker;
use super::{Builder, RuntimeFlavor};
use crate::on_phaseloop::context::{self, Entered, RUNTIME};
use crate::on_phaseloop::real::Real;
use crate::on_phaseloop::scoped::{Owner, Scoped};

/// Where a runtime's tasks run.
pub(super) enum Home {
    /// The loop of an attribute, or one that the program made.
    Adopted(phaseloop::Handle),
    Worker(phaseloop::Handle),
    /// On a thread that is in `block_on`.
    Roaming(Box<Roaming>),
}

#[derive(Default)]
pub(super) struct Workers {
    scheduler: Option<Worker>,
    spare: Option<Worker>,
    pool: Option<real_tokio::runtime::Runtime>,
}

pub(super) struct Shared {
    id: Id,
    settings: Settings,
    real: Real,
    /// Set before anybody else sees the handle.
    home: OnceLock<Home>,
    /// The thread of a runtime that allows `spawn_local`.
    pub(super) local_to: Option<ThreadId>,
    /// How many calls of `block_in_place` are holding up the home loop.
    pub(super) blockers: AtomicUsize,
    workers: Mutex<Workers>,
    tasks: AtomicIsize,
    has_shut_down: AtomicBool,
}

/// Reaches a runtime from any thread.
#[derive(Clone)]
pub struct Handle(pub(super) Arc<Shared>);

impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl Handle {
    fn homeless(settings: Settings, real: Real, is_local: bool) -> Self {
        Self(Arc::new(Shared {
            id: Id::next(),
            settings,
            real,
            home: OnceLock::new(),
            local_to: is_local.then(|| thread::current().id()),
            blockers: AtomicUsize::new(0),
            workers: Mutex::default(),
            tasks: AtomicIsize::new(0),
            has_shut_down: AtomicBool::new(false),
        }))
    }

    pub(super) fn start(settings: Settings, is_local: bool) -> io::Result<Self> {
        let handle = Self::homeless(settings, Real::shared(), is_local);
        let home = if handle.runtime_flavor() == RuntimeFlavor::MultiThread {
            let worker = Worker::scheduler(&handle)?;
            Home::Worker(handle.workers().scheduler.insert(worker).event_loop.clone())
        } else {
            Home::Roaming(Box::default())
        };
        handle.0.home.get_or_init(|| home);
        Ok(handle)
    }

    /// Makes a runtime of the loop that is running.
    pub(crate) fn adopt(builder: &Builder, is_local: bool) -> Self {
        let mut settings = builder.0.clone();
        settings.test = TestRun::current();
        let real = if settings.test.is_some() { Real::for_test() } else { Real::shared() };
        let handle = Self::homeless(settings, real, is_local);
        handle.0.home.get_or_init(|| Home::Adopted(phaseloop::Handle::current()));
        facade_support::add_context_here(facade_support::wakes_after_one_poll());
        facade_support::add_context_here(handle.clone());
        handle
    }

    /// A new loop, on which all code finds this runtime.
    pub(super) fn new_loop(&self, start_paused: bool) -> io::Result<EventLoop> {
        let event_loop = self.settings().event_loop(start_paused)?;
        facade_support::add_context(&event_loop, facade_support::wakes_after_one_poll());
        facade_support::add_context(&event_loop, self.clone());
        Ok(event_loop)
    }

    pub(super) fn home(&self) -> &Home {
        self.0.home.get().expect("`on_thread_start` cannot spawn: the runtime is being built")
    }

    /// Whether the loop that is running is this runtime's for good.
    pub(super) fn is_at_home(&self) -> bool {
        matches!(self.0.home.get(), Some(Home::Adopted(home) | Home::Worker(home)) if home.is_current())
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(in crate::on_phaseloop) fn real(&self) -> Real {
        self.0.real
    }

    fn workers(&self) -> MutexGuard<'_, Workers> {
        self.0.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The loop of the spare thread, which starts now if need be. `None` after shutdown.
    pub(super) fn spare_loop(&self) -> Option<phaseloop::Handle> {
        let mut workers = self.workers();
        let start = || Worker::spare(self).expect("phaseloop-tokio could not start a thread");
        (!self.has_shut_down()).then(|| workers.spare.get_or_insert_with(start).event_loop.clone())
    }

    /// The runtime's own pool, which is made now if need be. `None` after shutdown.
    pub(super) fn pool(&self) -> Option<real_tokio::runtime::Handle> {
        let mut workers = self.workers();
        let make = || self.settings().pool();
        (!self.has_shut_down()).then(|| workers.pool.get_or_insert_with(make).handle().clone())
    }

    /// Drops the tasks, and waits at most `limit` for the runtime's threads.
    pub(crate) fn shut_down(&self, limit: Option<Duration>) {
        self.0.has_shut_down.store(true, SeqCst);
        self.settings().checks.iter().for_each(RuntimeChecks::shut_down);
        if let Home::Roaming(tasks) = self.home() {
            tasks.close();
        }
        let began = Instant::now();
        let left = || limit.map(|limit| limit.saturating_sub(began.elapsed()));
        let Workers { scheduler, spare, pool } = std::mem::take(&mut *self.workers());
        // Tasks go first, since a job may be waiting for a channel that one of them holds.
        [scheduler, spare].into_iter().flatten().for_each(|worker| worker.stop(left()));
        if let (Some(pool), Some(limit)) = (pool, left()) {
            pool.shutdown_timeout(limit);
        }
    }

    pub(crate) fn has_shut_down(&self) -> bool {
        self.0.has_shut_down.load(SeqCst)
    }

    pub(crate) fn count_tasks(&self, change: isize) {
        self.0.tasks.fetch_add(change, Relaxed);
    }

    pub(crate) fn entered(&self) -> Option<Entered> {
        Some(Entered { handle: self.clone(), guards: 0 })
    }

    /// Runs `f` with this as the current runtime.
    pub(in crate::on_phaseloop) fn with<R>(&self, f: impl FnOnce() -> R) -> R {
        self.entered().around(f)
    }

    /// The current runtime.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    pub fn current() -> Self {
        match Self::try_current() {
            Ok(handle) => handle,
            Err(error) => panic!("{error}"),
        }
    }

    /// [`current`](Self::current) for a look, which saves counting a reference.
    #[track_caller]
    pub(crate) fn with_current<R>(look: impl Fn(&Self) -> R) -> R {
        let of_loop = || facade_support::context::<Self>().map(|runtime| look(&runtime));
        match context::peek(&RUNTIME, |entered| look(&entered.handle)).or_else(of_loop) {
            Some(seen) => seen,
            None => look(&Self::current()),
        }
    }

    /// The current runtime. A phaseloop loop that is running counts as one.
    pub fn try_current() -> Result<Self, TryCurrentError> {
        if let Some(entered) = context::get(&RUNTIME) {
            return Ok(entered.handle);
        }
        if let Some(runtime) = facade_support::context::<Self>() {
            return Ok(Self::clone(&runtime));
        }
        if !context::in_loop() {
            return Err(TryCurrentError { thread_is_ending: RUNTIME.try_with(|_| ()).is_err() });
        }
        Ok(Self::adopt(Builder::new_current_thread().enable_all(), true))
    }

    /// Makes this the current runtime until the guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        let guards = context::get(&RUNTIME).map_or(0, |outer| outer.guards) + 1;
        let mut outer = Some(Entered { handle: self.clone(), guards });
        context::swap(&RUNTIME, &mut outer);
        EnterGuard {
            _exit: Exit { outer, guards },
            _real: self.real().enter(),
            lifetime: PhantomData,
        }
    }

    /// Runs `future` on a loop of its own on this thread. What it spawns goes to the runtime.
    ///
    /// # Panics
    /// In async code.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        refuse_nesting();
        let event_loop = self.new_loop(false).expect(NO_LOOP);
        self.block_on_loop(&event_loop, Scoped::root(self, Box::pin(future)))
    }

    /// Runs `future` on `event_loop`, under the checks of a test if the runtime is in one.
    #[track_caller]
    pub(super) fn block_on_loop<F: Future>(&self, event_loop: &EventLoop, future: F) -> F::Output {
        let site = Location::caller();
        let Some(checks) = &self.settings().checks else {
            return self.around_loop(|| block_on_from(event_loop, site, future));
        };
        let worker = match self.home() {
            Home::Worker(worker) => Some(worker.clone()),
            _ => None,
        };
        let guarded = checks.guard(future, worker);
        let output = self.around_loop(|| block_on_from(event_loop, site, guarded));
        checks.check_panics();
        output
    }

    /// Calls `run`, which runs one of the runtime's loops.
    pub(super) fn around_loop<R>(&self, run: impl FnOnce() -> R) -> R {
        let Settings { test, checks, .. } = self.settings();
        Real::around_loop(test.is_some() || checks.is_some(), run)
    }

    /// Which of tokio's schedulers the runtime stands for.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        self.settings().flavor
    }

    /// What tells this runtime from all others.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// The name that the runtime was given.
    pub fn name(&self) -> Option<&str> {
        self.settings().name.as_deref()
    }

    /// Counts of the runtime's threads and tasks.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics(self.clone())
    }
}

pub(super) const NO_LOOP: &str = "phaseloop could not create an event loop";

// Panics that programs and their tests match on begin as tokio's do.
#[track_caller]
pub(super) fn refuse_nesting() {
    assert!(
        !context::in_loop(),
        "Cannot start a runtime from within a runtime: `block_on` would stall the loop that is \
         running on this thread. Use `.await` instead, or `spawn_blocking`"
    );
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("id", &self.id()).finish_non_exhaustive()
    }
}

/// The guard of [`Handle::enter`]. Guards must be dropped in the reverse order of their making.
#[derive(Debug)]
#[must_use = "the runtime is current only until this is dropped"]
pub struct EnterGuard<'a> {
    _exit: Exit,
    _real: Option<real_tokio::runtime::EnterGuard<'static>>,
    lifetime: PhantomData<&'a Handle>,
}

/// A destructor on the guard itself would keep the runtime borrowed, which tokio's does not.
#[derive(Debug)]
struct Exit {
    outer: Option<Entered>,
    guards: usize,
}

impl Drop for Exit {
    fn drop(&mut self) {
        let is_innermost = context::get(&RUNTIME).is_none_or(|inner| inner.guards == self.guards);
        if is_innermost {
            context::swap(&RUNTIME, &mut self.outer);
        } else if !thread::panicking() {
            panic!("`EnterGuard` values dropped out of order: drop the latest first");
        }
    }
}

/// Why [`Handle::try_current`] found no runtime.
#[derive(Debug)]
pub struct TryCurrentError {
    thread_is_ending: bool,
}

impl TryCurrentError {
    /// Whether there is simply none.
    pub fn is_missing_context(&self) -> bool {
        !self.thread_is_ending
    }

    /// Whether the thread's local variables are being dropped.
    pub fn is_thread_local_destroyed(&self) -> bool {
        self.thread_is_ending
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.thread_is_ending {
            "the thread is ending, and no longer knows its runtime"
        } else {
            "there is no reactor running, must be called from the context of a Tokio 1.x runtime"
        })
    }
}

impl std::error::Error for TryCurrentError {}

/// What tells a runtime or a `LocalSet` from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(u64);

impl Id {
    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Zero on the thread that runs the current runtime's tasks, and `None` elsewhere.
pub fn worker_index() -> Option<usize> {
    let runtime = Handle::try_current().ok()?;
    let is_worker = match runtime.0.home.get()? {
        Home::Adopted(home) | Home::Worker(home) => home.is_current(),
        Home::Roaming(tasks) => tasks.group_here().is_some(),
    };
    is_worker.then_some(0)
}

/// The counts of [`Handle::metrics`].
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(Handle);

impl RuntimeMetrics {
    /// One, whatever the flavor.
    pub fn num_workers(&self) -> usize {
        1
    }

    /// How many tasks have been spawned and not yet dropped.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.0.tasks.load(Relaxed).unsigned_abs()
    }
}
