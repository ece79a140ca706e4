//! Searching, shrinking and replaying.

use std::collections::BTreeSet;
use std::future::pending;

use futures::future::join_all;
use phaseloop::testing::{Order, Runner, Search, below, random, random_range};
use phaseloop::time::{Instant, advance, sleep, timeout};
use phaseloop::{TaskBuilder, Tier, next_tick, spawn, spawn_immediate, yield_now, yield_to};

use crate::{Log, assert_fails, ms};

const SEARCHES: [Search; 3] = [Search::Random, Search::Pct, Search::Exhaustive];

fn any(runs: usize) -> Runner {
    Runner::new().explore(runs).order(Order::Any)
}

/// The order in which `tasks` tasks take `steps` steps each.
async fn interleaving(tasks: u8, steps: u8) -> Vec<u8> {
    let log = Log::new();
    let start = |task| {
        let log = log.share();
        spawn(async move {
            log.push(task);
            for _ in 1..steps {
                yield_now().await;
                log.push(task);
            }
        })
    };
    join_all(Vec::from_iter((0..tasks).map(start))).await;
    log.take()
}

fn interleavings(runner: Runner, tasks: u8, steps: u8) -> (Vec<Vec<u8>>, bool) {
    let seen = Log::new();
    let outcome = runner.check(|| async { seen.push(interleaving(tasks, steps).await) });
    let seen = seen.take();
    assert!(outcome.passed() && outcome.runs() == seen.len(), "{outcome}");
    assert_eq!(outcome.is_exhaustive(), outcome.report().contains("exhaustive"));
    (seen, outcome.is_exhaustive())
}

#[test]
fn the_default_order_goes_first_and_no_more_runs_are_made_than_asked() {
    for search in SEARCHES {
        let (seen, is_exhaustive) = interleavings(any(20).search(search), 3, 2);
        assert_eq!((&seen[0][..], seen.len(), is_exhaustive), (&[0, 1, 2, 0, 1, 2][..], 20, false));
    }
}

#[test]
fn a_small_case_is_covered_and_said_to_be() {
    // The multinomial coefficients.
    for (tasks, steps, count) in [(3, 1, 6), (2, 3, 20), (3, 2, 90)] {
        for runner in [any(100_000), any(100_000).search(Search::Exhaustive)] {
            let (seen, is_exhaustive) = interleavings(runner, tasks, steps);
            assert_eq!((BTreeSet::from_iter(seen).len(), is_exhaustive), (count, true));
        }
    }
}

#[test]
fn coverage_names_its_limit_if_there_are_timers() {
    let runner = || Runner::new().explore(1000).delay_ms(7);
    let timed = runner().check(|| phaseloop::time::sleep(crate::ms(1)));
    assert!(timed.is_exhaustive(), "{timed}");
    assert!(timed.report().ends_with("wider than `delay_ms` (7ms) are not reversed"), "{timed}");
    let untimed = runner().check(phaseloop::yield_now);
    assert!(untimed.is_exhaustive() && untimed.report().ends_with("none failed"), "{untimed}");
}

#[test]
fn a_departure_says_what_woke_each_task() {
    let outcome = any(100).search(Search::Random).delay_ms(0).check(|| async {
        let log = Log::new();
        let sleeper = |number| {
            let log = log.share();
            phaseloop::spawn(async move {
                phaseloop::time::sleep(crate::ms(5)).await;
                log.push(number);
            })
        };
        let first = sleeper(1);
        phaseloop::testing::run_until_stalled().await;
        sleeper(2).await.unwrap();
        first.await.unwrap();
        assert_eq!(log.take(), [1, 2]);
    });
    let [words] = outcome.departures() else { panic!("{outcome}") };
    assert_eq!(words.matches("resuming from a timer").count(), 2, "{words}");
}

#[test]
fn each_random_search_reaches_every_order_of_a_small_case() {
    for search in [Search::Random, Search::Pct] {
        let (seen, is_exhaustive) = interleavings(any(500).search(search), 2, 2);
        assert_eq!((BTreeSet::from_iter(seen).len(), is_exhaustive), (6, false), "{search:?}");
    }
}

#[test]
fn a_seed_gives_one_sequence_of_runs() {
    let runs = |seed| interleavings(any(50).seed(seed), 3, 3).0;
    assert_eq!(runs(1), runs(1));
    assert_ne!(runs(1), runs(2));
}

