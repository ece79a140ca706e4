use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use phaseloop::facade_support::{RuntimeChecks, TestRun};
use phaseloop::prelude::StreamExt;
use phaseloop::{EventLoop, hooks};

use super::{LocalRuntime, Runtime};

type Callback = Arc<dyn Fn() + Send + Sync>;

/// Which of tokio's schedulers a runtime stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeFlavor {
    /// Tasks run only during `block_on`.
    CurrentThread,
    /// Tasks run all the time, on one thread.
    MultiThread,
}

/// The argument of [`Builder::build_local`], which has nothing to set.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LocalOptions {}

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) flavor: RuntimeFlavor,
    pub(crate) name: Option<String>,
    pub(crate) io: bool,
    pub(crate) time: bool,
    /// The async test that the runtime belongs to.
    pub(super) test: Option<TestRun>,
    /// Set for a runtime that a test has built for itself.
    pub(super) checks: Option<RuntimeChecks>,
    start_paused: bool,
    blocking_threads: Option<usize>,
    keep_alive: Option<Duration>,
    thread_name: Arc<dyn Fn() -> String + Send + Sync>,
    stack_size: Option<usize>,
    on_start: Option<Callback>,
    on_stop: Option<Callback>,
    on_park: Option<Callback>,
    on_unpark: Option<Callback>,
}

impl Settings {
    /// A loop for a thread that runs any of the runtime's futures.
    pub(super) fn event_loop(&self, start_paused: bool) -> io::Result<EventLoop> {
        let event_loop = phaseloop::Builder::new().start_paused(start_paused).build()?;
        phaseloop::facade_support::poll_before_timers_on(&event_loop);
        if !self.io {
            phaseloop::facade_support::refuse_sockets(&event_loop);
        }
        self.checks.iter().for_each(|checks| checks.watch(&event_loop));
        Ok(event_loop)
    }

    /// A loop for a thread that runs the runtime's tasks.
    pub(super) fn scheduler_loop(&self, runtime: &super::Handle) -> io::Result<EventLoop> {
        let event_loop = runtime.new_loop(self.start_paused)?;
        let hooks: [(_, fn() -> _); 2] =
            [(self.on_park.clone(), hooks::prepare), (self.on_unpark.clone(), hooks::check)];
        for (callback, hook) in hooks {
            let (Some(callback), runtime) = (callback, runtime.clone()) else { continue };
            let call = move |()| runtime.with(&*callback);
            event_loop.enter(|| phaseloop::spawn(hook().for_each(call)));
        }
        Ok(event_loop)
    }

    /// A real runtime that is never run, for the sake of its threads. Unlike a loop's pool, it
    /// starts and completes jobs while nobody is in `block_on`.
    pub(super) fn pool(&self) -> real_tokio::runtime::Runtime {
        let mut builder = real_tokio::runtime::Builder::new_current_thread();
        let name = self.thread_name.clone();
        builder.thread_name_fn(move || name());
        self.blocking_threads.map(|limit| builder.max_blocking_threads(limit));
        self.keep_alive.map(|time| builder.thread_keep_alive(time));
        self.stack_size.map(|bytes| builder.thread_stack_size(bytes));
        self.on_start.clone().map(|callback| builder.on_thread_start(move || callback()));
        self.on_stop.clone().map(|callback| builder.on_thread_stop(move || callback()));
        builder.build().expect("a runtime without drivers makes no system call")
    }

    pub(super) fn thread(&self) -> std::thread::Builder {
        let builder = std::thread::Builder::new().name((self.thread_name)());
        match self.stack_size {
            Some(size) => builder.stack_size(size),
            None => builder,
        }
    }

    /// Runs `work` between the callbacks for the start and the end of a thread.
    pub(super) fn as_a_thread(&self, work: impl FnOnce()) {
        self.on_start.iter().for_each(|callback| callback());
        work();
        self.on_stop.iter().for_each(|callback| callback());
    }
}

/// The settings of a [`Runtime`].
pub struct Builder(pub(super) Settings);

/// Settings that tune tokio's schedulers. Each is checked as tokio does, and has no other effect.
macro_rules! tuning {
    ($($name:ident: $type:ty,)*) => {$(
        /// Has no effect on phaseloop.
        ///
        /// # Panics
        /// If `value` is zero.
        #[track_caller]
        pub fn $name(&mut self, value: $type) -> &mut Self {
            assert!(value > 0, concat!("`", stringify!($name), "` must be greater than 0"));
            self
        }
    )*};
}

