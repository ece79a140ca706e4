//! One seed gives one run.

use std::collections::HashSet;
use std::error::Error;
use std::time::Instant;

use phaseloop::testing::{Order, Runner};
use phaseloop::time::sleep;
use phaseloop::{spawn, spawn_blocking};

use crate::{assert_all_differ, draws, in_each_run, ms, run_alone, seen_alone, wall_clock};

/// Uses every source, on the loop and in jobs, and lets the draws decide the timers.
async fn look_around() {
    let began = Instant::now();
    let jobs =
        [(); 3].map(|()| spawn_blocking(|| [draws().join(" "), format!("{:?}", wall_clock())]));
    let mut seen = Vec::from(draws());
    sleep(ms(rand::random_range(1..100_000))).await;
    for job in jobs {
        seen.extend(job.await.unwrap());
    }
    assert!(phaseloop::net::lookup_host("localhost:80").await.unwrap().count() > 0);
    println!("saw: {} {:?} {:?}", seen.join(" "), wall_clock(), began.elapsed());
}

#[phaseloop::test(explore = 12)]
#[ignore = "another test runs it"]
async fn returns_nothing() {
    look_around().await;
}

#[phaseloop::test(explore = 12)]
#[ignore = "another test runs it"]
async fn returns_what_cannot_be_sent() -> Result<(), Box<dyn Error>> {
    look_around().await;
    Ok(())
}

#[phaseloop::test(explore = 12, timeout_ms = 60_000)]
#[ignore = "another test runs it"]
async fn has_a_timeout() {
    look_around().await;
}

#[test]
fn one_seed_gives_the_same_runs_in_any_process_and_another_seed_others() {
    let first = seen_alone("repeats::returns_nothing", &[]);
    assert_eq!(first.len(), 12);
    for test in ["returns_nothing", "returns_what_cannot_be_sent", "has_a_timeout"] {
        assert_eq!(seen_alone(&format!("repeats::{test}"), &[]), first, "{test}");
    }
    let other = seen_alone("repeats::returns_nothing", &[("PHASELOOP_SEED", "1")]);
    assert_all_differ(&first[0], &other[0]);
}

#[test]
fn every_run_draws_the_same_and_each_job_and_each_draw_differs() {
    let runs = in_each_run(Runner::new().explore(30).order(Order::Any), || async {
        let [one, two] = [(); 2].map(|()| spawn_blocking(draws));
        [draws(), draws(), one.await.unwrap(), two.await.unwrap()]
    });
    assert!(runs.len() > 5 && runs.iter().all(|run| *run == runs[0]));
    assert_eq!(HashSet::<&String>::from_iter(runs[0].iter().flatten()).len(), 16);
}

#[test]
fn what_draws_once_in_a_process_changes_nothing_for_the_others() {
    static KEYS: std::sync::Once = std::sync::Once::new();
    let runs = in_each_run(Runner::new().explore(30), || async {
        KEYS.call_once(|| getrandom::fill(&mut [0; 64]).unwrap());
        draws()
    });
    assert!(runs.len() > 1 && runs.iter().all(|run| *run == runs[0]));
}

#[phaseloop::test]
#[ignore = "another test runs it"]
async fn unmodified() {
    println!("saw: {}", draws().join(" "));
}

#[phaseloop::test]
#[ignore = "another test runs it"]
async fn unmodified_too() {
    println!("saw: {}", draws().join(" "));
}

#[test]
fn unmodified_tests_repeat_without_sharing_their_random_names() {
    let explored = |test| seen_alone(test, &[("PHASELOOP_EXPLORE", "1")]).remove(0);
    assert_eq!(explored("repeats::unmodified"), explored("repeats::unmodified"));
    assert_all_differ(&explored("repeats::unmodified"), &explored("repeats::unmodified_too"));
}

#[phaseloop::test(explore = 100, order = "any")]
#[ignore = "another test runs it"]
async fn races() -> Result<(), Box<dyn Error>> {
    let writer = spawn(async {});
    match spawn(async move { writer.is_finished() }).await? {
        true => Ok(()),
        false => Err(format!("drew {} {:?}", draws().join(" "), wall_clock()).into()),
    }
}

#[test]
fn a_replay_has_the_draws_of_the_run_that_failed_and_its_error_is_shown() {
    let error = |text: &str| text.lines().find(|line| line.contains("drew")).unwrap().to_owned();
    let (has_passed, found) = run_alone("repeats::races", &[("PHASELOOP_SEED", "5")]);
    let value = found.split("PHASELOOP_REPLAY=").nth(1).unwrap().lines().next().unwrap();
    let (passes_again, again) = run_alone("repeats::races", &[("PHASELOOP_REPLAY", value)]);
    assert!(!has_passed && !passes_again && again.contains("the replayed run failed"), "{again}");
    assert_eq!(error(&found), error(&again));
}
