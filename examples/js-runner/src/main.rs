//! Runs a script with Node's timers, ticks and `fs.readFile`, in Node's order.
//!
//! Nothing here decides an order: each of Node's calls is one of phaseloop's.

mod engine;
mod host;

use std::process::ExitCode;

use engine::Engine;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let result = match &args[..] {
        [path] => run(path, false),
        [flag, path] if flag == "--virtual-time" => run(path, true),
        _ => Err("usage: phaseloop-js [--virtual-time] SCRIPT".into()),
    };
    result
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(path: &str, is_virtual: bool) -> Result<(), Box<dyn std::error::Error>> {
    let source = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let engine = Engine::new()?;
    let event_loop = phaseloop::Builder::new().start_paused(is_virtual).build()?;
    let jobs = engine.clone();
    event_loop.set_checkpoint_hook(move || jobs.run_jobs());
    event_loop.run(async {
        engine.with(|ctx| {
            host::install(ctx, &engine, path)?;
            engine::evaluate(ctx, path, &source)
        });
    });
    Ok(())
}
