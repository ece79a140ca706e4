use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::sync::atomic::AtomicBool;
use loom::thread::{self, ThreadId};
use phaseloop::{Builder, EventLoop};

use crate::memory::{ALIGNMENT, LIVE};

/// `loom::model`, which also fails if a run leaks or drops something twice.
pub fn model(body: impl Fn() + Send + Sync + 'static) {
    model_within(None, body);
}

/// For models with too many orders: tries those that interrupt a thread at most this often,
/// unless `LOOM_MAX_PREEMPTIONS` is set.
pub fn model_within(preemptions: Option<usize>, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(preemptions);
    let check = || assert_eq!(LIVE.take(), 0, "a run made more or less than it dropped");
    LIVE.set(0);
    builder.check(move || {
        check();
        body();
    });
    check();
}

pub fn new_loop() -> EventLoop {
    Builder::new().build().unwrap()
}

/// Plain memory. Loom fails the model if two threads touch it without ordering.
pub struct Plain(UnsafeCell<u32>);

// SAFETY: loom checks each access before it happens.
unsafe impl Sync for Plain {}

impl Plain {
    pub fn new(value: u32) -> Self {
        LIVE.set(LIVE.get() + 1);
        Self(UnsafeCell::new(value))
    }

    /// Adds to the value, and returns the sum.
    pub fn add(&self, more: u32) -> u32 {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe {
            *value += more;
            *value
        })
    }

    pub fn get(&self) -> u32 {
        self.add(0)
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        LIVE.set(LIVE.get() - 1);
    }
}

/// An output that has its task's memory [watched](crate::memory).
#[repr(align(256))]
pub struct Value(pub Plain);

const _: () = assert!(align_of::<Value>() == ALIGNMENT);

pub fn value(number: u32) -> Value {
    Value(Plain::new(number))
}

/// Orders nothing, so whoever must see it relies on phaseloop for that.
#[derive(Clone, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Registers no waker: whoever sets the flag has one already.
    pub async fn wait(&self) {
        poll_fn(|_| if self.is_set() { Poll::Ready(()) } else { Poll::Pending }).await
    }

    /// Starts a thread that sets the flag and then wakes.
    pub fn raise_elsewhere(&self, waker: Waker) -> thread::JoinHandle<()> {
        let flag = self.clone();
        thread::spawn(move || {
            flag.set();
            waker.wake();
        })
    }
}

pub async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// Counts the polls and drops of a future that is not `Send`, and checks their thread.
#[derive(Clone, Default)]
pub struct Probe(Rc<Counts>);

#[derive(Default)]
struct Counts {
    polls: Cell<u32>,
    drops: Cell<u32>,
    waker: RefCell<Option<Waker>>,
}

struct Probed<F> {
    future: Pin<Box<F>>,
    counts: Rc<Counts>,
    home: ThreadId,
}

impl Probe {
    pub fn wrap<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        Probed { future: Box::pin(future), counts: self.0.clone(), home: thread::current().id() }
    }

    pub fn pending(&self) -> impl Future<Output = Value> + use<> {
        self.wrap(pending())
    }

    pub fn polls(&self) -> u32 {
        self.0.polls.get()
    }

    pub fn drops(&self) -> u32 {
        self.0.drops.get()
    }

    pub fn waker(&self) -> Waker {
        self.0.waker.borrow().clone().expect("the future has been polled")
    }
}

impl<F: Future> Future for Probed<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        assert_eq!(thread::current().id(), self.home, "polled on another thread");
        self.counts.polls.set(self.counts.polls.get() + 1);
        self.counts.waker.replace(Some(cx.waker().clone()));
        self.future.as_mut().poll(cx)
    }
}

impl<F> Drop for Probed<F> {
    fn drop(&mut self) {
        if !thread::panicking() {
            assert_eq!(thread::current().id(), self.home, "dropped on another thread");
            self.counts.drops.set(self.counts.drops.get() + 1);
        }
    }
}

/// A waker that is not phaseloop's.
pub struct Bell {
    notify: Notify,
    /// Written by the thread that made the waker, and read by the one that wakes it.
    state: Plain,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.state.get();
        self.notify.notify();
    }
}

impl Bell {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { notify: Notify::new(), state: Plain::new(0) })
    }

    pub fn poll<F: Future + Unpin>(self: &Arc<Self>, future: &mut F) -> Poll<F::Output> {
        Pin::new(future).poll(&mut Context::from_waker(&self.clone().into()))
    }

    pub fn wait(&self) {
        self.notify.wait();
    }
}

/// Runs a future on a thread that has no loop.
pub fn wait_for<F: Future>(future: F) -> F::Output {
    let (bell, mut future) = (Bell::new(), pin!(future));
    loop {
        match bell.poll(&mut future) {
            Poll::Ready(output) => return output,
            Poll::Pending => bell.wait(),
        }
    }
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
