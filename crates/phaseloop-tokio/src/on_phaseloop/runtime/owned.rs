//! The runtimes that a program builds, blocks on and drops.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use phaseloop::facade_support::{RuntimeChecks, TestRun};
use phaseloop::{EventLoop, JoinHandle};

use super::builder::Settings;
use super::handle::{Home, NO_LOOP, refuse_nesting};
use super::{Builder, EnterGuard, Handle, LocalOptions, RuntimeMetrics};
use crate::on_phaseloop::context::{self, RUNTIME};
use crate::on_phaseloop::scoped::Scoped;

thread_local! {
    /// A loop cannot leave its thread, so a current-thread runtime has one wherever it has run.
    static LOOPS: RefCell<Vec<(Handle, Rc<EventLoop>)>> = const { RefCell::new(Vec::new()) };
}

/// This thread's loop for a current-thread runtime.
pub(super) fn own_loop(runtime: &Handle) -> Rc<EventLoop> {
    let known = LOOPS.try_with(|loops| {
        let loops = loops.borrow();
        loops.iter().find(|(other, _)| other.id() == runtime.id()).map(|entry| entry.1.clone())
    });
    known.ok().flatten().unwrap_or_else(|| {
        drop_ended_loops();
        let event_loop = Rc::new(runtime.settings().scheduler_loop(runtime).expect(NO_LOOP));
        let _ = LOOPS.try_with(|all| all.borrow_mut().push((runtime.clone(), event_loop.clone())));
        event_loop
    })
}

fn drop_ended_loops() {
    let ended = LOOPS.try_with(|loops| {
        Vec::from_iter(loops.borrow_mut().extract_if(.., |(runtime, _)| runtime.has_shut_down()))
    });
    drop(ended);
}

/// A runtime. Dropping it drops its tasks, and waits for the blocking jobs that have started.
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
}

impl Runtime {
    /// A multi-thread runtime with I/O and timers.
    #[track_caller]
    pub fn new() -> io::Result<Self> {
        Builder::new_multi_thread().enable_all().build()
    }

    #[track_caller]
    pub(super) fn with(mut settings: Settings, is_local: bool) -> io::Result<Self> {
        // On a job's thread, only the runtime that started the job knows the test.
        let outer = || context::get(&RUNTIME)?.handle.settings().test.clone();
        settings.test = TestRun::current().or_else(outer);
        settings.checks = RuntimeChecks::new(settings.test.as_ref());
        Ok(Self { handle: Handle::start(settings, is_local)? })
    }

    /// Reaches the runtime from elsewhere.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// See [`Handle::spawn`].
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.handle.spawn(future)
    }

    /// See [`Handle::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, work: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.handle.spawn_blocking(work)
    }

    /// Runs `future` on this thread, and meanwhile the tasks of a current-thread runtime, unless
    /// another thread is running them.
    ///
    /// # Panics
    /// In async code.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let Home::Roaming(tasks) = self.handle.home() else {
            return self.handle.block_on(future);
        };
        refuse_nesting();
        let root = Scoped::root(&self.handle, Box::pin(future));
        self.handle.block_on_loop(&own_loop(&self.handle), async {
            let mut drive = pin!(tasks.drive());
            let mut root = pin!(root);
            poll_fn(|cx| {
                let _ = drive.as_mut().poll(cx);
                root.as_mut().poll(cx)
            })
            .await
        })
    }

    /// See [`Handle::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.handle.enter()
    }

    /// See [`Handle::metrics`].
    pub fn metrics(&self) -> RuntimeMetrics {
        self.handle.metrics()
    }

    /// Drops the runtime, but waits at most `limit` for its threads.
    pub fn shutdown_timeout(self, limit: Duration) {
        self.handle.shut_down(Some(limit));
    }

    /// Drops the runtime without waiting for its threads, which async code may do.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let would_block = !self.handle.has_shut_down() && context::in_loop();
        self.handle.shut_down(would_block.then_some(Duration::ZERO));
        drop_ended_loops();
        assert!(
            !would_block || std::thread::panicking(),
            "Cannot drop a runtime in async code, where it may not block: use `shutdown_background`"
        );
        self.handle.settings().checks.iter().for_each(RuntimeChecks::check_panics);
    }
}

/// A current-thread runtime that stays on its thread. Its other methods are those of its target.
#[derive(Debug)]
pub struct LocalRuntime(Runtime, PhantomData<*const ()>);

impl LocalRuntime {
    /// One with I/O and timers.
    #[track_caller]
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread().enable_all().build_local(LocalOptions::default())
    }

    pub(super) fn of(runtime: Runtime) -> Self {
        Self(runtime, PhantomData)
    }

    /// Starts a task that need not be `Send`.
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.handle.spawn_local(future)
    }

    /// See [`Runtime::shutdown_timeout`].
    pub fn shutdown_timeout(self, limit: Duration) {
        self.0.shutdown_timeout(limit);
    }

    /// See [`Runtime::shutdown_background`].
    pub fn shutdown_background(self) {
        self.0.shutdown_background();
    }
}

impl std::ops::Deref for LocalRuntime {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.0
    }
}
