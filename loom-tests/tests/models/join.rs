//! A task's handles on other threads.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

use loom::thread;
use phaseloop::{EventLoop, JoinHandle, Wait, block_on, spawn, spawn_immediate};

use crate::support::{Bell, OnDrop, Plain, Probe, Value, model, new_loop, value, wait_for};

/// A loop whose next turn finishes the task.
fn about_to_finish() -> (EventLoop, JoinHandle<Value>) {
    let event_loop = new_loop();
    let task = event_loop.enter(|| spawn_immediate(Probe::default().wrap(async { value(7) })));
    (event_loop, task)
}

#[test]
fn awaited_without_a_loop() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        thread::spawn(|| assert_eq!(wait_for(task).unwrap().0.get(), 7));
        event_loop.turn(Wait::No);
    });
}

#[test]
fn awaited_on_another_loop() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        thread::spawn(|| assert_eq!(block_on(async { task.await.unwrap().0.get() }), 7));
        event_loop.turn(Wait::No);
    });
}

#[test]
fn awaited_against_shutdown() {
    model(|| {
        let (event_loop, probe) = (new_loop(), Probe::default());
        let task = event_loop.enter(|| spawn(probe.pending()));
        thread::spawn(|| assert!(wait_for(task).is_err_and(|error| error.is_cancelled())));
        drop(event_loop);
        assert_eq!(probe.drops(), 1);
    });
}

/// Like most wakers, it lets other threads run while it is cloned.
fn slow_to_clone(waker: &Waker) -> Waker {
    static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, |_| (), |_| (), |_| ());

    fn clone(data: *const ()) -> RawWaker {
        thread::yield_now();
        // SAFETY: the caller keeps `waker` for as long as the result.
        let clone = std::mem::ManuallyDrop::new(unsafe { &*data.cast::<Waker>() }.clone());
        RawWaker::new(clone.data(), clone.vtable())
    }
    // SAFETY: only `clone` uses the pointer.
    unsafe { Waker::new(std::ptr::from_ref(waker).cast(), &VTABLE) }
}

#[test]
fn changes_its_waker_as_the_task_finishes() {
    model(|| {
        let (event_loop, mut task) = about_to_finish();
        assert!(Bell::new().poll(&mut task).is_pending());
        let joining = thread::spawn(move || {
            let bell = Bell::new();
            let waker = bell.clone().into();
            let slow = slow_to_clone(&waker);
            if Pin::new(&mut task).poll(&mut Context::from_waker(&slow)).is_pending() {
                bell.wait();
            }
        });
        event_loop.turn(Wait::No);
        joining.join().unwrap();
    });
}

#[test]
fn dropped_against_completion_and_shutdown() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        thread::spawn(|| drop(task));
        event_loop.turn(Wait::No);
    });
}

#[test]
fn dropped_with_a_waker_in_place() {
    model(|| {
        let (event_loop, mut task) = about_to_finish();
        thread::spawn(move || drop(Bell::new().poll(&mut task)));
        event_loop.turn(Wait::No);
    });
}

#[test]
fn dropped_against_the_reuse_of_its_slot() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        event_loop.turn(Wait::No);
        thread::spawn(|| block_on(async { drop(task) }));
        event_loop.turn(Wait::No);
        let next = event_loop.enter(|| spawn(async { value(8) }));
        assert_eq!(wait_for(next).unwrap().0.get(), 8);
    });
}

#[test]
fn traded_for_an_abort_handle() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        let trading = thread::spawn(move || task.abort_handle());
        event_loop.turn(Wait::No);
        let stop = trading.join().unwrap();
        event_loop.enter(|| drop(spawn(Probe::default().pending())));
        assert!(stop.is_finished(), "its block has gone to another task");
    });
}

#[test]
fn the_last_of_two_frees_the_task() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        event_loop.turn(Wait::No);
        drop(event_loop);
        let stop = task.abort_handle();
        thread::spawn(|| drop(stop));
        assert_eq!(wait_for(task).unwrap().0.get(), 7);
    });
}

#[test]
fn two_tasks_outlive_their_loop() {
    model(|| {
        let event_loop = new_loop();
        for number in [1, 2] {
            let task = event_loop.enter(|| spawn(async move { value(number) }));
            thread::spawn(move || assert_eq!(wait_for(task).unwrap().0.get(), number));
        }
    });
}

#[test]
fn is_finished_only_once_the_future_is_dropped() {
    model(|| {
        let (event_loop, drops) = (new_loop(), Arc::new(Plain::new(0)));
        let counted = drops.clone();
        let guard = OnDrop(move || _ = counted.add(1));
        let task = event_loop.enter(|| spawn_immediate(async move { drop(guard) }));
        let watcher = task.abort_handle();
        thread::spawn(move || assert!(!watcher.is_finished() || drops.get() == 1));
        drop(task);
        event_loop.turn(Wait::No);
    });
}

#[test]
fn aborted_against_completion() {
    model(|| {
        let (event_loop, task) = about_to_finish();
        thread::spawn(|| {
            task.abort();
            match wait_for(task) {
                Ok(output) => assert_eq!(output.0.get(), 7),
                Err(error) => assert!(error.is_cancelled()),
            }
        });
        event_loop.turn(Wait::No);
    });
}

#[test]
fn aborted_against_shutdown() {
    model(|| {
        let (event_loop, probe) = (new_loop(), Probe::default());
        let task = event_loop.enter(|| spawn(probe.pending()));
        let aborting = thread::spawn(move || {
            task.abort();
            task
        });
        drop(event_loop);
        assert!(wait_for(aborting.join().unwrap()).is_err_and(|error| error.is_cancelled()));
        assert_eq!((probe.polls(), probe.drops()), (1, 1));
    });
}
