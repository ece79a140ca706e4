//! A collection of realistic bugs, each with a corrected twin.

mod program;
mod tasks;
#[cfg(unix)]
mod timing;

use phaseloop::spawn;
use phaseloop::testing::{Order, Runner};
use program::{Program, programs};

fn collection() -> impl Iterator<Item = (&'static Program, Runner)> {
    // Nothing here waits for a thread, so a deadlock needs no benefit of the doubt.
    let runner = |order| Runner::new().explore(1_000).order(order).stall_ms(0);
    let all = tasks::PROGRAMS.iter().map(move |program| (program, runner(Order::Any)));
    #[cfg(unix)]
    let all = all.chain(timing::PROGRAMS.iter().map(move |program| (program, runner(Order::Node))));
    all
}

pub(crate) fn find(name: &str) -> Option<&'static Program> {
    collection().map(|(program, _)| program).find(|program| program.name == name)
}

#[test]
fn each_bug_hides_in_the_default_order_and_is_found_shrunk_and_replayed() {
    for (Program { name, start }, runner) in collection() {
        let check = |runner: Runner| runner.check(|| start(false));
        let found = check(runner.clone());
        assert!(!found.passed(), "{name} was not found");
        assert!(found.runs() > 1, "{name} fails in the default order: {found}");
        assert!((1..=3).contains(&found.departures().len()), "{name}: {found}");

        let again = check(runner.replay(found.replay().unwrap()));
        assert!(again.report().starts_with("the replayed run failed"), "{name}: {again}");
        assert_eq!(again.departures(), found.departures(), "{name}");
    }
}

#[test]
fn each_bug_is_found_within_a_thousand_runs_at_twenty_seeds_of_twenty_one() {
    for (Program { name, start }, runner) in collection() {
        let runs_to_find = |seed| {
            // Once a run has not ended well, the others do nothing, which cuts shrinking short.
            let is_unfinished = std::cell::Cell::new(false);
            let outcome = runner.clone().seed(seed).check(|| async {
                if !is_unfinished.replace(true) {
                    start(false).await;
                    is_unfinished.set(false);
                }
            });
            (!outcome.passed()).then(|| outcome.runs())
        };
        let mut runs = Vec::from_iter((0..21).filter_map(runs_to_find));
        runs.sort_unstable();
        println!("{name}: {runs:?}");
        assert!(runs.len() >= 20, "{name} was found at {} seeds", runs.len());
    }
}

#[test]
fn no_corrected_twin_fails() {
    for (Program { name, start }, runner) in collection() {
        for order in [Order::Node, Order::Any] {
            let outcome = runner.clone().order(order).explore(200).check(|| start(true));
            assert!(outcome.passed(), "{name} under {order:?}: {outcome}");
        }
    }
}

#[test]
fn in_node_order_races_between_tasks_alone_cannot_happen() {
    for Program { name, start } in tasks::PROGRAMS {
        let outcome = Runner::new().explore(100).check(|| start(false));
        assert!(outcome.report().contains("covered all 1 schedule"), "{name}: {outcome}");
    }
}
