//! What a dump says of waits, holders and deadlocks.

use std::rc::Rc;
use std::time::Duration;

use phaseloop::health::dump;
use phaseloop::sync::{Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};
use phaseloop::{block_on, spawn, time, yield_now};

/// The dump once the other tasks wait, with this file's sites as bare distances from the caller's line.
#[track_caller]
fn settled() -> impl Future<Output = String> {
    let here = std::panic::Location::caller();
    async move {
        yield_now().await;
        yield_now().await;
        let text = dump().to_string();
        let mut parts = text.split(here.file());
        let mut shown = parts.next().unwrap().to_owned();
        for part in parts {
            let (line, rest) = part[1..].split_once(':').unwrap();
            let rest = rest.trim_start_matches(|it: char| it.is_ascii_digit());
            shown += &format!("{}{rest}", line.parse::<i64>().unwrap() - i64::from(here.line()));
        }
        shown
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn each_wait_has_its_line() {
    block_on(async {
        let (_sender, mut receiver) = mpsc::channel::<()>(1);
        let (full, _receiver) = mpsc::channel(1);
        let (_reply, answer) = oneshot::channel::<()>();
        let (_state, mut watcher) = watch::channel(());
        let (_news, mut listener) = broadcast::channel::<()>(1);
        full.try_send(()).unwrap();
        spawn(async move { receiver.recv().await });
        spawn(async move { full.send(()).await });
        spawn(async move { answer.await.is_ok() });
        spawn(async move { watcher.changed().await });
        spawn(async move { listener.recv().await });
        spawn(Rc::new(Notify::new()).notified_owned());
        let text = settled().await;
        assert_has(&text, "waits for an `mpsc` channel (-6)\n");
        assert_has(&text, "waits for room in an `mpsc` channel (-5)\n");
        assert_has(&text, "waits for a `oneshot` channel (-4, created at -10)\n");
        assert_has(&text, "waits for a `watch` channel (-3)\n");
        assert_has(&text, "waits for a `broadcast` channel (-2)\n");
        assert_has(&text, "waits for a `Notify` (-1)");
    });
}

#[test]
fn a_cancelled_wait_is_not_shown() {
    block_on(async {
        let (_sender, mut receiver) = mpsc::channel::<()>(1);
        spawn(async move {
            assert!(futures::poll!(Box::pin(receiver.recv())).is_pending());
            std::future::pending::<()>().await;
        });
        assert!(!settled().await.contains("mpsc"));
    });
}

#[test]
fn a_holder_that_will_go_on_is_named_and_is_no_deadlock() {
    block_on(async {
        let mutex = Rc::new(Mutex::new(()));
        spawn(async move {
            let holds = async {
                let _guard = mutex.lock().await;
                time::sleep(Duration::from_secs(60)).await;
            };
            let _ = futures::join!(holds, mutex.lock());
        });
        let text = settled().await;
        assert_has(&text, "a `Mutex` (-2), held by task 1 (-5)");
        assert!(!text.contains("cycle"), "{text}");
    });
}

#[test]
fn locks_taken_in_opposite_orders_are_a_cycle() {
    block_on(async {
        let locks = Rc::new([Mutex::new(()), Mutex::new(())]);
        for (first, locks) in [0, 1, 0].map(|first| (first, locks.clone())) {
            spawn(async move {
                let _first = locks[first].lock().await;
                yield_now().await;
                let _second = locks[1 - first].lock().await;
            });
        }
        let text = settled().await;
        let cycle = "form a cycle:\n  \
            task 1 waits for a `Mutex` (-3), held by task 2 (-5)\n  \
            task 2 waits for a `Mutex` (-3), held by task 1 (-5)";
        assert!(text.ends_with(cycle), "{text}");
    });
}

#[test]
fn a_cycle_may_pass_through_a_join_or_a_waiting_writer() {
    block_on(async {
        let semaphore = Rc::new(Semaphore::new(1));
        spawn(async move {
            let _permit = semaphore.acquire().await;
            let _ = spawn(semaphore.clone().acquire_owned()).await;
        });
        let lock = Rc::new(RwLock::new(()));
        spawn(async move {
            let _first = lock.read().await;
            spawn(lock.clone().write_owned());
            yield_now().await;
            let _second = lock.read().await;
        });
        let text = settled().await;
        assert_has(
            &text,
            "cycle:\n  task 1 waits for task 3\n  task 3 waits for a `Semaphore` (-9), held by task 1 (-10)",
        );
        assert_has(
            &text,
            "cycle:\n  task 2 waits for an `RwLock` to read (-2), held by task 2 (-5)",
        );
    });
}
