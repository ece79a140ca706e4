//! Building a loop, and the ways to run it.

mod builder;
mod embed;
mod handle;
mod memory;
mod poll;
mod relay;
mod turn;

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, ready};

pub use builder::{Builder, Checkpoint};
pub use handle::Handle;
pub use relay::Relay;

use crate::diagnostics::Dump;
use crate::runtime::observe::{Event, Site, Span};
use crate::runtime::{Core, current};
use crate::util::{Defer, box_if_large, shim};

/// Runs `main` on a new loop, until it has finished and nothing holds the loop, as Node does.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// phaseloop::run(async {
///     phaseloop::set_timeout(std::time::Duration::from_millis(1), || log("timer"));
///     log("main");
/// });
/// assert_eq!(logged(), ["main", "timer"]);
/// ```
///
/// # Panics
/// If `main` does, or if a loop is already running on this thread.
#[track_caller]
pub fn run<F: Future>(main: F) -> F::Output {
    shim::spare_the_stack!(main);
    box_if_large!(main: F => default_loop().run(main))
}

/// Runs `main` on a new loop until it has finished, and drops the tasks that are left.
///
/// ```
/// let answer = phaseloop::block_on(async { phaseloop::spawn(async { 42 }).await });
/// assert_eq!(answer.unwrap(), 42);
/// ```
///
/// # Panics
/// If `main` does, or if a loop is already running on this thread.
#[track_caller]
pub fn block_on<F: Future>(main: F) -> F::Output {
    shim::spare_the_stack!(main);
    box_if_large!(main: F => default_loop().block_on(main))
}

#[track_caller]
fn default_loop() -> EventLoop {
    match Builder::new().build() {
        Ok(event_loop) => event_loop,
        Err(error) => panic!("phaseloop could not create an event loop: {error}"),
    }
}

/// Whether [`EventLoop::turn`] may sleep.
///
/// ```
/// use phaseloop::{Builder, Wait};
///
/// let event_loop = Builder::new().build()?;
/// let _held = event_loop.enter(phaseloop::keep_alive);
/// assert!(event_loop.turn(Wait::No));
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Sleep in the poll phase if there is nothing to do, as `UV_RUN_ONCE` does.
    Yes,
    /// Never sleep, as `UV_RUN_NOWAIT` does. A paused clock then does not move by itself.
    No,
}

/// How far the main future has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Main {
    Absent,
    Running,
    /// It has finished, and the loop goes on while anything holds it.
    Lingering,
    /// It has finished, and the loop stops after this checkpoint.
    Stopping,
}

/// An event loop, made by a [`Builder`]. It stays on the thread that built it.
///
/// Dropping it cancels what has been sent to it, drops its tasks in the order of spawning, and waits
/// for the pool jobs that have started. If one of its own destructors, wakers or subscribers drops
/// it, that happens once the loop's code has returned.
///
/// ```
/// use phaseloop::{Builder, Wait};
///
/// let event_loop = Builder::new().build()?;
/// let task = event_loop.enter(|| phaseloop::spawn_immediate(async { 7 }));
/// while event_loop.turn(Wait::Yes) {}
/// assert_eq!(event_loop.block_on(task)?, 7);
/// # std::io::Result::Ok(())
/// ```
pub struct EventLoop {
    pub(crate) core: Rc<Core>,
    immediates_per_turn: usize,
    io_callbacks_per_turn: usize,
    main: Cell<Main>,
    /// Whether the timers phase that precedes the first turn has run.
    started: Cell<bool>,
    sleeper: poll::Sleeper,
    last_shrink: Cell<Option<memory::LastShrink>>,
    #[cfg(feature = "tracing")]
    spans: crate::diagnostics::SpanSwitch,
}

impl EventLoop {
    /// Runs until `main` has finished and nothing holds the loop. See [`run`].
    #[track_caller]
    pub fn run<F: Future>(&self, main: F) -> F::Output {
        shim::spare_the_stack!(main);
        box_if_large!(main: F => self.run_while(main, |_| true))
    }