#[test]
fn in_any_order_tiers_give_no_precedence() {
    let seen = Log::new();
    any(1_000).run(|| async {
        let log = Log::new();
        let (tick, micro, immediate) = (log.share(), log.share(), log.share());
        join_all([
            next_tick(async move { tick.push('t') }),
            spawn(async move { micro.push('m') }),
            spawn_immediate(async move { immediate.push('i') }),
        ])
        .await;
        seen.push(log.take());
    });
    assert_eq!(BTreeSet::from_iter(seen.take()).len(), 6);
}

async fn reader_after_writer(extra_step: bool) {
    let log = Log::new();
    let (written, read) = (log.share(), log.share());
    if extra_step {
        spawn(yield_now()).await.unwrap();
    }
    TaskBuilder::new("writer").spawn(async move { written.push(()) });
    TaskBuilder::new("reader").spawn(async move { assert_eq!(read.take().len(), 1, "too early") });
    interleaving(3, 3).await;
}

#[test]
fn a_failure_is_shrunk_and_told_in_words() {
    for (search, seed) in SEARCHES.into_iter().flat_map(|it| (0..10).map(move |seed| (it, seed))) {
        let outcome = any(1_000).search(search).seed(seed).check(|| reader_after_writer(false));
        let parts = ["too early", "1 departure", "timeline", "PHASELOOP_REPLAY=v1-", file!()];
        assert_fails(&outcome, &parts);
        let words = &outcome.departures()[0];
        assert!(
            ["overtook", "\"writer\"", "\"reader\""].iter().all(|it| words.contains(it)),
            "{words}"
        );
    }
}

#[test]
fn a_replay_value_may_be_pasted_carelessly_but_not_damaged() {
    let replay = |value: &str, extra| any(9).replay(value).check(|| reader_after_writer(extra));
    let found = any(1_000).check(|| reader_after_writer(false));
    let value = found.replay().unwrap();
    for pasted in [
        format!(" '{}'\n", value.to_uppercase()),
        format!("PHASELOOP_REPLAY=\"{value}\""),
        format!("({value})."),
        found.report().lines().last().unwrap().to_owned(),
    ] {
        assert_fails(&replay(&pasted, false), &["the replayed run failed", "too early"]);
    }
    assert_fails(&replay(&value[..value.len() - 6], false), &["malformed", "cut short"]);
    assert_fails(&replay("héllo", false), &["malformed", "héllo"]);
    assert_fails(&replay(&value.replacen("v1", "v9", 1), false), &["malformed", "version"]);
    assert_fails(&replay(value, true), &["no longer fits"]);
}

#[test]
fn an_error_ends_an_exploration_and_is_returned() {
    let body = || async {
        match interleaving(2, 1).await[..] {
            [0, 1] => Ok(()),
            _ => Err("swapped"),
        }
    };
    assert_fails(&any(100).check(body), &["returned a failure", "1 departure"]);
    assert_eq!(any(100).run(body), Err("swapped"));
}

#[phaseloop::test(explore = 100, order = "any")]
#[should_panic(expected = "too early")]
async fn should_panic_sees_the_message_of_an_explored_failure() {
    reader_after_writer(false).await;
}

#[test]
fn a_failure_that_is_not_the_schedules_is_said_to_be() {
    let mut runs = 0;
    let outcome = any(100).check(|| {
        runs += 1;
        let fails = runs == 3;
        async move { assert!(interleaving(3, 2).await.is_empty() == fails) }
    });
    assert_fails(&outcome, &["also passed"]);
}

#[test]
fn a_failure_that_also_needs_a_foreign_coin_is_found_and_replayed() {
    let tosses = std::cell::Cell::new(0);
    let body = || async {
        if interleaving(2, 1).await == [1, 0] {
            assert!(tosses.replace(tosses.get() + 1) % 7 != 6, "tails");
        }
    };
    let found = any(1_000).check(body);
    assert_fails(&found, &["tails", "1 departure", "also passed"]);
    let again = any(1_000).replay(found.replay().unwrap()).check(body);
    assert_fails(&again, &["the replayed run failed", "tails", "also passed"]);
}

