use std::panic::Location;
use std::sync::Arc;

use super::Tier;
use crate::runtime::observe::{Site, TaskId};
use crate::runtime::task::{JoinHandle, Queue, Start, spawn_quickly};
use crate::runtime::{Core, current};
use crate::util::{box_if_large, shim};

#[inline(always)]
#[track_caller]
fn spawn_in<F: Future + 'static>(
    queue: impl Fn() -> Queue + Copy,
    what: &'static str,
    future: F,
) -> JoinHandle<F::Output> {
    let site = Location::caller();
    shim::spare_the_stack!(future);
    match spawn_quickly(future, site, queue) {
        Ok(handle) => handle,
        Err(future) => spawn_slowly(queue(), what, future),
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn spawn_slowly<F: Future + 'static>(
    queue: Queue,
    what: &'static str,
    future: F,
) -> JoinHandle<F::Output> {
    let site = Location::caller();
    current::expect(what, |core| core.tasks.spawn(future, site, Start::Queued(queue)))
}

/// Starts a task ahead of all microtasks, as `process.nextTick` does.
///
/// ```
/// phaseloop::run(async {
///     let microtask = phaseloop::spawn(async {});
///     phaseloop::next_tick(async move { assert!(!microtask.is_finished()) }).await.unwrap();
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[inline]
#[track_caller]
pub fn next_tick<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    box_if_large!(future: F => spawn_in(|| Queue::NextTick, "`next_tick`", future))
}

/// Starts a task as a microtask, as `queueMicrotask` does. The future need not be `Send`.
///
/// ```
/// phaseloop::run(async {
///     let shared = std::rc::Rc::new(20);
///     let task = phaseloop::spawn(async move { *shared + 1 });
///     assert_eq!(task.await.unwrap(), 21);
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[inline]
#[track_caller]
pub fn spawn<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    box_if_large!(future: F => spawn_in(|| Queue::Microtask, "`spawn`", future))
}

/// Starts a task in the check phase, as `setImmediate` does. It holds the loop until then.
///
/// ```
/// use phaseloop::{Phase, current_phase, spawn_immediate};
///
/// let phase = phaseloop::run(async { spawn_immediate(async { current_phase() }).await });
/// assert_eq!(phase.unwrap(), Some(Phase::Check));
/// ```
///
/// # Panics
/// Outside a loop.
#[inline]
#[track_caller]
pub fn spawn_immediate<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    box_if_large!(future: F => spawn_in(|| Queue::Immediate, "`spawn_immediate`", future))
}

/// Starts a task inside this call, as calling a JavaScript `async` function does. No checkpoint
/// follows that first poll.
///
/// ```
/// phaseloop::run(async {
///     assert!(phaseloop::spawn_eager(async {}).is_finished());
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[inline]
#[track_caller]
pub fn spawn_eager<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    let site = Location::caller();
    shim::spare_the_stack!(future);
    box_if_large!(future: F => {
        current::expect("`spawn_eager`", |core| start_eagerly(core, future, site))
    })
}

#[inline(always)]
pub(super) fn start_eagerly<F: Future + 'static>(
    core: &Core,
    future: F,
    site: Site,
) -> JoinHandle<F::Output> {
    // `unref` does not reach spawned tasks.
    let unref = core.unref.replace(false);
    let handle = core.tasks.spawn(future, site, Start::Eagerly);
    core.unref.set(unref);
    handle
}

/// The task that is running, if any. See [`TaskId`] for an example.
pub fn current_task() -> Option<TaskId> {
    current::with(|core| core?.tasks.running_id())
}

/// Spawns a task with a name, which traces and reports then show beside its spawn site.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// use phaseloop::{TaskBuilder, Tier};
///
/// phaseloop::run(async {
///     TaskBuilder::new("flush").tier(Tier::Immediate).spawn(async { log("flush") });
///     TaskBuilder::new("write").spawn(async { log("write") });
/// });
/// assert_eq!(logged(), ["write", "flush"]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TaskBuilder {
    name: Arc<str>,
    tier: Tier,
}

impl TaskBuilder {
    /// A builder for a microtask of this name.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), tier: Tier::Microtask }
    }

    /// The tier in which the task starts.
    pub fn tier(self, tier: Tier) -> Self {
        Self { tier, ..self }
    }

    /// Starts the task.
    ///
    /// # Panics
    /// Outside a loop.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(self, future: F) -> JoinHandle<F::Output> {
        let (site, start) = (Location::caller(), Start::Queued(self.tier.queue()));
        box_if_large!(future: F => current::expect("`TaskBuilder::spawn`", |core| {
            core.tasks.spawn_named(self.name, future, site, start)
        }))
    }
}