    /// Runs until the end of the checkpoint in which `main` finishes, and leaves the rest queued
    /// for the next call. See [`block_on`].
    #[track_caller]
    pub fn block_on<F: Future>(&self, main: F) -> F::Output {
        shim::spare_the_stack!(main);
        box_if_large!(main: F => self.run_while(main, |_| false))
    }

    /// Acts as [`run`](Self::run) if `linger` accepts the output of `main`, and otherwise as
    /// [`block_on`](Self::block_on).
    ///
    /// ```
    /// let event_loop = phaseloop::Builder::new().build().unwrap();
    /// let main = async {
    ///     phaseloop::set_interval(std::time::Duration::from_secs(1), || ());
    ///     Err::<(), _>("bad configuration")
    /// };
    /// assert!(event_loop.run_while(main, Result::is_ok).is_err());
    /// ```
    #[track_caller]
    pub fn run_while<F: Future>(&self, main: F, linger: impl Fn(&F::Output) -> bool) -> F::Output {
        box_if_large!(main: F => self.run_from(Location::caller(), main, linger))
    }

    /// [`Self::run_while`] for a main future that was written at `site`.
    #[track_caller]
    pub(crate) fn run_from<F: Future>(
        &self,
        site: Site,
        main: F,
        linger: impl Fn(&F::Output) -> bool,
    ) -> F::Output {
        shim::spare_the_stack!(main);
        let mut output = None;
        self.inside(|| {
            let mut main = pin!(Some(main));
            let task = poll_fn(|cx| {
                let future = main.as_mut().as_pin_mut().expect("a finished task is not polled");
                let value = ready!(future.poll(cx));
                main.set(None);
                self.main.set(if linger(&value) { Main::Lingering } else { Main::Stopping });
                output = Some(value);
                Poll::Ready(())
            });
            self.core.tasks.with_main(task, site, |task| self.run_main(task));
        });
        output.expect("the main future holds the loop until it has finished")
    }

    /// Runs `f` as a callback: it may spawn and start timers, and a checkpoint follows it.
    #[track_caller]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        self.inside(|| {
            let result = f();
            self.core.checkpoint();
            result
        })
    }

    /// Runs one turn, unless nothing holds the loop, and returns whether anything still does.
    #[track_caller]
    pub fn turn(&self, wait: Wait) -> bool {
        self.inside(|| self.turn_by_hand(wait))
    }

    /// Whether anything holds the loop, or has been woken and has yet to run.
    #[inline]
    pub fn is_alive(&self) -> bool {
        self.main.get() == Main::Running || self.core.is_alive()
    }

    /// What holds the loop, and what each task waits for. See [`health::dump`](crate::health::dump).
    pub fn dump(&self) -> Dump {
        Dump::of(&self.core)
    }

    /// A handle through which other threads can spawn.
    pub fn handle(&self) -> Handle {
        Handle::of(&self.core)
    }

    /// A `tracing` subscriber is usually installed inside `main`, when the loop already runs.
    #[inline(always)]
    fn notice_subscriber(&self) {
        #[cfg(feature = "tracing")]
        self.spans.turn_on_if_wanted(&self.core);
    }

    /// Makes this the thread's running loop for `f`.
    #[track_caller]
    fn inside<R>(&self, f: impl FnOnce() -> R) -> R {
        assert!(
            current::with(|core| core.is_none()),
            "`block_on`, `run`, `enter` and `turn` cannot be nested: an event loop is already \
             running on this thread and would stall. Use `.await` instead, or `spawn_blocking`"
        );
        assert!(
            !self.core.tasks.observers.is_notifying(),
            "an event loop cannot be run by a `tracing` subscriber that it is reporting to"
        );
        let _leave = Defer(|| {
            self.main.set(Main::Absent);
            self.core.phase.set(None);
            self.core.embedder.alert(&self.core);
            self.core.tasks.observers.tell(|| Event::Exit(Span::Call));
        });
        self.core.readiness.begin_call();
        self.notice_subscriber();
        self.core.tasks.observers.tell(|| Event::Enter(Span::Call));
        current::enter(&self.core, f)
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        if shim::is_model_unwinding() {
            return std::mem::forget(self.core.clone());
        }
        self.core.close();
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop").field("is_alive", &self.is_alive()).finish_non_exhaustive()
    }
}
