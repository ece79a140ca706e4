//! Lifetimes, re-entry, misuse and size.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use phaseloop::sync::mpsc::error::SendTimeoutError;
use phaseloop::sync::{Barrier, Mutex, Notify, RwLock, Semaphore};
use phaseloop::sync::{broadcast, mpsc, oneshot, watch};
use phaseloop::{Builder, block_on, run, spawn, time, yield_now};

#[test]
fn a_channel_serves_one_loop_after_another() {
    let (sender, mut receiver) = mpsc::channel(1);
    block_on(async { assert!(futures::poll!(receiver.next()).is_pending()) });
    block_on(async {
        spawn(async move { sender.send(1).await });
        assert_eq!(receiver.collect::<Vec<_>>().await, [1]);
    });
}

#[test]
fn a_holder_that_panics_or_is_aborted_passes_the_lock_on() {
    run(async {
        let mutex = Rc::new(Mutex::new(0));
        let guard = mutex.lock().await;
        let aborted = spawn(mutex.clone().lock_owned());
        let panicking = spawn(mutex.clone().lock_owned().map(|_guard| panic!("while holding")));
        yield_now().await;
        drop(guard);
        aborted.abort();
        assert_eq!(*mutex.lock().await, 0);
        assert!(panicking.await.is_err_and(|error| error.is_panic()));
    });
}

#[test]
fn oneshots_of_many_sizes_keep_their_values_apart_and_drop_each_once() {
    #[derive(Clone, Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned(u8);

    fn pass<T: Clone + PartialEq>(value: T) {
        let [(sender, mut receiver), (unread, _)] = [oneshot::channel(), oneshot::channel()];
        assert!(sender.send(value.clone()).is_ok());
        let _ = unread.send(value.clone());
        assert!(receiver.try_recv().is_ok_and(|received| received == value));
    }
    let counted = Rc::new(());
    for _ in 0..2 {
        pass(());
        pass(counted.clone());
        pass([1_u8; 100]);
        pass(Aligned(2));
        pass([3_u8; 5000]);
    }
    assert_eq!(Rc::strong_count(&counted), 1);
}

#[test]
fn send_timeout_gives_the_value_back() {
    Builder::new().start_paused(true).build().unwrap().block_on(async {
        let ((sender, receiver), second) = (mpsc::channel(1), Duration::from_secs(1));
        let start = time::Instant::now();
        assert_eq!(sender.send_timeout(1, second).await, Ok(()));
        assert_eq!(sender.send_timeout(2, second).await, Err(SendTimeoutError::Timeout(2)));
        assert_eq!(start.elapsed(), second);
        drop(receiver);
        assert_eq!(sender.send_timeout(3, second).await, Err(SendTimeoutError::Closed(3)));
    });
}

#[test]
fn a_barrier_has_one_leader_in_each_round() {
    run(async {
        let barrier = Barrier::new(3);
        for _ in 0..3 {
            let (a, b, c) = futures::join!(barrier.wait(), barrier.wait(), barrier.wait());
            assert_eq!([a, b, c].map(|it| it.is_leader()), [false, false, true]);
        }
    });
}

#[derive(Clone)]
struct OnDrop(Rc<dyn Fn()>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[test]
fn a_value_may_use_its_channel_as_it_is_dropped() {
    let (sender, receiver) = mpsc::unbounded_channel();
    let (inner, log) = (sender.clone(), Rc::new(RefCell::new(Vec::new())));
    let seen = log.clone();
    let resend = move || seen.borrow_mut().push(inner.send(OnDrop(Rc::new(|| ()))).is_ok());
    assert!(sender.send(OnDrop(Rc::new(resend))).is_ok());
    drop(receiver);
    assert_eq!(log.take(), [false]);

    let (sender, receiver) = broadcast::channel(1);
    let (inner, seen) = (sender.clone(), log.clone());
    let look: Rc<dyn Fn()> = Rc::new(move || seen.borrow_mut().push(inner.is_empty()));
    (0..2).for_each(|_| assert!(sender.send(OnDrop(look.clone())).is_ok()));
    drop(receiver);
    assert_eq!(log.take(), [false, true]);
}

#[test]
fn a_waker_may_poll_its_future_on_the_spot() {
    thread_local! {
        static NOTIFY: Rc<Notify> = Rc::default();
        static WAITING: RefCell<Vec<phaseloop::sync::futures::OwnedNotified>> = RefCell::default();
    }
    struct WaitAgain;
    impl Wake for WaitAgain {
        fn wake(self: Arc<Self>) {
            let mut notified = NOTIFY.with(Rc::clone).notified_owned();
            assert!(notified.poll_unpin(&mut Context::from_waker(&self.into())).is_pending());
            WAITING.with_borrow_mut(|waiting| waiting.push(notified));
        }
    }
    // The last waiter is dropped as the thread ends.
    let thread = std::thread::spawn(|| {
        Waker::from(Arc::new(WaitAgain)).wake();
        NOTIFY.with(|notify| notify.notify_waiters());
        WAITING.with_borrow_mut(|all| Vec::from_iter(all.iter_mut().map(|it| it.now_or_never())))
    });
    assert_eq!(thread.join().unwrap(), [Some(()), None]);
}

/// A waker that calls `f` on the spot, the first time that it is woken.
fn calling(f: impl FnOnce() + 'static) -> Waker {
    thread_local!(static CALL: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) });
    struct Caller;
    impl Wake for Caller {
        fn wake(self: Arc<Self>) {
            CALL.take().into_iter().for_each(|call| call());
        }
    }
    CALL.set(Some(Box::new(f)));
    Arc::new(Caller).into()
}

