//! Sets phaseloop's exploration beside shuttle, as two Markdown tables.
//!
//!     cargo run --release --manifest-path benches/shuttle/Cargo.toml -- find   # or speed

mod collection;
mod contender;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use collection::on_phaseloop::{tasks, timing};
use contender::Contender::{Phaseloop, ShuttlePct, ShuttleRandom};
use contender::{Case, Contender};
use phaseloop::testing::{Order, Search};

const SEEDS: u64 = 21;
const MOST_RUNS: usize = 1_000;
const SAMPLES: u64 = 7;
const RUNS_PER_SAMPLE: usize = 3_000;

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn cases() -> impl Iterator<Item = Case> {
    let any = tasks::PROGRAMS.iter().map(|program| Case { program, order: Order::Any });
    any.chain(timing::PROGRAMS.iter().map(|program| Case { program, order: Order::Node }))
}

fn heading(columns: &[&str]) {
    println!("| Program | {} |\n| --- |{}", columns.join(" | "), " --: |".repeat(columns.len()));
}

/// The median and the worst runs-to-find, and the most departures left after shrinking.
fn find(contender: Contender, case: &Case) -> Option<(String, usize)> {
    // An exhaustive search is the same whatever the seed, but for draws.
    let seeds = if matches!(contender, Phaseloop(Some(Search::Exhaustive))) { 1 } else { SEEDS };
    let results = (0..seeds).map(|seed| contender.run(case, false, seed, MOST_RUNS));
    let mut results = results.collect::<Option<Vec<_>>>()?;
    results.sort_by_key(|result| (!result.has_failed, result.runs));
    let show = |at: usize| match &results[at] {
        result if result.has_failed => result.runs.to_string(),
        _ => "missed".to_owned(),
    };
    let cell = format!("{} / {}", show(results.len() / 2), show(results.len() - 1));
    Some((cell, results.iter().map(|result| result.departures).max()?))
}

fn print_runs_to_find() {
    println!(
        "Runs to find each bug: the median and the worst of {SEEDS} seeds, of {MOST_RUNS} at most.\n"
    );
    heading(&[
        "Default mix",
        "Departures",
        "Random",
        "PCT",
        "Exhaustive",
        "shuttle random",
        "shuttle PCT",
    ]);
    for case in cases() {
        let (mix, departures) = find(Phaseloop(None), &case).expect("phaseloop runs every case");
        let others =
            [Search::Random, Search::Pct, Search::Exhaustive].map(|it| Phaseloop(Some(it)));
        let others = others.into_iter().chain([ShuttleRandom, ShuttlePct]);
        let cells = Vec::from_iter(others.map(|it| find(it, &case).unwrap_or_default().0));
        println!("| {} | {mix} | {departures} | {} |", case.program.name, cells.join(" | "));
    }
}

fn print_speed() {
    println!("Thousands of schedules a second on each corrected twin: the median of {SAMPLES}.\n");
    heading(&["Random", "shuttle random", "Ratio", "PCT", "shuttle PCT", "Ratio"]);
    let contenders =
        [Phaseloop(Some(Search::Random)), ShuttleRandom, Phaseloop(Some(Search::Pct)), ShuttlePct];
    let mut ratios = Vec::new();
    for case in cases().filter(|case| case.order == Order::Any) {
        // The contenders take turns, so that a noisy moment hits them alike.
        let mut rates = contenders.map(|_| Vec::new());
        for seed in 0..SAMPLES {
            for (contender, rates) in contenders.iter().zip(&mut rates) {
                let began = Instant::now();
                let result =
                    contender.run(&case, true, seed, RUNS_PER_SAMPLE).expect("it is ported");
                assert!(!result.has_failed, "the twin of {} failed", case.program.name);
                rates.push(result.runs as f64 / began.elapsed().as_secs_f64() / 1e3);
            }
        }
        let medians = rates.map(|mut rates| {
            rates.sort_by(f64::total_cmp);
            rates[rates.len() / 2]
        });
        print!("| {} |", case.program.name);
        for pair in medians.chunks(2) {
            ratios.push(pair[0] / pair[1]);
            print!(" {:.0} | {:.0} | {:.1}x |", pair[0], pair[1], pair[0] / pair[1]);
        }
        println!();
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("\nThe geometric mean of the ratios is {mean:.2}x.");
}

fn main() -> ExitCode {
    // Every bug that is found is a panic. Shuttle's first run installs a hook that prints them.
    shuttle::check_random(|| (), 1);
    std::panic::set_hook(Box::new(|panic| {
        if panic.location().is_some_and(|place| place.file().ends_with("main.rs")) {
            eprintln!("{panic}");
        }
    }));
    match std::env::args().nth(1).as_deref() {
        Some("find") => print_runs_to_find(),
        Some("speed") => print_speed(),
        _ => {
            eprintln!(
                "give `find` for the runs to find each bug, or `speed` for schedules a second"
            );
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
