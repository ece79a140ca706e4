//! Node's callback timers. Each is a task, and so has a task's rules for panics and shutdown.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::spawn::start_eagerly;
use crate::clock::{self, Tick};
use crate::runtime::observe::{Cause, Site};
use crate::runtime::task::{Role, TaskKey};
use crate::runtime::{Core, Wait, current};

const SHORTEST: Duration = Duration::from_millis(1);

/// Calls `callback` in the timers phase after `delay`, but at least 1 ms, as `setTimeout` does.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// phaseloop::run(async {
///     phaseloop::set_timeout(std::time::Duration::from_millis(2), || log("later"));
///     log("now");
/// });
/// assert_eq!(logged(), ["now", "later"]);
/// ```
///
/// # Panics
/// Outside a loop. A panic in `callback` is printed, and goes no further.
#[track_caller]
pub fn set_timeout(delay: Duration, callback: impl FnOnce() + 'static) -> Timer {
    let mut callback = Some(callback);
    Timer::start("`set_timeout`", delay, false, move || callback.take().map_or((), |call| call()))
}

/// Calls `callback` every `period`, but at least 1 ms, as `setInterval` does: each period counts
/// from the start of the last call, and missed calls are not made up.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// use phaseloop::{set_interval, set_timeout};
/// use std::time::Duration;
///
/// phaseloop::run(async {
///     phaseloop::time::pause();
///     let ticker = set_interval(Duration::from_millis(2), || log("tick"));
///     set_timeout(Duration::from_millis(7), move || ticker.cancel());
/// });
/// assert_eq!(logged(), ["tick"; 3]);
/// ```
///
/// # Panics
/// Outside a loop. A panic in `callback` is printed, and cancels the timer.
#[track_caller]
pub fn set_interval(period: Duration, callback: impl FnMut() + 'static) -> Timer {
    Timer::start("`set_interval`", period, true, callback)
}

/// Controls a timer from [`set_timeout`] or [`set_interval`]. Dropping it leaves that running.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// use std::time::Duration;
///
/// phaseloop::run(async {
///     phaseloop::set_interval(Duration::from_secs(60), || log("alive")).set_ref(false);
/// });
/// assert!(logged().is_empty(), "`run` has returned without waiting");
/// ```
#[derive(Clone, Debug)]
pub struct Timer(Rc<State>);

#[derive(Debug)]
struct State {
    /// Not under way while the callback runs.
    wait: RefCell<Wait>,
    delay: Duration,
    /// Whether there is another call to come.
    live: Cell<bool>,
    holds_loop: Cell<bool>,
    task: Cell<TaskKey>,
}

impl State {
    fn arm(&self, core: &Core, site: Site, from: Tick) {
        self.wait.replace(core.timers.start(
            core,
            Cause::Timer,
            site,
            from,
            clock::after(from, self.delay),
        ));
    }

    /// Calls `f` if the timer is waiting to fire.
    fn if_armed(&self, f: impl FnOnce(&Core, &Wait)) {
        self.wait.borrow_mut().with_home(|wait, core| core.map(|core| f(core, wait)));
    }
}

/// Ends the timer when its task ends, however that happens.
struct Ending(Rc<State>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.live.set(false);
        self.0.wait.take();
    }
}

impl Timer {
    #[track_caller]
    fn start(
        what: &'static str,
        delay: Duration,
        repeats: bool,
        mut callback: impl FnMut() + 'static,
    ) -> Self {
        let site = Location::caller();
        let state = Rc::new(State {
            wait: RefCell::default(),
            delay: delay.max(SHORTEST),
            live: Cell::new(true),
            holds_loop: Cell::new(true),
            task: Cell::new(TaskKey::NONE),
        });
        let ending = Ending(state.clone());
        let task = poll_fn(move |cx| {
            let Ending(state) = &ending;
            current::expect("a timer", |core| {
                state.task.set(core.tasks.running());
                while state.live.get() {
                    ready!(state.wait.borrow_mut().poll_holding(core, cx, state.holds_loop.get()));
                    state.live.set(repeats);
                    let began = repeats.then(|| core.clock.now());
                    callback();
                    if let Some(began) = began.filter(|_| state.live.get()) {
                        state.arm(core, site, began);
                    }
                }
                Poll::Ready(())
            })
        });
        current::expect(what, |core| {
            state.arm(core, site, core.clock.now());
            start_eagerly(core, task, site).set_role(Role::Timer);
        });
        Self(state)
    }

    /// Stops the timer, even if it is due in the current phase.
    pub fn cancel(&self) {
        if !self.0.live.replace(false) {
            return;
        }
        let task = self.0.task.get();
        self.0.wait.take().with_home(|_, home| match home {
            // Between turns no checkpoint follows, and a queued task would keep the loop alive.
            // While the loop closes, only it may end tasks.
            Some(core)
                if core.tasks.running() == TaskKey::NONE
                    && !core.tasks.is_closing()
                    && !core.tasks.observers.is_notifying()
                    && current::with(|running| running.is_none()) =>
            {
                current::enter(core, || core.tasks.run_now(task));
            }
            Some(core) => core.tasks.promote(task),
            None => {}
        });
    }

    /// Starts the delay again from now. It does nothing once the timer has been cancelled or has
    /// begun its last call.
    pub fn refresh(&self) {
        self.0.if_armed(|core, wait| {
            let now = core.clock.now();
            core.timers.restart(core, wait, now, clock::after(now, self.0.delay));
        });
    }

    /// Sets whether the timer holds the loop, which at first it does.
    pub fn set_ref(&self, holds_loop: bool) {
        self.0.holds_loop.set(holds_loop);
        self.0.if_armed(|core, wait| wait.set_held(core, holds_loop));
    }

    /// Whether the timer holds the loop while it waits.
    pub fn has_ref(&self) -> bool {
        self.0.holds_loop.get()
    }
}
