//! A channel for one value, with a lost wakeup and without.

use std::future::poll_fn;
use std::task::{Poll, Waker};

#[cfg(any(loom, phaseloop_loom))]
use loom::sync::Mutex;
#[cfg(not(any(loom, phaseloop_loom)))]
use std::sync::Mutex;

#[derive(Default)]
pub struct Oneshot {
    value: Mutex<Option<u32>>,
    waker: Mutex<Option<Waker>>,
}

impl Oneshot {
    pub fn send(&self, value: u32) {
        *self.value.lock().unwrap() = Some(value);
        let waker = self.waker.lock().unwrap().take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub async fn recv_racy(&self) -> u32 {
        poll_fn(|cx| {
            if let Some(value) = self.value.lock().unwrap().take() {
                return Poll::Ready(value);
            }
            *self.waker.lock().unwrap() = Some(cx.waker().clone());
            Poll::Pending
        })
        .await
    }
}

impl Oneshot {
    pub async fn recv(&self) -> u32 {
        poll_fn(|cx| {
            *self.waker.lock().unwrap() = Some(cx.waker().clone());
            self.value.lock().unwrap().take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
