//! How a plain test fails.

use std::future::pending;
use std::thread;

use phaseloop::testing::{Leaks, Order, Runner, Search, buggify};
use phaseloop::time::sleep;
use phaseloop::{
    TaskBuilder, next_tick, set_interval, set_timeout, spawn, spawn_blocking, yield_now,
};
use tokio::sync::oneshot;

use crate::{assert_fails, ms};

/// Long enough that a test which waits for it has plainly not failed promptly.
fn patient() -> Runner {
    Runner::new().stall_ms(100_000)
}

#[phaseloop::test(stall_ms = 100_000)]
#[should_panic(expected = "the \"pump\" broke")]
async fn should_panic_sees_a_detached_tasks_message() {
    spawn(async { panic!("the \"pump\" broke") });
    pending::<()>().await;
}

#[phaseloop::test]
#[should_panic(expected = "from the body")]
async fn should_panic_sees_the_bodys_message() {
    panic!("from the body");
}

#[test]
fn a_detached_panic_fails_at_once_with_its_spawn_site() {
    let site = format!("{}:{}", file!(), line!() + 2);
    let outcome = patient().check(|| async {
        spawn(async { panic!("boom") });
        yield_now().await;
        unreachable!("the body ran on");
    });
    assert_fails(&outcome, &["task 1", &site, "boom"]);
    assert!(!outcome.report().contains("ran on"), "{outcome}");
}

#[test]
fn a_panic_that_is_taken_is_no_failure() {
    patient().run(|| async {
        let task = spawn(async { panic!("boom") });
        sleep(ms(1)).await;
        assert!(task.await.unwrap_err().is_panic());
    });
}

#[test]
fn a_panic_left_in_its_handle_fails_the_test_and_explains_what_follows() {
    let ended = patient().check(|| async {
        let _handle = spawn(async { panic!("boom") });
        yield_now().await;
    });
    assert_fails(&ended, &["boom"]);

    let stalled = patient().check(|| async {
        let _handle = spawn(async { panic!("boom") });
        pending::<()>().await;
    });
    assert_fails(&stalled, &["boom", "stalled"]);

    let unwrapped = patient().check(|| async {
        let (sender, receiver) = oneshot::channel::<()>();
        let _handle = spawn(async move { panic!("boom {sender:?}") });
        receiver.await.expect("an answer");
    });
    assert_fails(&unwrapped, &["boom", "an answer"]);
    assert!(unwrapped.report().starts_with("task 1"));
}

#[test]
fn panics_of_timers_jobs_and_destructors_count() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    let timer = patient().check(|| async {
        set_timeout(ms(1), || panic!("in a timer"));
        pending::<()>().await;
    });
    assert_fails(&timer, &["in a timer"]);
    let job = patient().check(|| async {
        spawn_blocking(|| panic!("in a job"));
        pending::<()>().await;
    });
    assert_fails(&job, &["in a job", file!()]);
    let destructor = patient().check(|| async {
        let bomb = Bomb;
        spawn(async move {
            let _bomb = bomb;
            pending::<()>().await;
        });
    });
    assert_fails(&destructor, &["in a destructor"]);
}

#[test]
fn a_returned_error_is_a_failure_that_is_handed_back() {
    let body = || async { Err::<(), _>("no") };
    assert_fails(&Runner::new().check(body), &["returned a failure"]);
    assert_eq!(Runner::new().run(body), Err("no"));
}

#[test]
fn a_stall_lists_each_task_and_what_it_waits_for() {
    let outcome = Runner::new().stall_ms(30).check(|| async {
        set_interval(ms(1), || ()).set_ref(false);
        TaskBuilder::new("reader").spawn(pending::<()>()).await.unwrap();
    });
    assert_fails(&outcome, &["stalled", "waits for task 2 \"reader\"", "3 tasks", file!()]);
    assert!(outcome.report().contains("1 thing holds the loop"), "{outcome}");
}

#[test]
fn waiting_for_a_timer_a_job_or_a_promised_thread_is_no_stall() {
    Runner::new().stall_ms(20).run(|| async {
        sleep(ms(80)).await;
        spawn_blocking(|| thread::sleep(ms(80))).await.unwrap();
        thread::sleep(ms(80));
        let ((sender, receiver), held) = (oneshot::channel(), phaseloop::keep_alive());
        thread::spawn(move || (thread::sleep(ms(80)), sender.send(()), drop(held)));
        receiver.await.unwrap();
    });
}

#[phaseloop::test]
async fn a_brief_wait_for_a_plain_thread_is_no_stall() {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || (thread::sleep(ms(100)), sender.send(())));
    receiver.await.unwrap();
}

