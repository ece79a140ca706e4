//! The check that a schedule gives one run.

use std::cell::Cell;

use phaseloop::testing::{Order, Runner, Search};
use phaseloop::time::sleep;
use phaseloop::{spawn, yield_now};

use crate::ms;

#[test]
fn a_run_that_differs_is_named_with_its_step_and_passes_without_coverage() {
    let calls = Cell::new(0);
    let line = line!() + 3;
    let outcome = Runner::new().explore(100).check(|| async {
        if calls.replace(1) == 0 {
            spawn(async {});
        }
        yield_now().await;
    });
    assert!(outcome.passed() && !outcome.is_exhaustive(), "{outcome}");
    let place = format!("spawned task 1 (tests/testing/repeats.rs:{line}:");
    for part in ["Run 1 went another way", &place, "state that outlives a run", "`HashMap`"] {
        assert!(outcome.report().replace('\\', "/").contains(part), "{part}: {outcome}");
    }
    assert!(!outcome.report().contains("covered"), "{outcome}");
}

#[test]
fn another_duration_is_a_difference_in_every_search() {
    for search in [Search::Random, Search::Pct, Search::Exhaustive] {
        let calls = Cell::new(0);
        let outcome = Runner::new().explore(20).search(search).check(|| {
            calls.set(calls.get() + 1);
            sleep(ms(calls.get()))
        });
        assert!(
            outcome.passed() && outcome.report().contains("ready at 1ms the first"),
            "{outcome}"
        );
        assert!(outcome.runs() as u64 == calls.get() && calls.get() <= 20);
    }
}

#[test]
fn runs_with_departures_timers_jobs_and_draws_repeat() {
    for seed in 0..10 {
        let runner = Runner::new().explore(30).seed(seed).order(Order::Any).search(Search::Random);
        let outcome = runner.check(|| async {
            let tasks = [1, 2, 2].map(|length| {
                spawn(async move {
                    sleep(ms(length + u64::from(phaseloop::testing::below(3)))).await;
                    phaseloop::spawn_blocking(|| ()).await.unwrap();
                })
            });
            futures::future::join_all(tasks).await;
        });
        assert!(outcome.report().ends_with("none failed"), "{outcome}");
    }
}
