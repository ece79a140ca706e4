//! What `phaseloop-tokio` needs to keep tokio's promises. Not part of the public API.

pub use crate::event_loop::Relay;
#[cfg(all(unix, feature = "net"))]
pub use crate::net::duplicate::Duplicate;
#[cfg(feature = "net")]
pub use crate::net::readiness::SocketsRefused;
pub use crate::runtime::scope::{Scope, Suspension, context};
use crate::runtime::{Core, current};
#[cfg(feature = "testing")]
pub use crate::testing::hermetic::outside_the_run;
#[cfg(feature = "testing")]
pub use crate::testing::{
    escapes::watch_for_escapes,
    runtimes::{Busy, RuntimeChecks, TestRun},
};
use crate::time::{Interval, Sleep};
use crate::util::box_if_large;
use crate::{EventLoop, Handle, JoinHandle};

/// [`spawn`](crate::spawn) for a task that only serves others, as one of `tokio::spawn` does.
///
/// Its waits, jobs and children keep a lingering program alive only while one of the program's own
/// tasks is unfinished outside `unref`. It is then dropped without a word. What it spawns in any
/// other way is the program's own.
///
/// ```
/// use phaseloop::{facade_support::spawn_background, time::{Duration, sleep}};
///
/// let task = phaseloop::run(async { Some(spawn_background(sleep(Duration::from_secs(3600)))) });
/// assert!(phaseloop::block_on(task.unwrap()).unwrap_err().is_cancelled());
/// ```
#[inline]
#[track_caller]
pub fn spawn_background<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    let mut task = box_if_large!(future: F => crate::spawn(future));
    current::with(|core| core.map(|core| core.move_to_background(&mut task)));
    task
}

/// [`Handle::spawn`] for a [background task](spawn_background).
#[inline]
#[track_caller]
pub fn spawn_background_on<F>(event_loop: &Handle, future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send,
{
    box_if_large!(future: F => match event_loop.is_current() {
        true => spawn_background(future),
        false => event_loop.send(future, true),
    })
}

/// Has [`context`] find `value` anywhere on the loop, unless a [`Scope`] has one of its type.
/// Unlike a scope, it costs the loop's tasks nothing.
pub fn add_context(event_loop: &EventLoop, value: impl std::any::Any) {
    event_loop.core.add_context(value);
}

/// [`add_context`] for the loop that is running.
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn add_context_here(value: impl std::any::Any) {
    current::expect("a context", |core| core.add_context(value));
}

/// [`EventLoop::block_on`] for a call that was written at `site`.
pub fn block_on_from<F: Future>(
    event_loop: &EventLoop,
    site: &'static std::panic::Location<'static>,
    main: F,
) -> F::Output {
    event_loop.run_from(site, main, |_| false)
}

/// Whether a loop is running on this thread.
#[inline]
pub fn is_in_loop() -> bool {
    current::with(|core| core.is_some())
}

/// Runs `f` as if no loop were running, so that it may run another. The loop stands still.
pub fn outside_the_loop<R>(f: impl FnOnce() -> R) -> R {
    current::leave(f)
}

/// How many operations on locks and channels an exploration allows the running task's poll, or
/// `None` if it has no interest. Otherwise the caller calls [`end_budgeted_poll`], unless it panics.
#[inline]
pub fn begin_budgeted_poll() -> Option<u32> {
    current::with(|core| core.and_then(|core| core.schedule_hook()?.begin_budgeted_poll(core)))
}

/// Tells the exploration how many operations the poll made, if that is known.
pub fn end_budgeted_poll(used: Option<u32>, is_pending: bool) {
    current::with(|core| {
        core.and_then(|core| Some((core, core.schedule_hook()?)))
            .map(|(core, hook)| hook.end_budgeted_poll(core, used, is_pending))
    });
}

/// Has the next poll succeed if the deadline has passed, without waiting for the timers phase.
pub fn expire_if_due(sleep: &mut Sleep) {
    sleep.expire_if_due(false);
}

/// [`expire_if_due`] for a sleep that has been found pending, and so may stand for a timeout.
pub fn expire_if_polled_for(sleep: &mut Sleep) {
    let deadline = sleep.deadline().tick();
    let must_wait =
        |core: &Core| core.timers.follow_a_poll(core) && !core.poll_queue.may_time_out(deadline);
    if !current::with(|core| core.is_some_and(must_wait)) {
        sleep.expire_if_due(false);
    }
}

/// Has the running loop, on real time, deliver what has arrived by a timer's deadline before it
/// fires the timer.
pub fn poll_before_timers() {
    current::expect("a runtime", |core| core.timers.all_follow_a_poll.set(true));
}

/// [`poll_before_timers`] for a loop that is not running.
pub fn poll_before_timers_on(event_loop: &EventLoop) {
    event_loop.core.timers.all_follow_a_poll.set(true);
}

/// [`expire_if_due`], and wakes whoever is waiting.
pub fn fire_if_due(sleep: &mut Sleep) {
    sleep.expire_if_due(true);
}

/// [`expire_if_due`] for an interval's next tick.
pub fn expire_tick_if_due(interval: &mut Interval) {
    interval.next.expire_if_due(false);
}

/// A context under which a child or a signal wakes a task that has polled a future of it once and
/// dropped that, as on tokio.
pub fn wakes_after_one_poll() -> impl std::any::Any {
    crate::io::WakesAfterOnePoll
}

/// Has making a socket on this loop panic, as it does on a tokio runtime without I/O.
#[cfg(feature = "net")]
pub fn refuse_sockets(event_loop: &EventLoop) {
    add_context(event_loop, SocketsRefused);
}
