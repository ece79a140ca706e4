//! `buggify`, `sometimes`, and keeping to one failure while shrinking.

use std::rc::Rc;

use phaseloop::testing::{Runner, Search, buggify, sometimes};
use phaseloop::{spawn, spawn_blocking};
use tokio::sync::Notify;

use crate::{Log, assert_fails};

#[test]
fn buggify_is_false_in_a_plain_test_and_in_the_default_run() {
    let count = || async { (0..100).filter(|_| buggify()).count() };
    assert_eq!((Runner::new().run(count), Runner::new().explore(1).run(count)), (0, 0));
    assert_eq!(phaseloop::run(count()), 0);
}

#[test]
fn every_combination_of_buggify_is_covered() {
    let seen = Log::new();
    let runner = Runner::new().explore(100).search(Search::Exhaustive);
    let outcome = runner.check(|| async { seen.push([buggify(), buggify(), buggify()]) });
    assert!(outcome.is_exhaustive() && outcome.report().contains("all 8 schedule"), "{outcome}");
    assert_eq!(std::collections::BTreeSet::from_iter(seen.take()).len(), 8);
}

#[test]
fn a_buggify_that_does_not_matter_is_shrunk_away_and_the_rest_is_replayed() {
    let site = format!("`buggify` gave true ({}:{}:", file!(), line!() + 3);
    let body = || async {
        let _noise = (0..30).filter(|_| buggify()).count();
        assert!((0..3).any(|_attempt| !buggify()), "gave up");
    };
    for seed in 0..5 {
        let found = Runner::new().explore(1_000).seed(seed).check(body);
        assert_fails(&found, &["gave up", "It takes 3 departures"]);
        assert!(found.departures().iter().all(|words| words.starts_with(&site)), "{found}");
        let again = Runner::new().replay(found.replay().unwrap()).check(body);
        assert_eq!(again.departures(), found.departures());
    }
}

#[test]
fn sometimes_fails_an_exploration_only_if_it_was_reached_and_never_true() {
    let body = || async {
        sometimes("rare", buggify() && buggify());
        sometimes("in \"two\" places", false);
        sometimes("in \"two\" places", true);
        spawn_blocking(|| sometimes("in a\njob", false)).await.unwrap();
    };
    let outcome = Runner::new().explore(100).check(body);
    assert_fails(&outcome, &["never true", "\"in a\\njob\"", file!()]);
    assert!(!outcome.report().contains("rare") && !outcome.report().contains("places"));
    assert_fails(&Runner::new().explore(1).check(body), &["\"rare\""]);
    assert!(Runner::new().check(body).passed());
    assert!(Runner::new().explore(5).check(|| async {}).passed());
}

/// Fails in one way with many departures, and in another with just the first of them.
async fn two_failures<F: Future<Output = ()>>(has_failed: &Log<bool>, fail: impl Fn(bool) -> F) {
    let (first, rest) = (buggify(), (0..6).filter(|_| buggify()).count());
    let is_found = !has_failed.0.borrow().is_empty();
    if first && (rest >= 2 || is_found) {
        has_failed.push(true);
        fail(rest >= 2).await;
    }
}

#[track_caller]
fn assert_keeps_its_failure<F: Future<Output = ()> + 'static>(fail: fn(bool) -> F) {
    let has_failed = Log::new();
    let runner = Runner::new().explore(1_000).stall_ms(0);
    assert_fails(&runner.check(|| two_failures(&has_failed, fail)), &["It takes 3 departures"]);
}

async fn panic_in_either_place(is_first: bool) {
    assert!(is_first, "broken");
    assert!(!is_first, "broken");
}

#[test]
fn shrinking_keeps_to_the_line_of_a_panic() {
    assert_keeps_its_failure(panic_in_either_place);
    assert_keeps_its_failure(|is_first| async move {
        spawn(panic_in_either_place(is_first)).await.unwrap();
    });
    assert_keeps_its_failure(|is_first| async move {
        let job =
            spawn_blocking(move || futures::executor::block_on(panic_in_either_place(is_first)));
        std::panic::resume_unwind(job.await.unwrap_err().into_panic());
    });
}

#[test]
fn shrinking_keeps_to_the_lines_of_a_deadlock() {
    assert_keeps_its_failure(|is_first| async move {
        let never = Rc::new(Notify::new());
        if is_first {
            never.notified().await;
        }
        never.notified().await;
    });
}
