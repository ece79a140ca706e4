//! Bounded channels with one sender and one receiver.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use tokio::sync::mpsc;

use super::future::map;

pub trait Channel: 'static {
    type Sender<T: 'static>: 'static;
    type Receiver<T: 'static>: 'static;

    fn bounded<T: 'static>(capacity: usize) -> (Self::Sender<T>, Self::Receiver<T>);
    async fn send<T: 'static>(sender: &Self::Sender<T>, value: T);
    async fn receive<T: 'static>(receiver: &mut Self::Receiver<T>) -> T;
}

/// A place for one value and a waker, so that the runtime's share of the cost shows.
pub struct Plain;

pub struct Slot<T> {
    value: Cell<Option<T>>,
    /// The sender's if the place is taken, and otherwise the receiver's.
    waiting: Cell<Option<Waker>>,
}

impl<T> Slot<T> {
    /// Puts `value` in the place and returns what was there, if one of them is empty and the
    /// other is not.
    fn trade(&self, mut value: Option<T>) -> impl Future<Output = Option<T>> {
        poll_fn(move |cx| {
            let found = self.value.take();
            if found.is_some() == value.is_some() {
                self.value.set(found);
                self.waiting.set(Some(cx.waker().clone()));
                return Poll::Pending;
            }
            self.value.set(value.take());
            if let Some(other) = self.waiting.take() {
                other.wake();
            }
            Poll::Ready(found)
        })
    }
}

impl Channel for Plain {
    type Sender<T: 'static> = Rc<Slot<T>>;
    type Receiver<T: 'static> = Rc<Slot<T>>;

    fn bounded<T: 'static>(capacity: usize) -> (Self::Sender<T>, Self::Receiver<T>) {
        assert_eq!(capacity, 1, "a plain channel has one place");
        let slot = Rc::new(Slot { value: Cell::new(None), waiting: Cell::new(None) });
        (slot.clone(), slot)
    }

    fn send<T: 'static>(sender: &Self::Sender<T>, value: T) -> impl Future<Output = ()> {
        map(sender.trade(Some(value)), drop)
    }

    fn receive<T: 'static>(receiver: &mut Self::Receiver<T>) -> impl Future<Output = T> {
        map(receiver.trade(None), Option::unwrap)
    }
}

/// A ring buffer and two wakers, with no atomics.
pub struct Ring;

pub struct Queue<T> {
    values: VecDeque<T>,
    capacity: usize,
    sender: Option<Waker>,
    receiver: Option<Waker>,
}

impl Channel for Ring {
    type Sender<T: 'static> = Rc<RefCell<Queue<T>>>;
    type Receiver<T: 'static> = Rc<RefCell<Queue<T>>>;

    fn bounded<T: 'static>(capacity: usize) -> (Self::Sender<T>, Self::Receiver<T>) {
        let values = VecDeque::with_capacity(capacity);
        let queue = Rc::new(RefCell::new(Queue { values, capacity, sender: None, receiver: None }));
        (queue.clone(), queue)
    }

    fn send<T: 'static>(sender: &Self::Sender<T>, value: T) -> impl Future<Output = ()> {
        let mut value = Some(value);
        poll_fn(move |cx| {
            let mut queue = sender.borrow_mut();
            if queue.values.len() == queue.capacity {
                queue.sender = Some(cx.waker().clone());
                return Poll::Pending;
            }
            queue.values.push_back(value.take().expect("polled after completion"));
            if let Some(receiver) = queue.receiver.take() {
                receiver.wake();
            }
            Poll::Ready(())
        })
    }

    fn receive<T: 'static>(receiver: &mut Self::Receiver<T>) -> impl Future<Output = T> {
        poll_fn(|cx| {
            let mut queue = receiver.borrow_mut();
            let Some(value) = queue.values.pop_front() else {
                queue.receiver = Some(cx.waker().clone());
                return Poll::Pending;
            };
            if let Some(sender) = queue.sender.take() {
                sender.wake();
            }
            Poll::Ready(value)
        })
    }
}

/// `tokio::sync::mpsc`, which works on any runtime.
pub struct TokioMpsc;

impl Channel for TokioMpsc {
    type Sender<T: 'static> = mpsc::Sender<T>;
    type Receiver<T: 'static> = mpsc::Receiver<T>;

    fn bounded<T: 'static>(capacity: usize) -> (Self::Sender<T>, Self::Receiver<T>) {
        mpsc::channel(capacity)
    }

    async fn send<T: 'static>(sender: &Self::Sender<T>, value: T) {
        sender.send(value).await.expect("the receiver is alive");
    }

    async fn receive<T: 'static>(receiver: &mut Self::Receiver<T>) -> T {
        receiver.recv().await.expect("the sender is alive")
    }
}
