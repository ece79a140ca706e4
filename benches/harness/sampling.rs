//! Takes the samples: each is a fresh process, and the runtimes take turns.

use std::collections::HashMap;
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::options::Options;
use crate::outcome::{Figure, Outcome};
use crate::peers::Runtime;
use crate::row::Row;
use crate::samplers::Samplers;

type Sample = HashMap<String, f64>;

/// One way to set up a runtime, and its samples of one job so far.
struct Contender {
    runtime: &'static Runtime,
    variant: &'static str,
    samples: Result<Vec<Sample>, String>,
}

impl Contender {
    fn values(&self, row: &Row) -> Result<Vec<f64>, String> {
        let samples = self.samples.as_ref().map_err(String::clone)?;
        let values = samples.iter().map(|sample| sample.get(row.metric).copied());
        values.collect::<Option<_>>().ok_or(format!("reported no `{}`", row.metric))
    }

    fn best_value(&self, row: &Row) -> Option<f64> {
        row.unit.best(self.values(row).ok()?.into_iter(), |&value| value)
    }
}

pub(crate) fn sample_all<'a>(
    rows: &'a [Row],
    samplers: &Samplers,
    options: &Options,
) -> Vec<Outcome<'a>> {
    let began = Instant::now();
    let mut outcomes = Vec::new();
    for rows_of_job in rows.chunk_by(|a, b| a.job == b.job) {
        let contenders = sample_job(&rows_of_job[0], samplers, options);
        for row in rows_of_job {
            let columns = contenders.chunk_by(|a, b| a.runtime.name == b.runtime.name);
            let figures = columns.map(|variants| (variants[0].runtime, best_figure(variants, row)));
            let outcome = Outcome { row, figures: figures.collect() };
            let (done, seconds) = (outcomes.len() + 1, began.elapsed().as_secs());
            eprintln!(
                "[{done:3}/{} {seconds:3}s] {}  {}",
                rows.len(),
                outcome.in_brief(),
                outcome.verdict()
            );
            outcomes.push(outcome);
        }
    }
    outcomes
}

fn sample_job(row: &Row, samplers: &Samplers, options: &Options) -> Vec<Contender> {
    let variants = |runtime: &'static Runtime| {
        runtime.variants.iter().map(move |variant| Contender {
            runtime,
            variant,
            samples: Ok(Vec::new()),
        })
    };
    let mut contenders: Vec<_> = options.runtimes_for(row).into_iter().flat_map(variants).collect();
    let limit = Duration::from_secs(if options.debug { 120 } else { 30 });
    let began = Instant::now();
    for round in 1.. {
        // Nobody always runs first, or after the same neighbour's clean-up.
        let mut order: Vec<_> = contenders.iter_mut().collect();
        if round % 2 == 0 {
            order.reverse();
        }
        for contender in order {
            let Ok(samples) = &mut contender.samples else { continue };
            let command = samplers.command(contender.runtime, contender.variant, row);
            match command.and_then(|command| take_sample(command, limit)) {
                Ok(sample) => samples.push(sample),
                Err(reason) => contender.samples = Err(reason),
            }
        }
        let slow = began.elapsed() > Duration::from_secs(2);
        let by_default = if row.counted {
            1
        } else if slow {
            3
        } else {
            5
        };
        if round >= options.samples.unwrap_or(by_default) {
            break;
        }
        match round {
            1 if slow => drop_outclassed(&mut contenders, row, 1.0),
            1 => {}
            _ => drop_outclassed(&mut contenders, row, 1.25),
        }
    }
    contenders
}

/// Saves time on a variant whose best sample is `margin` times behind a sibling's.
fn drop_outclassed(contenders: &mut Vec<Contender>, row: &Row, margin: f64) {
    let bests: Vec<_> =
        contenders.iter().map(|each| (each.runtime.name, each.best_value(row))).collect();
    contenders.retain(|contender| {
        let siblings = bests.iter().filter(|(name, _)| *name == contender.runtime.name);
        let mut pairs = siblings.filter_map(|(_, best)| best.zip(contender.best_value(row)));
        !pairs.any(|(sibling, own)| row.unit.ratio(sibling, own) > margin)
    });
}

fn best_figure(variants: &[Contender], row: &Row) -> Result<Figure, String> {
    let figure = |contender: &Contender| contender.values(row).map(Figure::of);
    let best = row.unit.best(variants.iter().flat_map(figure), |figure| figure.median);
    best.map_or_else(|| figure(&variants[0]), Ok)
}

fn take_sample(command: Command, limit: Duration) -> Result<Sample, String> {
    let output = output_within(command, limit).map_err(|error| error.to_string())?;
    let parse = |line: &str| {
        let (metric, value) = line.split_once(' ')?;
        Some((metric.to_owned(), value.parse().ok()?))
    };
    Ok(output.lines().filter_map(parse).collect())
}

/// All that the command printed. If it fails, the start of that is the error.
fn output_within(mut command: Command, limit: Duration) -> io::Result<String> {
    let (mut reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.spawn()?;
    // It holds the pipe's writing end, which would keep the reader waiting.
    drop(command);
    let (sender, finished) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = String::new();
        _ = sender.send(reader.read_to_string(&mut output).map(|_| output));
    });
    let Ok(output) = finished.recv_timeout(limit) else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::other(format!("still running after {limit:?}")));
    };
    let (status, output) = (child.wait()?, output?);
    if status.success() {
        return Ok(output);
    }
    let reason = output.trim().lines().take(2).collect::<Vec<_>>().join(" ");
    Err(io::Error::other(if reason.is_empty() { status.to_string() } else { reason }))
}
