//! Runs programs whose order was recorded on real Node. README.md has the format and the rules.

mod generate;
mod holds;
#[path = "../core/local_stream.rs"]
mod local_stream;
#[path = "../core/log.rs"]
mod log;
mod model;
mod named;
mod runner;
mod scenario;

use std::env;
use std::path::Path;

use phaseloop::Checkpoint::{self, AfterBatch, AfterCallback};
use runner::{STYLES, Style};
use scenario::Scenario;

fn recorded(file: &str, count: usize) -> Vec<Scenario> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    let scenarios = scenario::read(&folder.join(file));
    assert_eq!(scenarios.len(), count);
    scenarios
}

fn node20() -> Vec<Scenario> {
    recorded("cases.jsonl", 1500)
}

fn node10() -> Vec<Scenario> {
    recorded("cases-node10.jsonl", 103)
}

/// Fails with the shortest scenario that `run` gets wrong.
fn check(scenarios: &[Scenario], how: &str, run: impl Fn(&Scenario) -> Vec<String>) {
    let results = scenarios.iter().map(|scenario| (scenario, run(scenario)));
    let wrong: Vec<_> = results.filter(|(scenario, log)| scenario.expect != *log).collect();
    if let Some((scenario, log)) = wrong.iter().min_by_key(|(scenario, _)| scenario.expect.len()) {
        panic!(
            "{} of {} differ ({how}). The shortest is {}:\n{:?}\nexpected {}\n     got {}",
            wrong.len(),
            scenarios.len(),
            scenario.name,
            scenario.main,
            scenario.expect.join(" "),
            log.join(" "),
        );
    }
}

/// An observed loop, such as every test's, takes the scheduler's slow paths.
fn check_in_style(scenarios: &[Scenario], checkpoint: Checkpoint, style: Style) {
    for is_observed in [false, true] {
        check(scenarios, &format!("{style:?}, observed: {is_observed}"), |scenario| {
            runner::run(&scenario.main, checkpoint, style, is_observed)
        });
    }
}

fn check_in_every_style(scenarios: &[Scenario], checkpoint: Checkpoint) {
    for style in STYLES {
        check_in_style(scenarios, checkpoint, style);
    }
}

#[test]
fn recorded_cases() {
    check_in_every_style(&node20(), AfterCallback);
}

#[test]
fn recorded_node10_cases() {
    check_in_every_style(&node10(), AfterBatch);
}

#[test]
fn the_model_agrees_with_node() {
    for (scenarios, checkpoint) in [(node20(), AfterCallback), (node10(), AfterBatch)] {
        check(&scenarios, "model", |scenario| model::simulate(&scenario.main, checkpoint));
    }
}

#[test]
fn random_scenarios_follow_the_model() {
    let seed = env::var("CONFORMANCE_SEED")
        .map_or(1, |seed| seed.trim().parse().expect("CONFORMANCE_SEED is a number"));
    let mut random = fastrand::Rng::with_seed(seed);
    for (checkpoint, count) in [(AfterCallback, 500), (AfterBatch, 50)] {
        for style in STYLES {
            let scenarios: Vec<_> =
                (0..count).map(|_| generate::scenario(random.u64(..), checkpoint)).collect();
            check_in_style(&scenarios, checkpoint, style);
        }
    }
}

#[test]
#[ignore = "needs CONFORMANCE_CASES, the path of a file of scenarios"]
fn cases_from_another_file() {
    let path = env::var("CONFORMANCE_CASES").expect("CONFORMANCE_CASES names a file of scenarios");
    let scenarios = scenario::read(Path::new(path.trim()));
    assert!(!scenarios.is_empty(), "{path} has no scenarios");
    check_in_every_style(&scenarios, AfterCallback);
}
