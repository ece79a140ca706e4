//! How a program under `#[phaseloop::main]` ends. Each program runs in a process of its own.

use std::future::pending;
use std::process::{Command, ExitCode, Termination};
use std::time::Duration;

use futures::channel::oneshot;
use phaseloop::facade_support::spawn_background;
use phaseloop::time::sleep;
use phaseloop::{JoinSet, set_interval, set_timeout, spawn, spawn_blocking, unref, yield_now};

use crate::entry::facade;

const MILLISECOND: Duration = Duration::from_millis(1);
/// The exit code of a program whose main function returned a success, or a failure.
const SUCCEEDED: i32 = 42;
const FAILED: i32 = 43;

/// Returns the program's exit code and what it printed on stderr.
fn outcome<T: Termination>(main: fn() -> T) -> (i32, String) {
    if std::env::var_os("PHASELOOP_TEST_CHILD").is_some() {
        std::process::exit(if main().report() == ExitCode::SUCCESS { SUCCEEDED } else { FAILED });
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .envs([("PHASELOOP_TEST_CHILD", "1"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// A test of a program that must exit with `code`, having printed each of the `words`.
macro_rules! program {
    ($name:ident($($option:tt)*) $(-> $output:ty)?: $code:expr, $words:expr, $body:block) => {
        #[test]
        fn $name() {
            #[phaseloop::main($($option)*)]
            async fn main() $(-> $output)? $body

            let ((code, printed), words): (_, &[&str]) = (outcome(main), &$words);
            assert_eq!(code, $code, "{printed}");
            assert!(words.iter().all(|word| printed.contains(word)), "{printed}");
            assert!(!words.is_empty() || !printed.contains("phaseloop:"), "{printed}");
        }
    };
}

struct Custom(u8);

impl Termination for Custom {
    fn report(self) -> ExitCode {
        self.0.into()
    }
}

program!(a_tasks_panic_fails_it_once_it_has_run_on(): 1, ["ran on", r#"with "oops""#], {
    spawn(async { panic!("oops") });
    set_timeout(MILLISECOND, || eprintln!("ran on"));
});

program!(so_does_a_timers(): 1, [r#"with "oops""#], {
    set_interval(MILLISECOND, || panic!("oops"));
});

program!(so_does_a_jobs_that_comes_after_main(linger = false): 1, [r#"with "oops""#], {
    let (start, started) = std::sync::mpsc::channel();
    let (_end, ended) = std::sync::mpsc::channel::<()>();
    spawn_blocking(move || start.send(()).map(|()| ended.recv().unwrap_or_else(|_| panic!("oops"))));
    started.recv().unwrap();
});

program!(so_does_one_left_in_a_join_set(): 1, [r#"with "oops""#], {
    let mut set = JoinSet::<()>::new();
    set.spawn(async { panic!("oops") });
    yield_now().await;
});

program!(so_does_one_whose_handle_is_leaked(): 1, [r#"with "oops""#], {
    std::mem::forget(spawn(async { panic!("oops") }));
});

program!(a_panic_that_is_taken_is_not_lost(): SUCCEEDED, [], {
    assert!(spawn(async { panic!("oops") }).await.is_err());
    assert!(spawn_blocking(|| panic!("oops")).await.is_err());
});

program!(mains_own_failure_comes_first() -> ExitCode: FAILED, [r#"with "oops""#], {
    spawn(async { panic!("oops") });
    ExitCode::from(3)
});

program!(also_in_a_type_of_the_users() -> Custom: 3, [r#"with "oops""#], {
    spawn(async { panic!("oops") });
    Custom(3)
});

program!(whose_success_does_not_hide_a_loss() -> Custom: 1, [r#"with "oops""#], {
    spawn(async { panic!("oops") });
    Custom(0)
});

program!(stranded_tasks_are_named(): 1, ["2 tasks", "endings.rs:", "keep_alive()", "`unref`"], {
    let ((ask, asked), (answer, answered)) = (oneshot::channel::<()>(), oneshot::channel::<()>());
    spawn(async { (asked.await, answer) });
    spawn(async { (answered.await, ask) });
    spawn(unref(pending::<()>()));
});

program!(also_one_that_has_left_unref(): 1, ["1 task is unfinished"], {
    spawn(async { (unref(yield_now()).await, pending::<()>().await) });
    sleep(MILLISECOND).await;
});

program!(unref_and_background_tasks_need_not_finish(): SUCCEEDED, [], {
    spawn(unref(pending::<()>()));
    spawn(async { unref(pending::<()>()).await });
    spawn_background(pending::<()>());
});

program!(nor_one_that_an_unref_wait_might_wake(): SUCCEEDED, [], {
    let (sender, receiver) = oneshot::channel();
    set_timeout(Duration::from_secs(3600), move || sender.send(()).unwrap()).set_ref(false);
    spawn(receiver);
});

#[cfg(all(unix, feature = "signal"))]
program!(a_signal_listener_lets_it_end(): SUCCEEDED, [], {
    let (sender, receiver) = oneshot::channel();
    spawn(async { sender.send(phaseloop::signal::ctrl_c().await) });
    spawn(receiver);
});

program!(without_lingering_tasks_go_quietly(linger = false): SUCCEEDED, [], {
    spawn(pending::<()>());
});

#[test]
fn the_facade_keeps_tokios_endings() {
    #[phaseloop_macros::tokio_main(crate = facade)]
    async fn main() {
        spawn(async { panic!("oops") });
    }
    assert_eq!(outcome(main).0, SUCCEEDED);
}

/// An exploration judges a body's output as the harness would.
#[cfg(feature = "testing")]
mod verdicts {
    use phaseloop::testing::{Runner, below};

    use super::*;

    #[derive(Debug)]
    struct OwnError;

    /// Fails in a few runs, but not in the first.
    fn code() -> u8 {
        static HAS_RUN: std::sync::Once = std::sync::Once::new();
        let mut is_first = false;
        HAS_RUN.call_once(|| is_first = true);
        u8::from(below(20) == 7 && !is_first)
    }

    #[test]
    fn a_runner_sees_an_exit_code_inside_ok() {
        let body = || async { std::io::Result::Ok(ExitCode::from(code())) };
        let outcome = Runner::new().explore(500).check(body);
        assert!(outcome.report().contains("returned a failure"), "{outcome}");
    }

    #[test]
    fn a_runner_does_not_pass_what_it_cannot_read() {
        let body = || async { Ok::<_, OwnError>(ExitCode::from(code())) };
        let outcome = Runner::new().explore(5).check(body);
        assert!(!outcome.passed() && outcome.report().contains("cannot see"), "{outcome}");
    }

    #[test]
    fn the_attribute_reads_any_output() {
        for test in ["own_error", "nested", "own_type"] {
            let output = Command::new(std::env::current_exe().unwrap())
                .args(["--ignored", "--exact", &format!("endings::verdicts::{test}")])
                .output()
                .unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(
                printed.contains("returned a failure") && !output.status.success(),
                "{printed}"
            );
        }
    }

    #[phaseloop::test(explore = 500)]
    #[ignore = "it must fail"]
    async fn own_error() -> Result<ExitCode, OwnError> {
        Ok(code().into())
    }

    #[phaseloop::test(explore = 500)]
    #[ignore = "it must fail"]
    async fn nested() -> Result<Result<(), u8>, OwnError> {
        Ok(if code() == 0 { Ok(()) } else { Err(1) })
    }

    #[phaseloop::test(explore = 500)]
    #[ignore = "it must fail"]
    async fn own_type() -> Custom {
        Custom(code())
    }

    #[phaseloop::test(explore = 5)]
    async fn a_type_of_the_users_can_pass() -> Custom {
        below(20);
        Custom(0)
    }
}

/// Two tasks that take two locks in opposite orders.
fn deadlock() -> phaseloop::JoinHandle<()> {
    let locks = std::rc::Rc::new([(); 2].map(phaseloop::sync::Mutex::new));
    let [task, _] = [0, 1].map(|first| {
        let locks = locks.clone();
        spawn(async move {
            let _held = locks[first].lock().await;
            yield_now().await;
            drop(locks[1 - first].lock().await);
        })
    });
    task
}

program!(an_unrefd_wait_does_not_excuse_a_cycle_of_locks(): 1, ["these waits form a cycle"], {
    spawn(unref(sleep(Duration::from_secs(3600))));
    deadlock();
});

program!(a_cycle_that_main_awaits_is_told(linger = false): SUCCEEDED, ["only main", "a cycle"], {
    let task = deadlock();
    let abort = task.abort_handle();
    spawn(unref(async move {
        sleep(Duration::from_secs(3)).await;
        abort.abort();
    }));
    let _ = task.await;
});

program!(a_guard_that_has_moved_to_an_unrefd_task_is_no_cycle(): SUCCEEDED, [], {
    spawn(async {
        let lock = std::rc::Rc::new(phaseloop::sync::Mutex::new(()));
        let guard = lock.clone().lock_owned().await;
        spawn(unref(async move {
            sleep(Duration::from_secs(3600)).await;
            drop(guard);
        }));
        drop(lock.lock().await);
    });
});
