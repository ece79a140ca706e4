//! Whether the cost of an operation grows faster than the logarithm of the size.

use crate::outcome::Outcome;
use crate::peers::PHASELOOP;

/// The step from one size of a series to the next.
pub(crate) struct Step<'a> {
    pub(crate) series: &'a str,
    pub(crate) sizes: [usize; 2],
    pub(crate) growth: f64,
    /// Shows how much of the growth is down to the machine's caches.
    pub(crate) tokio_growth: Option<f64>,
    pub(crate) allowed: f64,
}

/// For each series, the step that goes furthest beyond what is allowed, or comes nearest to it.
pub(crate) fn worst_steps<'a>(outcomes: &[Outcome<'a>]) -> Vec<Step<'a>> {
    let mut worst: Vec<Step> = Vec::new();
    for step in outcomes.windows(2).filter_map(|pair| step(&pair[0], &pair[1])) {
        match worst.last_mut().filter(|last| last.series == step.series) {
            Some(last) if step.growth / step.allowed > last.growth / last.allowed => *last = step,
            Some(_) => {}
            None => worst.push(step),
        }
    }
    worst
}

fn step<'a>(small: &Outcome<'a>, large: &Outcome<'a>) -> Option<Step<'a>> {
    let series_of = |outcome: &Outcome<'a>| Some(outcome.row.name.rsplit_once('/')?.0);
    let series = series_of(small).filter(|&series| Some(series) == series_of(large))?;
    let sizes = [small.row.series_size?, large.row.series_size?];
    let growth = |name| Some(large.figure(name)?.median / small.figure(name)?.median);
    let [from, to] = sizes.map(|size| 1.0 + (size as f64).log2());
    Some(Step {
        series,
        sizes,
        growth: growth(PHASELOOP)?,
        tokio_growth: growth("tokio"),
        allowed: to / from,
    })
}
