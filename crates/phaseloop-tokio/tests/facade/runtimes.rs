//! Runtimes that a program builds for itself.

use std::future::pending;
use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, mpsc};
use std::thread;

use tokio::runtime::{Builder, Handle, LocalRuntime, Runtime};
use tokio::sync::oneshot;
use tokio::task::{self, LocalSet};
use tokio::time::{self, Duration};

use crate::{OnDrop, PATIENCE};

fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn both() -> [Runtime; 2] {
    [current_thread(), Runtime::new().unwrap()]
}

/// Fails where `block_on` would hang.
fn finish<F: Future>(runtime: &Runtime, future: F) -> F::Output {
    runtime.block_on(async { time::timeout(PATIENCE, future).await.expect("it hung") })
}

#[test]
fn a_multi_thread_runtime_runs_tasks_without_block_on() {
    let (runtime, (sender, receiver)) = (Runtime::new().unwrap(), mpsc::channel());
    let _entered = runtime.enter();
    tokio::spawn(async move {
        time::sleep(Duration::from_millis(1)).await;
        sender.send(7)
    });
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(7));
}

#[test]
fn a_current_thread_runtime_runs_tasks_only_in_block_on() {
    let (runtime, ran) = (current_thread(), Arc::new(AtomicU32::new(0)));
    let count = || {
        let ran = ran.clone();
        async move { ran.fetch_add(1, SeqCst) }
    };
    let before = runtime.spawn(count());
    let [during] = runtime.block_on(async { [tokio::spawn(count())] });
    assert_eq!(ran.load(SeqCst), 0);
    finish(&runtime, async { tokio::try_join!(before, during) }).unwrap();
    assert_eq!(ran.load(SeqCst), 2);
}

#[test]
fn tasks_and_their_timers_follow_a_runtime_to_another_thread() {
    for runtime in both() {
        let (go, wait) = oneshot::channel();
        let task = runtime.spawn(async {
            let timer = time::sleep(Duration::from_millis(20));
            tokio::join!(timer, wait).1
        });
        let endless = runtime.spawn(pending::<()>());
        runtime.block_on(task::yield_now());
        let thread = thread::spawn(move || {
            go.send(7).unwrap();
            assert_eq!(finish(&runtime, task).unwrap(), Ok(7));
            endless.abort();
            assert!(finish(&runtime, endless).unwrap_err().is_cancelled());
        });
        thread.join().unwrap();
    }
}

#[test]
fn threads_can_share_a_runtime() {
    for runtime in both() {
        let work = || {
            for number in 0..50 {
                let task = async move {
                    task::yield_now().await;
                    number
                };
                assert_eq!(finish(&runtime, async { tokio::spawn(task).await }).unwrap(), number);
            }
        };
        thread::scope(|scope| drop([scope.spawn(work), scope.spawn(work), scope.spawn(work)]));
    }
}

#[test]
fn dropping_a_runtime_drops_its_tasks_and_waits_for_its_jobs() {
    for runtime in both() {
        let (held, released) = mpsc::channel::<()>();
        let task = runtime.spawn(async move { (pending::<()>().await, held) });
        let (started, has_started) = mpsc::channel();
        let job = runtime.spawn_blocking(move || (started.send(()), released.recv()));
        has_started.recv_timeout(PATIENCE).unwrap();
        let handle = runtime.handle().clone();
        drop(runtime);
        assert!(task.is_finished() && job.is_finished());
        assert!(handle.block_on(handle.spawn(async {})).unwrap_err().is_cancelled());
    }
}

#[test]
fn shutdown_background_does_not_wait_for_a_job() {
    for runtime in both() {
        let ((release, released), (started, has_started)) = (mpsc::channel(), mpsc::channel());
        let [job] = runtime.block_on(async {
            [task::spawn_blocking(move || (started.send(()), released.recv_timeout(PATIENCE)).1)]
        });
        has_started.recv_timeout(PATIENCE).unwrap();
        runtime.shutdown_background();
        release.send(7).unwrap();
        assert_eq!(finish(&current_thread(), job).unwrap(), Ok(7));
    }
}

