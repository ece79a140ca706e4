//! libuv's idle, prepare and check handles: streams with one item a turn.
//!
//! A hook holds the loop while it is awaited, and turns in which it is not are not made up.
//! Hooks of one kind run in the order in which they were awaited.
//!
//! ```
//! let turns = phaseloop::run(async {
//!     let (mut idle, mut turns) = (phaseloop::hooks::idle(), 0);
//!     let timer = phaseloop::time::sleep(std::time::Duration::from_millis(1));
//!     // The loop keeps turning, where it would otherwise sleep until the timer.
//!     while !timer.is_elapsed() {
//!         idle.tick().await;
//!         turns += 1;
//!     }
//!     turns
//! });
//! assert!(turns > 0);
//! ```

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::{PhaseQueue, Wait, current};

/// A hook in the idle phase. While it is awaited, the loop does not sleep.
///
/// ```
/// phaseloop::run(async {
///     phaseloop::hooks::idle().tick().await;
///     assert_eq!(phaseloop::current_phase(), Some(phaseloop::Phase::Idle));
/// });
/// ```
#[track_caller]
pub fn idle() -> Hook {
    Hook::new(PhaseQueue::Idle)
}

/// A hook in the prepare phase, just before the loop may sleep.
///
/// ```
/// phaseloop::run(async {
///     phaseloop::hooks::prepare().tick().await;
///     assert_eq!(phaseloop::current_phase(), Some(phaseloop::Phase::Prepare));
/// });
/// ```
#[track_caller]
pub fn prepare() -> Hook {
    Hook::new(PhaseQueue::Prepare)
}

/// A hook in the check phase, after the immediates. The loop sleeps before it as usual.
///
/// ```
/// phaseloop::run(async {
///     phaseloop::set_timeout(std::time::Duration::from_millis(1), || ());
///     phaseloop::spawn_immediate(async {});
///     phaseloop::hooks::check().tick().await;
///     assert_eq!(phaseloop::current_phase(), Some(phaseloop::Phase::Check));
/// });
/// ```
#[track_caller]
pub fn check() -> Hook {
    Hook::new(PhaseQueue::Check)
}

/// The endless stream of [`idle`], [`prepare`] or [`check`], which have examples.
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct Hook {
    wait: Wait,
    queue: PhaseQueue,
    site: Site,
}

impl Hook {
    #[track_caller]
    fn new(queue: PhaseQueue) -> Self {
        Self { wait: Wait::IDLE, queue, site: Location::caller() }
    }

    /// Waits for the next item. Dropping the future withdraws the wait.
    pub async fn tick(&mut self) {
        let mut own = Self { wait: std::mem::take(&mut self.wait), ..*self };
        poll_fn(|cx| own.poll_tick(cx)).await;
    }

    fn poll_tick(&mut self, cx: &Context<'_>) -> Poll<()> {
        current::expect("a hook", |core| {
            let enqueue = |key| core.enqueue(self.queue, key);
            self.wait.poll_or_start(core, cx, (Cause::Hook, self.site), enqueue)
        })
    }
}

impl futures_core::Stream for Hook {
    type Item = ();

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let this = self.get_mut();
        let tick = this.poll_tick(cx);
        // The others fire before the loop can sleep.
        if matches!(this.queue, PhaseQueue::Check) {
            this.wait.mark_maybe_abandoned_here();
        }
        tick.map(Some)
    }
}