#[test]
fn a_deadlock_that_reaches_the_timeout_first_is_still_shrunk() {
    let outcome = any(100).stall_ms(100_000).timeout_ms(1_000).check(|| async {
        if interleaving(3, 3).await[..3] == [2, 2, 1] {
            pending::<()>().await;
        }
    });
    assert_fails(&outcome, &["deadlock", "waits for a waker", "It takes"]);
}

#[test]
fn draws_are_varied_and_shrunk_to_the_least_that_fails() {
    let outcome = Runner::new().explore(1_000).check(|| async {
        let _noise: Vec<_> = (0..20).map(|_| random()).collect();
        assert!(random_range(0..1_000_000) < 990_000);
    });
    assert_fails(&outcome, &["1 departure", "gave 990000"]);

    let seen = Log::new();
    let outcome = Runner::new().explore(100).check(|| async { seen.push((below(2), below(3))) });
    assert_eq!((BTreeSet::from_iter(seen.take()).len(), outcome.is_exhaustive()), (6, true));
    assert!(!Runner::new().explore(100).check(|| async { random() }).is_exhaustive());
}

#[test]
fn draws_are_even_outside_a_test() {
    let mut counts = [0; 3];
    (0..3_000).for_each(|_| counts[below(3) as usize] += 1);
    assert!(counts.iter().all(|count| (900..1_100).contains(count)), "{counts:?}");
}

async fn race(reply: u64, limit: u64) {
    timeout(ms(limit), spawn(async move { sleep(ms(reply)).await })).await.unwrap().unwrap();
}

#[test]
fn only_a_close_race_is_reversed() {
    let passes = |runner: Runner, reply, limit| runner.check(|| race(reply, limit)).passed();
    for order in [Order::Node, Order::Any] {
        let runner = || Runner::new().explore(300).order(order);
        assert!(!passes(runner(), 9, 10) && !passes(runner(), 1, 30));
        assert!(!passes(runner(), 9_500, 10_000));
        assert!(passes(runner(), 10, 100) && passes(runner(), 5_000, 10_000));
        assert!(!passes(runner().delay_ms(100), 10, 100) && passes(runner().delay_ms(0), 9, 10));
    }
}

#[test]
fn coverage_is_not_claimed_before_every_timer_has_been_aimed_at() {
    let outcome = Runner::new().explore(1_000).search(Search::Exhaustive).check(|| async {
        for _ in 0..3 {
            if timeout(ms(50), spawn(async { sleep(ms(45)).await })).await.is_ok() {
                return;
            }
        }
        panic!("gave up");
    });
    assert_fails(&outcome, &["gave up", "3 departures"]);
}

#[phaseloop::test(explore = 200)]
async fn small_delays_do_not_add_up_to_beat_a_generous_timeout() {
    let steps = async {
        for _ in 0..10 {
            let _ = timeout(ms(2), spawn(sleep(ms(1)))).await;
        }
    };
    // They take 10 ms, and may lose 30.
    timeout(ms(45), steps).await.unwrap();
}

#[phaseloop::test(explore = 30, order = "any", search = "pct")]
async fn spinning_for_another_task_or_a_timer_ends() {
    let task = spawn(interleaving(2, 2));
    while !task.is_finished() {
        yield_now().await;
    }
    let task = spawn(async {});
    while !task.is_finished() {
        yield_to(Tier::Microtask).await;
    }
    let timer = spawn(sleep(std::time::Duration::from_micros(10)));
    while !timer.is_finished() {
        yield_now().await;
    }
}

#[phaseloop::test(explore = 200, order = "any")]
async fn an_aborted_task_is_never_polled_again_in_any_order() {
    let log = Log::new();
    let (worker_log, aborter_log) = (log.share(), log.share());
    let worker = spawn(async move {
        for _ in 0..3 {
            worker_log.push("step");
            yield_now().await;
        }
    });
    let abort = worker.abort_handle();
    spawn(async move { (abort.abort(), aborter_log.push("abort")) }).await.unwrap();
    let _ = worker.await;
    assert_eq!(log.take().last(), Some(&"abort"));
}

#[phaseloop::test(explore = 50)]
async fn advance_works_under_exploration() {
    let (start, task) = (Instant::now(), spawn(sleep(ms(1_000))));
    advance(ms(5_000)).await;
    assert!(task.is_finished() && start.elapsed() >= ms(5_000));
}
