//! Bounded channels with one sender and one receiver.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use tokio::sync::mpsc;

pub trait Channel: 'static {
    type Sender<T: 'static>: 'static;
    type Receiver<T: 'static>: 'static;

    fn bounded<T: 'static>(capacity: usize) -> (Self::Sender<T>, Self::Receiver<T>);
    async fn send<T: 'static>(sender: &Self::Sender<T>, value: T);
    async fn receive<T: 'static>(receiver: &mut Self::Receiver<T>) -> T;
}

/// A queue and two wakers, with no atomics, so that the runtime's share of the cost shows.
pub struct Local;

pub struct Queue<T> {
    values: VecDeque<T>,
    capacity: usize,
    sender: Option<Waker>,
    receiver: Option<Waker>,
}

impl Channel for Local {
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
