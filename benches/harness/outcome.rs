//! A row's figures, and how they stand against its target.

use crate::peers::{PHASELOOP, RUNTIMES, Runtime};
use crate::row::{Row, Target};
use crate::table::{number, times};

#[derive(Clone, Copy)]
pub(crate) struct Figure {
    pub(crate) median: f64,
    /// The samples' median distance from the median, as a share of it. None for a lone sample.
    pub(crate) noise: Option<f64>,
}

impl Figure {
    pub(crate) fn of(samples: Vec<f64>) -> Figure {
        let middle = median(samples.clone());
        let distances = samples.iter().map(|sample| (sample / middle - 1.0).abs());
        let noise = (samples.len() > 1 && middle != 0.0).then(|| median(distances.collect()));
        Figure { median: middle, noise }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub(crate) struct Outcome<'a> {
    pub(crate) row: &'a Row,
    /// For each runtime that was tried, its figure or the reason that it has none.
    pub(crate) figures: Vec<(&'static Runtime, Result<Figure, String>)>,
}

pub(crate) struct Comparison {
    pub(crate) peer: &'static str,
    /// Above 1, phaseloop is ahead.
    pub(crate) ratio: f64,
    /// That of the noisier side.
    pub(crate) noise: Option<f64>,
}

impl Outcome<'_> {
    pub(crate) fn result(&self, name: &str) -> Option<&Result<Figure, String>> {
        self.figures.iter().find(|(runtime, _)| runtime.name == name).map(|(_, result)| result)
    }

    pub(crate) fn figure(&self, name: &str) -> Option<Figure> {
        self.result(name)?.as_ref().ok().copied()
    }

    pub(crate) fn phaseloop_failed(&self) -> bool {
        self.result(PHASELOOP).is_some_and(Result::is_err)
    }

    /// phaseloop beside the best of the peers that the target names.
    pub(crate) fn comparison(&self) -> Option<Comparison> {
        let Target::Times(_, against) = self.row.target else { return None };
        let peers = RUNTIMES.iter().filter(|peer| peer.counts(against));
        let figures = peers.filter_map(|peer| Some((peer.name, self.figure(peer.name)?)));
        let (peer, theirs) = self.row.unit.best(figures, |(_, figure)| figure.median)?;
        let ours = self.figure(PHASELOOP)?;
        Some(Comparison {
            peer,
            ratio: self.row.unit.ratio(ours.median, theirs.median),
            noise: ours.noise.zip(theirs.noise).map(|(ours, theirs)| ours.max(theirs)),
        })
    }

    /// None if a figure that the target needs is missing.
    pub(crate) fn met(&self) -> Option<bool> {
        match self.row.target {
            Target::Times(factor, _) if self.comparison()?.ratio < factor => Some(false),
            Target::Times(_, against) => {
                // Beating some of the peers says nothing of the best.
                let usual =
                    |peer: &&Runtime| peer.counts(against) && peer.runs_by_default(self.row);
                RUNTIMES
                    .iter()
                    .filter(usual)
                    .all(|peer| self.result(peer.name).is_some())
                    .then_some(true)
            }
            Target::Figure(limit) => {
                Some(!self.row.unit.is_better(limit, self.figure(PHASELOOP)?.median))
            }
        }
    }

    pub(crate) fn in_brief(&self) -> String {
        let Row { name, unit, .. } = self.row;
        let figure =
            self.figure(PHASELOOP).map(|it| format!(": {} {}", number(it.median), unit.label));
        let ratio = self.comparison().map(|it| format!(", {} {}", times(it.ratio), it.peer));
        format!("{name}{}{}", figure.unwrap_or_default(), ratio.unwrap_or_default())
    }

    pub(crate) fn verdict(&self) -> &'static str {
        if self.phaseloop_failed() { "FAILED" } else { verdict(self.met()) }
    }
}

pub(crate) fn verdict(met: Option<bool>) -> &'static str {
    match met {
        Some(true) => "met",
        Some(false) => "MISSED",
        None => "-",
    }
}
