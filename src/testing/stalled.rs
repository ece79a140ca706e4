//! Waiting until the other tasks have done all that they can.

use std::cell::Cell;

use crate::runtime::{Core, current};
use crate::yield_now;

thread_local! {
    /// The polls in which a `run_until_stalled` only checked. They are no sign of work, or two
    /// callers would keep each other waiting.
    static OWN_POLLS: Cell<u32> = const { Cell::new(0) };
}

/// Returns once every other task is waiting: after a whole turn in which no other task ran. It
/// does not move a paused clock, and does not wait for timers, jobs or threads.
///
/// ```
/// use phaseloop::{spawn, testing::run_until_stalled, yield_now};
///
/// phaseloop::block_on(async {
///     let task = spawn(async { for _ in 0..10 { yield_now().await } });
///     run_until_stalled().await;
///     assert!(task.is_finished());
/// });
/// ```
///
/// # Panics
/// Outside a loop.
pub async fn run_until_stalled() {
    let work = |core: &Core| core.tasks.polls().wrapping_sub(OWN_POLLS.get());
    let settle = |core: &Core| core.schedule_hook().is_some_and(|hook| hook.settle(core));
    current::expect("`run_until_stalled`", settle);
    // The first yield reaches the check phase, from where a whole turn can be watched.
    let mut before = None;
    loop {
        yield_now().await;
        let is_stalled = current::expect("`run_until_stalled`", |core| {
            let has_kept_back = settle(core);
            let is_due =
                core.timers.next_deadline(core).is_some_and(|next| next <= core.clock.now());
            let now = work(core).wrapping_sub(1);
            before.replace(now) == Some(now) && !is_due && !has_kept_back
        });
        if is_stalled {
            return;
        }
        OWN_POLLS.set(OWN_POLLS.get().wrapping_add(1));
    }
}
