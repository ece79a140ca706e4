//! Wakers on other threads.

use std::task::Poll;

use loom::thread;
use phaseloop::{Phase, Wait, block_on, current_phase, spawn, spawn_eager, time, yield_now};

use crate::support::{Flag, Probe, model, model_within, new_loop, own_waker, value};

#[test]
fn against_going_to_sleep() {
    model(|| {
        block_on(async {
            let flag = Flag::default();
            flag.raise_elsewhere(own_waker().await);
            flag.wait().await;
        });
    });
}

/// With a deadline the loop sleeps on its poller, and a lost ring would last until then.
#[test]
fn against_going_to_sleep_on_the_poller() {
    model(|| {
        block_on(async {
            let (flag, start, _hold) = (Flag::default(), time::Instant::now(), time::hold());
            let _deadline = time::sleep(time::Duration::from_secs(1));
            flag.raise_elsewhere(own_waker().await);
            flag.wait().await;
            assert!(start.elapsed().is_zero());
        });
    });
}

#[test]
fn twice_from_one_thread() {
    model(|| {
        block_on(async {
            let (first, second, waker) = (Flag::default(), Flag::default(), own_waker().await);
            let flags = [first.clone(), second.clone()];
            thread::spawn(move || {
                for flag in flags {
                    flag.set();
                    waker.wake_by_ref();
                }
            });
            first.wait().await;
            second.wait().await;
        });
    });
}

#[test]
fn of_one_task_from_two_threads() {
    model_within(Some(3), || {
        block_on(async {
            let flags = [Flag::default(), Flag::default()];
            for flag in &flags {
                flag.raise_elsewhere(own_waker().await);
            }
            for flag in &flags {
                flag.wait().await;
            }
        });
    });
}

#[test]
fn of_two_tasks_from_two_threads() {
    model(|| {
        let (event_loop, probes) = (new_loop(), [Probe::default(), Probe::default()]);
        event_loop.enter(|| probes.iter().for_each(|probe| drop(spawn(probe.pending()))));
        let _held = event_loop.enter(phaseloop::keep_alive);
        for waker in probes.each_ref().map(Probe::waker) {
            thread::spawn(|| waker.wake());
        }
        while probes.iter().any(|probe| probe.polls() < 2) {
            event_loop.turn(Wait::Yes);
        }
    });
}

#[test]
fn reaches_a_loop_that_never_sleeps_in_the_poll_phase() {
    model(|| {
        block_on(async {
            let mut is_first = true;
            let task = spawn(std::future::poll_fn(move |cx| {
                if std::mem::take(&mut is_first) {
                    let waker = cx.waker().clone();
                    thread::spawn(|| waker.wake());
                    return Poll::Pending;
                }
                Poll::Ready(current_phase())
            }));
            while !task.is_finished() {
                yield_now().await;
                thread::yield_now();
            }
            assert_eq!(task.await.unwrap(), Some(Phase::Poll));
        });
    });
}

#[test]
fn from_another_loop() {
    model(|| {
        block_on(async {
            let (flag, waker) = (Flag::default(), own_waker().await);
            let theirs = flag.clone();
            thread::spawn(move || {
                block_on(async move {
                    theirs.set();
                    waker.wake();
                });
            });
            flag.wait().await;
        });
    });
}

#[test]
fn against_completion() {
    model(|| {
        let (event_loop, probe) = (new_loop(), Probe::default());
        let task = event_loop.enter(|| spawn(probe.wrap(yield_now())));
        let waker = probe.waker();
        let waking = thread::spawn(|| waker.wake());
        event_loop.run(async {});
        let polls = probe.polls();
        waking.join().unwrap();
        event_loop.run(async {});
        assert!(task.is_finished());
        assert_eq!((probe.polls(), probe.drops()), (polls, 1));
    });
}

#[test]
fn against_abort() {
    model(|| {
        let (event_loop, probe) = (new_loop(), Probe::default());
        let task = event_loop.enter(|| spawn(probe.pending()));
        let (waker, stop) = (probe.waker(), task.abort_handle());
        let aborting = thread::spawn(move || stop.abort());
        waker.wake();
        let result = event_loop.block_on(task);
        assert!(result.is_err_and(|error| error.is_cancelled()));
        assert!(probe.polls() <= 2 && probe.drops() == 1);
        aborting.join().unwrap();
    });
}

#[test]
fn polls_no_task_that_was_aborted_meanwhile() {
    model(|| {
        let (event_loop, probe) = (new_loop(), Probe::default());
        let task = event_loop.enter(|| spawn(probe.pending()));
        let waker = probe.waker();
        let waking = thread::spawn(|| waker.wake());
        event_loop.turn(Wait::No);
        let polls = probe.polls();
        task.abort();
        waking.join().unwrap();
        event_loop.run(async {});
        assert_eq!((probe.polls(), probe.drops()), (polls, 1));
    });
}

#[test]
fn against_the_reuse_of_its_slot() {
    model(|| {
        let (event_loop, old, new) = (new_loop(), Probe::default(), Probe::default());
        event_loop.enter(|| drop(spawn_eager(old.wrap(async { value(1) }))));
        let waker = old.waker();
        let waking = thread::spawn(|| waker.wake());
        event_loop.turn(Wait::No);
        event_loop.enter(|| drop(spawn_eager(new.pending())));
        waking.join().unwrap();
        event_loop.turn(Wait::No);
        assert_eq!((old.polls(), new.polls()), (1, 1));
    });
}

#[test]
fn against_shutdown_and_the_next_loop() {
    model(|| {
        let (old, new) = (Probe::default(), Probe::default());
        let event_loop = new_loop();
        event_loop.enter(|| drop(spawn(old.pending())));
        let waker = old.waker();
        let waking = thread::spawn(move || {
            waker.wake_by_ref();
            waker.wake();
        });
        drop(event_loop);
        assert_eq!((old.polls(), old.drops()), (1, 1));

        let event_loop = new_loop();
        event_loop.enter(|| drop(spawn(new.pending())));
        waking.join().unwrap();
        event_loop.turn(Wait::No);
        assert_eq!(new.polls(), 1);
    });
}