macro_rules! callbacks {
    ($($(#[$doc:meta])* $name:ident: $field:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name<F: Fn() + Send + Sync + 'static>(&mut self, callback: F) -> &mut Self {
            self.0.$field = Some(Arc::new(callback));
            self
        }
    )*};
}

impl Builder {
    pub(crate) fn new(flavor: RuntimeFlavor) -> Self {
        Self(Settings {
            flavor,
            name: None,
            io: false,
            time: false,
            test: None,
            checks: None,
            start_paused: false,
            blocking_threads: None,
            keep_alive: None,
            thread_name: Arc::new(|| "tokio-rt-worker".into()),
            stack_size: None,
            on_start: None,
            on_stop: None,
            on_park: None,
            on_unpark: None,
        })
    }

    /// For a runtime whose tasks run inside [`Runtime::block_on`].
    pub fn new_current_thread() -> Self {
        Self::new(RuntimeFlavor::CurrentThread)
    }

    /// For a runtime whose tasks run on a thread of its own.
    pub fn new_multi_thread() -> Self {
        Self::new(RuntimeFlavor::MultiThread)
    }

    /// Allows I/O and timers.
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io().enable_time()
    }

    /// Allows I/O.
    pub fn enable_io(&mut self) -> &mut Self {
        self.0.io = true;
        self
    }

    /// Allows timers.
    pub fn enable_time(&mut self) -> &mut Self {
        self.0.time = true;
        self
    }

    /// Starts on virtual time, which needs the current-thread flavor.
    pub fn start_paused(&mut self, paused: bool) -> &mut Self {
        self.0.start_paused = paused;
        self
    }

    /// The most threads that blocking jobs may use.
    #[track_caller]
    pub fn max_blocking_threads(&mut self, limit: usize) -> &mut Self {
        assert!(limit > 0, "`max_blocking_threads` must be greater than 0");
        self.0.blocking_threads = Some(limit);
        self
    }

    /// Names the runtime, for [`Handle::name`](super::Handle::name).
    #[track_caller]
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        assert!(!name.trim().is_empty(), "a runtime's name must not be empty");
        self.0.name = Some(name);
        self
    }

    /// Names the runtime's threads.
    pub fn thread_name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        self.thread_name_fn(move || name.clone())
    }

    /// Names the runtime's threads.
    pub fn thread_name_fn<F>(&mut self, name: F) -> &mut Self
    where
        F: Fn() -> String + Send + Sync + 'static,
    {
        self.0.thread_name = Arc::new(name);
        self
    }

    /// Sizes the stacks of the runtime's threads.
    pub fn thread_stack_size(&mut self, bytes: usize) -> &mut Self {
        self.0.stack_size = Some(bytes);
        self
    }

    /// How long an idle thread for blocking jobs lives.
    pub fn thread_keep_alive(&mut self, time: Duration) -> &mut Self {
        self.0.keep_alive = Some(time);
        self
    }

    tuning! {
        worker_threads: usize,
        event_interval: u32,
        global_queue_interval: u32,
        max_io_events_per_tick: usize,
        max_io_events_per_busy_tick: usize,
    }

    callbacks! {
        /// Called on each of the runtime's threads when it starts.
        on_thread_start: on_start,
        /// Called on each of the runtime's threads when it ends.
        on_thread_stop: on_stop,
        /// Called before each poll phase, which is where the loop may sleep.
        on_thread_park: on_park,
        /// Called after each poll phase.
        on_thread_unpark: on_unpark,
    }

    /// Creates the runtime.
    ///
    /// # Panics
    /// As in tokio, if a multi-thread runtime is to start paused.
    #[track_caller]
    pub fn build(&mut self) -> io::Result<Runtime> {
        assert!(
            !self.0.start_paused || self.0.flavor == RuntimeFlavor::CurrentThread,
            "`start_paused` requires the `current_thread` flavor"
        );
        Runtime::with(self.0.clone(), false)
    }

    /// Creates a runtime that stays on this thread, and so takes tasks that are not `Send`.
    ///
    /// # Panics
    /// If the builder is for a multi-thread runtime.
    #[track_caller]
    pub fn build_local(&mut self, _: LocalOptions) -> io::Result<LocalRuntime> {
        assert!(
            self.0.flavor == RuntimeFlavor::CurrentThread,
            "`build_local` requires the `current_thread` flavor"
        );
        Runtime::with(self.0.clone(), true).map(LocalRuntime::of)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("flavor", &self.0.flavor).finish_non_exhaustive()
    }
}