#[test]
fn a_local_set_keeps_its_tasks_between_calls_and_drops_them_with_itself() {
    for runtime in both() {
        let (set, dropped) = (LocalSet::new(), Rc::new(AtomicBool::new(false)));
        let (go, wait) = oneshot::channel();
        let task = set.spawn_local(async { Rc::new(wait.await) });
        let flag = dropped.clone();
        let guard = OnDrop(move || flag.store(true, SeqCst));
        set.spawn_local(async move { (pending::<()>().await, guard) });
        set.block_on(&runtime, task::yield_now());

        go.send(7).unwrap();
        runtime.block_on(task::yield_now());
        assert!(!task.is_finished());
        assert_eq!(*finish(&runtime, set.run_until(task)).unwrap(), Ok(7));
        assert!(!dropped.load(SeqCst));
        drop(set);
        assert!(dropped.load(SeqCst));
    }
}

#[test]
fn a_local_runtime_takes_tasks_that_are_not_send() {
    let runtime = LocalRuntime::new().unwrap();
    let task = runtime.spawn_local(async { task::spawn_local(async { Rc::new(7) }).await });
    assert!(!task.is_finished());
    assert_eq!(*runtime.block_on(task).unwrap().unwrap(), 7);
}

#[test]
fn a_paused_clock_carries_over_from_one_block_on_to_the_next() {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let start = runtime.block_on(async { time::Instant::now() });
    runtime.block_on(async { time::sleep(Duration::from_secs(3600)).await });
    assert_eq!(runtime.block_on(async { start.elapsed() }), Duration::from_secs(3600));
}

#[tokio::test(name = "named")]
async fn an_attribute_passes_on_its_name_and_flavor() {
    assert_eq!(Handle::current().name(), Some("named"));
    assert_eq!(Handle::current().runtime_flavor(), tokio::runtime::RuntimeFlavor::CurrentThread);
}

#[test]
#[should_panic = "timers are disabled"]
fn what_would_panic_in_production_panics_here() {
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { time::sleep(Duration::ZERO).await });
}

/// How many messages a task takes from a full channel in each of its first polls.
async fn messages_in_each_poll() -> Vec<usize> {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    (0..1000).for_each(|_| sender.send(()).unwrap());
    let mut counts = Vec::new();
    let count = std::future::poll_fn(move |cx| {
        counts.push((0..).take_while(|_| receiver.poll_recv(cx).is_ready()).count());
        match counts.len() {
            3 => std::task::Poll::Ready(counts.clone()),
            _ => std::task::Poll::Pending,
        }
    });
    tokio::spawn(count).await.unwrap()
}

#[test]
fn each_poll_has_a_fresh_budget_outside_a_test_too() {
    #[tokio::main(flavor = "current_thread")]
    async fn under_main() -> Vec<usize> {
        messages_in_each_poll().await
    }

    let runtime = tokio::runtime::Runtime::new().unwrap();
    for counts in [under_main(), runtime.block_on(messages_in_each_poll())] {
        assert!(counts.iter().all(|count| (127..=128).contains(count)), "{counts:?}");
    }
}

#[test]
fn a_blocking_receive_in_a_task_panics() {
    #[tokio::main(flavor = "current_thread")]
    async fn under_main() -> bool {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        sender.send(()).unwrap();
        tokio::spawn(async { receiver.blocking_recv() }).await.is_err_and(|error| error.is_panic())
    }

    assert!(under_main());
}

#[test]
fn a_local_sets_tasks_have_the_runtime_that_its_driver_has_entered() {
    let [driving, entered] = both();
    let found = driving.block_on(async {
        let (_guard, set) = (entered.enter(), LocalSet::new());
        set.run_until(set.spawn_local(async { Handle::current().id() })).await.unwrap()
    });
    assert_eq!(found, entered.handle().id());
}