#[test]
fn a_heartbeat_does_not_hide_a_hang() {
    for paused in [false, true] {
        let outcome = Runner::new().start_paused(paused).timeout_ms(100).check(|| async {
            set_interval(ms(1), || ());
            pending::<()>().await;
        });
        assert_fails(&outcome, &["timed out after 100ms", "\"main\"", "waits for a waker"]);
    }
}

#[test]
fn a_long_sleep_times_out() {
    let outcome = Runner::new().timeout_ms(50).check(|| sleep(ms(3_600_000)));
    assert_fails(&outcome, &["timed out", "waits for a timer"]);
}

#[test]
fn a_runaway_tick_chain_is_named() {
    fn again() {
        next_tick(async { again() });
    }
    let outcome = Runner::new().timeout_ms(1_500).check(|| async { again() });
    assert_fails(&outcome, &["timed out", "starves the loop", "is running", file!()]);
}

#[test]
fn a_hung_job_is_reported_and_left_behind() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let mut released = Some(released);
    let outcome = Runner::new().timeout_ms(50).check(|| {
        let released = released.take().unwrap();
        spawn_blocking(move || released.recv())
    });
    assert_fails(&outcome, &["timed out", "a pool job"]);
    drop(release);
}

#[phaseloop::test(timeout_ms = 200)]
#[should_panic(expected = "has not returned from `poll`")]
async fn a_task_stuck_in_poll_fails_only_its_own_test() {
    spawn(park_for_ever()).await.unwrap()
}

/// Comes after more tasks than the watchdog keeps track of at once.
async fn get_stuck_after(last_step: impl Future<Output = ()> + 'static) {
    for _ in 0..20 {
        spawn(yield_now()).await.unwrap();
    }
    let stuck = async {
        last_step.await;
        park_for_ever().await
    };
    TaskBuilder::new("outer").spawn(stuck).await.unwrap()
}

async fn park_for_ever() {
    loop {
        thread::park();
    }
}

#[phaseloop::test(timeout_ms = 500)]
#[should_panic(expected = "task 21 \"outer\"")]
async fn a_stuck_task_is_named_after_an_eager_one_has_returned() {
    get_stuck_after(async { _ = phaseloop::spawn_eager(async {}) }).await
}

#[phaseloop::test(timeout_ms = 500)]
#[should_panic(expected = "is stuck: task 22 ")]
async fn a_stuck_eager_task_is_named_and_not_its_parent() {
    get_stuck_after(async { _ = phaseloop::spawn_eager(park_for_ever()) }).await
}

#[test]
fn leaks_are_listed_when_denied() {
    let leaky = || async {
        TaskBuilder::new("forgotten").spawn(pending::<()>());
        set_interval(ms(10), || ());
        std::mem::forget(sleep(ms(10)));
    };
    assert!(Runner::new().check(leaky).passed());
    let outcome = Runner::new().leaks(Leaks::Deny).check(leaky);
    assert_fails(&outcome, &["2 task(s) and 2 timer(s)", "\"forgotten\"", "No task waits for"]);
}

#[phaseloop::test(leaks = "deny")]
async fn what_was_aborted_or_cancelled_is_no_leak() {
    spawn(sleep(ms(3_600_000))).abort();
    set_interval(ms(10), || ()).cancel();
    spawn(async {});
}

#[test]
fn preempting_each_heartbeat_does_not_keep_a_hang_going() {
    let runner = Runner::new().explore(200).seed(1).order(Order::Any).search(Search::Random);
    let outcome = runner.stall_ms(1).check(|| async {
        let lock = phaseloop::sync::Mutex::new(());
        let heartbeat = spawn(async move {
            for _ in 0..100_000 {
                sleep(ms(90_000)).await;
                drop(lock.lock().await);
            }
        });
        sleep(ms(300_000)).await;
        if buggify() {
            heartbeat.await.unwrap();
            panic!("the run was never stopped");
        }
    });
    assert_fails(&outcome, &["the test does not end"]);
}

#[test]
fn a_task_that_a_random_run_holds_back_gets_the_last_checkpoint() {
    let unfinished = std::rc::Rc::new(std::cell::Cell::new(0));
    Runner::new().explore(300).order(Order::Any).search(Search::Random).run(|| {
        let unfinished = unfinished.clone();
        async move {
            unfinished.set(unfinished.get() + 1);
            spawn(async move { unfinished.set(unfinished.get() - 1) });
            spawn(async {}).await.unwrap();
        }
    });
    assert_eq!(unfinished.get(), 0);
}
