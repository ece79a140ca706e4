use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::runtime::observe::{Cause, Phase, Site};
use crate::runtime::task::Queue;
use crate::runtime::{PhaseQueue, Wait, current};

/// The three queues that a task can ask for, most urgent first. See [`yield_to`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    /// That of [`next_tick`](crate::next_tick).
    NextTick,
    /// That of [`spawn`](crate::spawn).
    Microtask,
    /// That of [`spawn_immediate`](crate::spawn_immediate), in the check phase.
    Immediate,
}

impl Tier {
    #[inline(always)]
    pub(super) fn queue(self) -> Queue {
        match self {
            Self::NextTick => Queue::NextTick,
            Self::Microtask => Queue::Microtask,
            Self::Immediate => Queue::Immediate,
        }
    }
}

/// The phase that the running loop is in. A checkpoint is in the phase of its callback. It is
/// `None` before the first phase, inside [`enter`](crate::EventLoop::enter), and outside a loop.
///
/// ```
/// phaseloop::run(async { assert_eq!(phaseloop::current_phase(), None) });
/// ```
pub fn current_phase() -> Option<Phase> {
    current::with(|core| core?.phase.get())
}

/// Joins the back of a tier's queue at the first poll, and resumes in its turn.
///
/// ```
/// use phaseloop::{Tier, spawn, yield_to};
///
/// phaseloop::run(async {
///     let task = spawn(async {});
///     yield_to(Tier::NextTick).await;
///     assert!(!task.is_finished());
///     yield_to(Tier::Microtask).await;
///     assert!(task.is_finished());
/// });
/// ```
#[inline]
#[track_caller]
pub fn yield_to(tier: Tier) -> Yield {
    Yield::new(match tier {
        Tier::NextTick => Cause::NextTick,
        Tier::Microtask => Cause::Microtask,
        Tier::Immediate => Cause::Immediate,
    })
}

/// Resumes in the check phase, which lets I/O and timers go on. It is
/// `yield_to(Tier::Immediate)`.
///
/// ```
/// phaseloop::run(async {
///     let other = phaseloop::spawn_immediate(async {});
///     phaseloop::yield_now().await;
///     assert!(other.is_finished());
/// });
/// ```
#[inline]
#[track_caller]
pub fn yield_now() -> Yield {
    yield_to(Tier::Immediate)
}

/// Drops `handle` now, and returns a future that resumes in the close phase.
///
/// ```
/// use phaseloop::{Phase, close, current_phase};
///
/// phaseloop::run(async {
///     close(phaseloop::hooks::idle()).await;
///     assert_eq!(current_phase(), Some(Phase::Close));
/// });
/// ```
#[track_caller]
pub fn close<T>(handle: T) -> Yield {
    drop(handle);
    Yield::new(Cause::Close)
}

/// The future of [`yield_to`], [`yield_now`] and [`close`], which have examples.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Yield {
    wait: Wait,
    site: Site,
    cause: Cause,
}

impl Yield {
    #[inline]
    #[track_caller]
    fn new(cause: Cause) -> Self {
        Self { wait: Wait::IDLE, site: Location::caller(), cause }
    }

    /// Resumes in the pending phase, where operations that failed at once are reported.
    #[cfg(feature = "net")]
    pub(crate) fn pending(site: Site) -> Self {
        Self { wait: Wait::IDLE, site, cause: Cause::Pending }
    }
}

impl Future for Yield {
    type Output = ();

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { wait, site, cause } = self.get_mut();
        if wait.is_done() {
            return Poll::Ready(());
        }
        current::expect("yielding", |core| {
            wait.poll_or_start(core, cx, (*cause, site), |key| match cause {
                Cause::NextTick => core.tasks.push_wait(Queue::NextTick, key.0),
                Cause::Microtask => core.tasks.push_wait(Queue::Microtask, key.0),
                Cause::Immediate => core.tasks.push_wait(Queue::Immediate, key.0),
                Cause::Close => core.enqueue(PhaseQueue::Close, key),
                _ => core.enqueue(PhaseQueue::Pending, key),
            })
        })
    }
}
