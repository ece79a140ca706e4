//! tokio's cooperative budget, which keeps what is always ready from starving the loop.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use phaseloop::facade_support::{begin_budgeted_poll, end_budgeted_poll};

/// What tokio gives each poll.
const FULL: u32 = 128;

/// For a tokio before 1.39, which has no `consume_budget`.
#[allow(dead_code, reason = "which is used depends on the version of tokio")]
mod older {
    use real_tokio::sync::Semaphore;

    pub(super) async fn consume_budget() {
        drop(Semaphore::new(1).acquire().await);
    }
}

/// Spends a unit, after yielding if none is left.
#[allow(deprecated, unused_imports, reason = "which is used depends on the version of tokio")]
pub(super) fn spend() -> impl Future<Output = ()> {
    use older::*;
    {
        // The inner import wins wherever it has the name.
        use real_tokio::task::*;
        consume_budget()
    }
}

pub(super) fn poll_spend(cx: &mut Context<'_>) -> Poll<()> {
    pin!(spend()).poll(cx)
}

/// Spends up to `most` units without yielding, and returns how many there were.
fn drain(most: u32) -> u32 {
    let mut cx = Context::from_waker(Waker::noop());
    (0..most).take_while(|_| poll_spend(&mut cx).is_ready()).count() as u32
}

/// Makes a poll that has a full budget. An exploration preempts the task by leaving it less: the
/// first lock or channel that finds none left yields, though it need not wait.
pub(super) fn preemptibly<T>(poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
    let Some(limit) = begin_budgeted_poll() else { return poll() };
    let allowed = FULL - drain(FULL.saturating_sub(limit));
    let result = poll();
    end_budgeted_poll(allowed.checked_sub(drain(allowed + 1)), result.is_pending());
    result
}
