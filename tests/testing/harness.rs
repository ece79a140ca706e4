//! What shows only from outside the process: output, the environment and exit codes.
//!
//! Each test runs this binary again for some of the ignored tests in `fixtures`.

use std::process::Command;

/// Returns whether the tests whose names start with `prefix` passed, and all that they printed.
fn run_fixtures(prefix: &str, replay: &str) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "--test-threads=4"])
        .arg(format!("harness::fixtures::{prefix}"))
        .envs([("PHASELOOP_REPLAY", replay), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn replay_value(output: &str) -> &str {
    output.split("PHASELOOP_REPLAY=").nth(1).unwrap().split_whitespace().next().unwrap()
}

#[test]
fn every_process_finds_the_same_run_and_prints_one_panic() {
    let (passed, output) = run_fixtures("explores_and_fails", "");
    assert!(!passed);
    assert_eq!(output.matches("thread '").count(), 1, "{output}");
    assert_eq!(replay_value(&output), replay_value(&run_fixtures("explores_and_fails", " ").1));
}

#[test]
fn a_replay_value_reaches_only_its_own_test() {
    let found = run_fixtures("explores_and_fails", "").1;
    let (_, output) =
        run_fixtures("explores", &format!(" \"{}\" ", replay_value(&found).to_uppercase()));
    for part in [
        "the replayed run failed",
        "another test",
        "of the exploration failed",
        "1 passed; 2 failed",
    ] {
        assert!(output.contains(part), "{part:?} is not in:\n{output}");
    }
}

#[test]
fn a_malformed_value_is_refused_by_exploring_tests_alone() {
    let (passed, output) = run_fixtures("explores_and_passes", "v1-nonsense");
    assert!(!passed && output.contains("PHASELOOP_REPLAY is malformed"), "{output}");
    assert!(run_fixtures("beside_plain", "v1-nonsense").0);
}

#[test]
fn a_stuck_thread_ends_the_process_after_the_other_tests() {
    let (passed, output) = run_fixtures("beside", "");
    assert!(!passed);
    for part in
        ["beside_stuck", "FAILED", "\"spinner\"", "beside_plain ... ok", "beside_slow ... ok"]
    {
        assert!(output.contains(part), "{part:?} is not in:\n{output}");
    }
}

#[test]
fn a_job_that_was_left_behind_does_not_end_the_process() {
    let (passed, output) = run_fixtures("outlives", "");
    assert!(passed && output.contains("1 passed"), "{output}");
}

#[cfg(unix)]
#[test]
fn time_for_which_the_process_is_stopped_counts_towards_no_limit() {
    let (passed, output) = run_fixtures("is_stopped", "");
    assert!(passed && output.contains("1 passed"), "{output}");
}

mod fixtures {
    use phaseloop::time::{sleep, timeout};
    use phaseloop::{TaskBuilder, spawn, spawn_blocking};

    use crate::ms;

    #[phaseloop::test(explore = 1_000)]
    #[ignore = "a fixture"]
    async fn explores_and_fails() {
        let job = spawn_blocking(|| std::thread::sleep(ms(fastrand::u64(0..3))));
        let answer = spawn(async { job.await.map(|()| sleep(ms(3))).unwrap().await });
        timeout(ms(10), answer).await.unwrap().unwrap();
    }

    #[phaseloop::test(explore = 1_000)]
    #[ignore = "a fixture"]
    async fn explores_and_trips() {
        timeout(ms(2), spawn(async { sleep(ms(1)).await })).await.unwrap().unwrap();
    }

    #[phaseloop::test(explore = 10)]
    #[ignore = "a fixture"]
    async fn explores_and_passes() {
        sleep(ms(1)).await;
    }

    #[phaseloop::test]
    #[ignore = "a fixture"]
    async fn beside_plain() {}

    #[phaseloop::test]
    #[ignore = "a fixture"]
    async fn beside_slow() {
        sleep(ms(3_500)).await;
    }

    #[test]
    #[ignore = "a fixture"]
    fn outlives_a_hung_job() {
        let hung = || spawn_blocking(|| std::thread::sleep(ms(60_000)));
        assert!(!phaseloop::testing::Runner::new().timeout_ms(50).check(hung).passed());
        std::thread::sleep(ms(3_000));
    }

    /// Each run waits for a thread, or blocks, from before the stop until after it.
    #[cfg(unix)]
    #[test]
    #[ignore = "a fixture"]
    fn is_stopped_for_longer_than_every_limit() {
        use std::sync::{Arc, Barrier};
        use std::thread;

        use phaseloop::testing::Runner;

        let barrier = Arc::new(Barrier::new(5));
        let wait = || {
            let barrier = barrier.clone();
            move || _ = (barrier.wait(), barrier.wait())
        };
        let limited = || Runner::new().stall_ms(2_000).timeout_ms(2_000);
        let awaits_a_thread = || async {
            let ((sender, receiver), wait) = (tokio::sync::oneshot::channel(), wait());
            thread::spawn(move || (wait(), sender.send(())));
            receiver.await.unwrap();
        };
        thread::scope(|scope| {
            scope.spawn(|| limited().run(awaits_a_thread));
            scope.spawn(|| limited().explore(1).run(awaits_a_thread));
            scope.spawn(|| {
                let job = || async { timeout(ms(1), spawn_blocking(wait())).await };
                limited().explore(1).run(job).unwrap().unwrap();
            });
            scope.spawn(|| {
                let (sender, reports) = std::sync::mpsc::channel();
                phaseloop::run(async {
                    let report = move |blocked| _ = sender.send(blocked);
                    let _watchdog = phaseloop::health::watchdog_with(ms(2_000), report);
                    wait()();
                });
                assert!(reports.recv().is_err());
            });
            barrier.wait();
            let script = "sleep 0.02; kill -STOP $PPID; sleep 2.5; kill -CONT $PPID; sleep 0.05";
            assert!(super::Command::new("sh").args(["-c", script]).status().unwrap().success());
            barrier.wait();
        });
    }

    /// Its output need not be `Send`, so it runs on the harness's own thread.
    #[phaseloop::test(timeout_ms = 200)]
    #[ignore = "a fixture"]
    async fn beside_stuck() -> Result<(), Box<dyn std::error::Error>> {
        let stuck = async {
            loop {
                std::thread::park();
            }
        };
        Ok(TaskBuilder::new("spinner").spawn(stuck).await?)
    }
}
