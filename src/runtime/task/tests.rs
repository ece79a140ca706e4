//! What only the inside can see: memory, and observers that run users' code while a task is
//! between places.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::runtime::observe::{Event, Observer};
use crate::{Builder, EventLoop, spawn};

struct Calls<F>(F);

impl<F: Fn(Event<'_>)> Observer for Calls<F> {
    fn observe(&self, event: Event<'_>) {
        (self.0)(event);
    }
}

fn observed_by(observer: impl Fn(Event<'_>) + 'static) -> EventLoop {
    let event_loop = Builder::new().start_paused(true).build().unwrap();
    event_loop.core.tasks.observers.add(Rc::new(Calls(observer)));
    event_loop
}

#[test]
fn an_observer_may_wake_the_task_that_it_hears_of() {
    let slot = Rc::new(RefCell::new(None::<Waker>));
    let (theirs, polls) = (slot.clone(), Rc::new(Cell::new(0)));
    let event_loop = observed_by(move |event| {
        if let Event::Wake(_) = event {
            theirs.take().into_iter().for_each(Waker::wake);
        }
    });
    let (counted, mut timer) = (polls.clone(), crate::time::sleep(Duration::from_secs(1)));
    let task = poll_fn(move |cx| {
        slot.replace(Some(cx.waker().clone()));
        if counted.replace(counted.get() + 1) == 0 {
            cx.waker().wake_by_ref();
        }
        slot.replace(Some(cx.waker().clone()));
        std::pin::Pin::new(&mut timer).poll(cx).map(|()| counted.get())
    });
    assert_eq!(event_loop.run(async { spawn(task).await }).unwrap(), 3);
    assert_eq!(polls.get(), 3);
}

#[test]
fn an_observer_may_panic_at_every_event() {
    let (event_loop, shared) =
        (observed_by(|_| std::panic::resume_unwind(Box::new(()))), Rc::new(7));
    let (finishing, endless) = (shared.clone(), shared.clone());
    let output = event_loop.block_on(async {
        spawn(poll_fn(move |_| Poll::<()>::Pending.map(|()| *endless)));
        spawn(async move { *finishing }).await
    });
    drop(event_loop);
    assert_eq!((output.unwrap(), Rc::strong_count(&shared)), (7, 1));
}

#[test]
fn bursts_of_other_sizes_reuse_memory_while_the_loop_stays_busy() {
    async fn burst<const SIZE: usize>() -> usize {
        let task = |_| {
            let bytes = [0_u8; SIZE];
            spawn(async move { std::hint::black_box(bytes).len() })
        };
        for task in Vec::from_iter((0..4000).map(task)) {
            assert_eq!(task.await.unwrap(), SIZE);
        }
        crate::runtime::current::expect("", |core| core.tasks.usage().1)
    }

    crate::block_on(async {
        let one = burst::<1900>().await;
        let two = burst::<1600>().await;
        // Two sizes take turns without allocating.
        assert_eq!((burst::<1900>().await, burst::<1600>().await), (two, two));
        let later = [burst::<1400>().await, burst::<1200>().await, burst::<900>().await];
        assert!(later.iter().all(|held| *held < one * 11 / 4), "{one} and then {later:?}");
    });
}
