//! The command line.

use std::path::{Path, PathBuf};

use lexopt::prelude::*;

use crate::peers::{RUNTIMES, Runtime};
use crate::row::{Row, Target};
use crate::table::Format;

pub(crate) const HELP: &str = "\
usage: cargo bench -- [FILTER...] [OPTION...]

A filter is a row's whole name, a group, or else any part of a name.

  --list            name the rows and their workloads
  --samples N       samples of each row (default: 5, and 3 of slow rows)
  --runtimes A,B    only these, or `all`, on every chosen row
  --debug           use debug builds, in which the target is to match tokio
  --cpu N           the core to pin samples to (default: the last)
  --markdown        print the tables as Markdown
  --chart FILE      write the headline ratios as an SVG chart
  --commands        build, and print the command that takes one sample
";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// Cargo is running this target as a test.
    Nothing,
    Help,
    List,
    Commands,
    Compare,
}

pub(crate) struct Options {
    pub(crate) action: Action,
    filters: Vec<String>,
    runtimes: Option<Vec<&'static str>>,
    pub(crate) samples: Option<usize>,
    pub(crate) debug: bool,
    pub(crate) cpu: Option<usize>,
    pub(crate) format: Format,
    pub(crate) chart: Option<PathBuf>,
}

impl Options {
    pub(crate) fn from_args() -> Result<Options, lexopt::Error> {
        let mut options = Options {
            action: Action::Nothing,
            filters: Vec::new(),
            runtimes: None,
            samples: None,
            debug: false,
            cpu: None,
            format: Format::Text,
            chart: None,
        };
        // Only `cargo bench` passes `--bench`. Other arguments are then a test runner's.
        if !std::env::args_os().any(|arg| arg == "--bench") {
            return Ok(options);
        }
        options.action = Action::Compare;
        let mut args =
            lexopt::Parser::from_iter(std::env::args_os().filter(|arg| arg != "--bench"));
        while let Some(arg) = args.next()? {
            match arg {
                Long("help") | Short('h') => options.action = Action::Help,
                Long("list") => options.action = Action::List,
                Long("commands") => options.action = Action::Commands,
                Long("samples") => options.samples = Some(count(&mut args)?),
                Long("runtimes") => options.runtimes = Some(runtimes(&args.value()?.string()?)?),
                Long("debug") => options.debug = true,
                Long("cpu") => options.cpu = Some(args.value()?.parse_with(|n| n.trim().parse())?),
                Long("markdown") => options.format = Format::Markdown,
                Long("chart") => options.chart = Some(from_workspace_root(args.value()?.as_ref())),
                Value(filter) => options.filters.push(clean(&filter.string()?)),
                _ => return Err(arg.unexpected()),
            }
        }
        Ok(options)
    }

    pub(crate) fn select(&self, mut rows: Vec<Row>) -> Result<Vec<Row>, String> {
        let mut chosen = vec![self.filters.is_empty(); rows.len()];
        for filter in &self.filters {
            let tests: [&dyn Fn(&Row) -> bool; 3] =
                [&|row| clean(&row.name) == *filter, &|row| row.group() == filter, &|row| {
                    clean(&row.name).contains(filter)
                }];
            let test = tests.into_iter().find(|test| rows.iter().any(test));
            let test = test.ok_or(format!("no row matches `{filter}`; see --list"))?;
            chosen.iter_mut().zip(&rows).for_each(|(chosen, row)| *chosen |= test(row));
        }
        let mut chosen = chosen.into_iter();
        rows.retain(|_| chosen.next() == Some(true));
        for row in &mut rows {
            if self.debug && matches!(row.target, Target::Times(..)) {
                row.target = Target::MATCH_TOKIO;
            }
        }
        Ok(rows)
    }

    pub(crate) fn runtimes_for(&self, row: &Row) -> Vec<&'static Runtime> {
        let chosen = |runtime: &&Runtime| match &self.runtimes {
            Some(names) => names.contains(&runtime.name) && runtime.could_run(row),
            None => runtime.runs_by_default(row),
        };
        RUNTIMES.iter().filter(chosen).collect()
    }
}

fn clean(text: &str) -> String {
    text.trim().to_lowercase()
}

fn count(args: &mut lexopt::Parser) -> Result<usize, lexopt::Error> {
    args.value()?.parse_with(|n| {
        n.trim().parse().map(std::num::NonZero::get).map_err(|_| "expected a count of 1 or more")
    })
}

fn runtimes(list: &str) -> Result<Vec<&'static str>, String> {
    let known: Vec<_> = RUNTIMES.iter().map(|runtime| runtime.name).collect();
    if clean(list) == "all" {
        return Ok(known);
    }
    let find = |name: &str| {
        let found = known.iter().copied().find(|&known| known == clean(name));
        found.ok_or_else(|| format!("no runtime `{name}`; there are {}", known.join(", ")))
    };
    list.split(',').map(find).collect()
}

/// Cargo starts a benchmark in its package's folder, which is not where its user is.
fn from_workspace_root(path: &Path) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
