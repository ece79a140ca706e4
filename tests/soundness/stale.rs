//! Wakers and handles that outlive what they name.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use phaseloop::time::sleep;
use phaseloop::{Builder, JoinHandle, Wait, block_on, keep_alive, spawn, spawn_eager, yield_now};

const GENERATIONS: usize = 1 << 18;
const LOOP_INDICES: usize = 1 << 14;

/// Finishes at once with its own waker. The padding chooses its size class.
fn waker_of_a_finished_task<const PADDING: usize>() -> Waker {
    let (slot, padding) = (Rc::new(RefCell::new(None)), [0_u8; PADDING]);
    let filled = slot.clone();
    spawn_eager(poll_fn(move |cx| {
        std::hint::black_box(&padding);
        filled.replace(Some(cx.waker().clone()));
        Poll::Ready(())
    }));
    slot.take().unwrap()
}

/// Never finishes, and counts its polls after the first. It has the size of the task above.
fn bystander(extra_polls: &Rc<Cell<usize>>) -> JoinHandle<()> {
    let mut counter = Err(extra_polls.clone());
    spawn_eager(poll_fn(move |_| {
        match &counter {
            Ok(polls) => Cell::set(Rc::as_ref(polls), Rc::as_ref(polls).get() + 1),
            Err(polls) => counter = Ok(polls.clone()),
        }
        Poll::Pending
    }))
}

#[test]
fn a_wrapped_generation_costs_one_needless_poll() {
    let (event_loop, extra_polls) = (Builder::new().build().unwrap(), Rc::default());
    let stale = event_loop.enter(waker_of_a_finished_task::<8>);
    for _ in 0..GENERATIONS {
        let task = event_loop.enter(|| {
            let task = bystander(&extra_polls);
            stale.wake_by_ref();
            task
        });
        event_loop.enter(|| task.abort());
    }
    assert_eq!(extra_polls.get(), 1);
}

#[test]
fn a_wrapped_loop_index_reaches_nothing_of_the_new_loop() {
    let leftovers =
        || async { (waker_of_a_finished_task::<8>(), keep_alive(), sleep(Duration::MAX)) };
    let mut old = Vec::from_iter((0..LOOP_INDICES).map(|_| block_on(leftovers())));
    // Loops take the indices in turn, so some of these meet the loop that now has theirs.
    let survivor = block_on(async { (spawn_eager(async { vec![7] }),) }).0;
    let (loops, extra_polls) =
        (Vec::from_iter((0..64).map(|_| Builder::new().build().unwrap())), Rc::default());
    let held = Vec::from_iter(
        loops.iter().map(|one| one.enter(|| (bystander(&extra_polls), keep_alive()))),
    );

    let elsewhere = old.split_off(old.len() / 2);
    old.iter().for_each(|(waker, ..)| waker.wake_by_ref());
    thread::scope(|scope| {
        scope.spawn(|| old.into_iter().chain(elsewhere).for_each(|(waker, ..)| waker.wake()));
    });
    assert!(loops.iter().all(|one| one.turn(Wait::No)));
    // Equal generations are a matter of chance, at one in 2^18 for each of the loops.
    assert!(extra_polls.get() <= 2);
    drop(held);
    assert_eq!(block_on(survivor).unwrap(), [7]);
}

#[test]
fn a_loops_index_is_free_once_its_last_handle_is_gone() {
    for _ in 0..=LOOP_INDICES {
        let (task,) = block_on(async { (spawn_eager(async {}),) });
        let stop = task.abort_handle();
        drop(task);
        assert!(stop.is_finished());
    }
}

#[test]
fn wakers_outlive_memory_that_is_given_back_and_used_for_another_size() {
    let (event_loop, extra_polls) = (Builder::new().build().unwrap(), Rc::default());
    let wakers = Rc::new(RefCell::new(Vec::new()));
    event_loop.block_on(async {
        for _ in 0..40_000 {
            let wakers = wakers.clone();
            spawn(async move {
                let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
                wakers.borrow_mut().push(waker);
            });
        }
        yield_now().await;
        sleep(Duration::from_millis(1)).await;
        wakers.borrow().iter().for_each(Waker::wake_by_ref);

        let tasks = Vec::from_iter((0..5000).map(|_| bystander(&extra_polls)));
        waker_of_a_finished_task::<3000>().wake();
        wakers.take().into_iter().for_each(Waker::wake);
        yield_now().await;
        assert!(!tasks.iter().any(JoinHandle::is_finished));
    });
    assert_eq!(extra_polls.get(), 0);
}

#[test]
fn the_last_task_to_wake_another_may_be_given_back() {
    Builder::new().start_paused(true).build().unwrap().block_on(async {
        let extra_polls = Rc::default();
        let _held = bystander(&extra_polls);
        let stale = waker_of_a_finished_task::<8>();
        for _ in 0..40_000 {
            let stale = stale.clone();
            spawn(async { stale.wake() });
        }
        // The loop frees their memory before it sleeps, and then looks for the task to run.
        sleep(Duration::from_millis(1)).await;
        assert_eq!(extra_polls.get(), 0);
    });
}

#[test]
fn handles_outlive_the_thread_of_a_loop_that_was_never_dropped() {
    let (done, endless, waker) = thread::spawn(|| {
        // Where the leak checker still sees it.
        static LEAKED: std::sync::atomic::AtomicPtr<phaseloop::EventLoop> =
            std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let event_loop = Box::leak(Box::new(Builder::new().build().unwrap()));
        LEAKED.store(event_loop, std::sync::atomic::Ordering::Relaxed);
        event_loop.enter(|| {
            (spawn(async { vec![7] }), bystander(&Rc::default()), waker_of_a_finished_task::<8>())
        })
    })
    .join()
    .unwrap();
    waker.wake();
    endless.abort();
    assert!(!endless.is_finished(), "only its own thread may drop it");
    assert_eq!(block_on(done).unwrap(), [7]);
}
