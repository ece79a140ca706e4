//! `cargo bench`: builds a sampler for each runtime, has them take turns, and prints the tables.

mod catalogue;
mod chart;
mod growth;
mod options;
mod outcome;
mod peers;
mod report;
mod row;
mod samplers;
mod sampling;
mod table;

use std::error::Error;
use std::process::ExitCode;

use options::{Action, Options};
use row::Row;
use samplers::Samplers;

fn main() -> ExitCode {
    match Options::from_args().map_err(Into::into).and_then(|options| run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let rows = options.select(catalogue::rows())?;
    match options.action {
        Action::Nothing => {}
        Action::Help => print!("{}", options::HELP),
        Action::List => rows.iter().for_each(|row| println!("{:44} {}", row.name, row.job)),
        Action::Commands => print_commands(&rows, options)?,
        Action::Compare => compare(&rows, options)?,
    }
    Ok(())
}

fn print_commands(rows: &[Row], options: &Options) -> Result<(), String> {
    let samplers = Samplers::build(rows, options);
    for row in rows {
        for runtime in options.runtimes_for(row) {
            let command = samplers.command(runtime, runtime.variants[0], row)?;
            let words = [command.get_program()].into_iter().chain(command.get_args());
            println!("{}", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "));
        }
    }
    Ok(())
}

fn compare(rows: &[Row], options: &Options) -> Result<(), Box<dyn Error>> {
    let samplers = Samplers::build(rows, options);
    let outcomes = sampling::sample_all(rows, &samplers, options);
    print!("{}", report::render(&outcomes, options.format));
    if let Some(path) = &options.chart {
        let svg = chart::render(&outcomes).ok_or("no headline row has a ratio to chart")?;
        std::fs::write(path, svg).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    // A missed target is a finding, but a workload that phaseloop cannot finish is a fault.
    match outcomes.iter().find(|outcome| outcome.phaseloop_failed()) {
        Some(outcome) => Err(format!("phaseloop failed on {}", outcome.row.name).into()),
        None => Ok(()),
    }
}