#[test]
fn a_waker_cannot_take_permits_from_those_in_line() {
    let lock = Rc::new(RwLock::new(()));
    let held = lock.try_write().unwrap();
    let [mut second, third] = [(); 2].map(|()| Box::pin(lock.clone().write_owned()));
    let (inner, third) = (lock.clone(), Rc::new(RefCell::new(third)));
    let late = third.clone();
    let waker = calling(move || {
        assert!(late.borrow_mut().as_mut().now_or_never().is_none());
        assert!(inner.try_read().is_err());
    });
    let mut first = Box::pin(lock.read());
    assert!(first.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    assert!(second.as_mut().now_or_never().is_none());
    drop(held);
    assert!(first.now_or_never().is_some());
    assert!(second.now_or_never().is_some());
    assert!(third.borrow_mut().as_mut().now_or_never().is_some());
}

#[test]
fn notify_one_from_a_waker_is_not_spent_on_those_whom_notify_waiters_wakes() {
    for pick in [Notify::notify_one, Notify::notify_last] {
        let notify = Rc::new(Notify::new());
        let inner = notify.clone();
        let waker = calling(move || pick(&inner));
        let mut waiting = [notify.notified(), notify.notified()];
        for notified in &mut waiting {
            assert!(notified.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
        }
        notify.notify_waiters();
        assert_eq!(waiting.map(FutureExt::now_or_never), [Some(()); 2]);
        assert!(notify.notified().now_or_never().is_some());
    }
}

#[test]
fn a_waiter_that_joins_during_notify_waiters_stays_in_line() {
    let notify = Rc::new(Notify::new());
    let mut first = notify.notified();
    let slot = Rc::new(RefCell::new(notify.clone().notified_owned()));
    let (inner, replaced) = (notify.clone(), slot.clone());
    let waker = calling(move || {
        drop(replaced.replace(inner.notified_owned()));
        assert!((&mut *replaced.borrow_mut()).now_or_never().is_none());
    });
    assert!(first.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    assert!((&mut *slot.borrow_mut()).now_or_never().is_none());
    notify.notify_waiters();
    notify.notify_one();
    assert!((&mut *slot.borrow_mut()).now_or_never().is_some());
}

#[test]
#[should_panic = "drop each `watch::Ref`"]
fn sending_while_a_watch_is_borrowed_says_so() {
    let (sender, receiver) = watch::channel(0);
    let _borrowed = receiver.borrow();
    sender.send_replace(1);
}

#[test]
fn a_long_line_keeps_its_order_through_cancellations_and_a_shrink() {
    const TASKS: usize = 100_000;
    Builder::new().build().unwrap().block_on(async {
        let (semaphore, served) = (Rc::new(Semaphore::new(0)), Rc::new(RefCell::new(Vec::new())));
        let start = |number| {
            let (semaphore, served) = (semaphore.clone(), served.clone());
            spawn(async move {
                let _permit = semaphore.acquire().await;
                served.borrow_mut().push(number);
            })
        };
        let mut tasks = Vec::from_iter((0..TASKS).map(start).enumerate());
        yield_now().await;
        fastrand::Rng::with_seed(1).shuffle(&mut tasks);
        tasks.into_iter().filter(|(number, _)| number % 1000 != 0).for_each(|(_, it)| it.abort());
        // The loop gives memory back before it sleeps.
        time::sleep(Duration::from_millis(20)).await;
        let last = start(TASKS);
        semaphore.add_permits(1);
        last.await.unwrap();
        assert_eq!(served.take(), Vec::from_iter((0..=TASKS).step_by(1000)));
    });
}
