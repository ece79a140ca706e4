//! One countdown for the thread, so that tasks can report in without carrying a pointer.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

thread_local! {
    static LEFT: Cell<usize> = const { Cell::new(0) };
    static WAITER: Cell<Option<Waker>> = const { Cell::new(None) };
}

pub fn expect(arrivals: usize) {
    assert_eq!(LEFT.replace(arrivals), 0, "the last countdown is unfinished");
}

#[inline]
pub fn arrive() {
    let left = LEFT.get().checked_sub(1).expect("too many arrivals");
    LEFT.set(left);
    if left == 0
        && let Some(waiter) = WAITER.take()
    {
        waiter.wake();
    }
}

pub fn all_arrived() -> impl Future<Output = ()> {
    poll_fn(|cx| {
        if LEFT.get() == 0 {
            return Poll::Ready(());
        }
        WAITER.set(Some(cx.waker().clone()));
        Poll::Pending
    })
}
