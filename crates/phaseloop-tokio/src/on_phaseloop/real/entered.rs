//! Enters a real runtime once for a whole loop, which is far cheaper than once for each poll.
//!
//! Each poll still needs a fresh budget. Dropping a `RestoreOnPending` sets the budget to what it
//! was when that was made, so one that was made at a full budget is a refill. Making the next
//! refill spends a unit, which leaves a poll 127 of tokio's 128.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use real_tokio::runtime::Runtime;
use real_tokio::task::coop::{RestoreOnPending, poll_proceed, unconstrained};

use crate::on_phaseloop::context;

thread_local! {
    /// Present while this thread is in [`throughout`] with a runtime.
    static REFILL: RefCell<Option<RestoreOnPending>> = const { RefCell::new(None) };
}

/// Calls `run` inside `runtime`. With `None`, the polls in `run` must each enter one themselves.
pub(super) fn throughout<R>(runtime: Option<&Runtime>, run: impl FnOnce() -> R) -> R {
    match runtime {
        Some(runtime) => runtime
            .handle()
            .block_on(async { context::lend(&REFILL, &mut next_refill(), || without_budget(run)) }),
        None => context::lend(&REFILL, &mut None, run),
    }
}

/// Calls `poll` with a fresh budget, or gives it back if this thread has entered no runtime.
#[inline]
pub(super) fn with_fresh_budget<R, F: FnOnce() -> R>(poll: F) -> Result<R, F> {
    if context::peek(&REFILL, |_| ()).is_none() {
        return Err(poll);
    }
    // What is left must not limit phaseloop's own tasks, which get no refill.
    Ok(without_budget(|| {
        REFILL.with_borrow_mut(|refill| {
            *refill = None;
            *refill = next_refill();
        });
        poll()
    }))
}

#[inline]
fn next_refill() -> Option<RestoreOnPending> {
    now(poll_proceed)
}

/// Calls `f` with no limit, and then puts the budget back as it was.
#[inline]
fn without_budget<R>(f: impl FnOnce() -> R) -> R {
    let mut f = Some(f);
    let call = pin!(unconstrained(poll_fn(|_| Poll::Ready(f.take().map(|f| f())))));
    now(|cx| call.poll(cx)).flatten().expect("the first poll calls `f` and is ready")
}

#[inline]
fn now<T>(poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Option<T> {
    match poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}
