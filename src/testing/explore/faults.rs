//! Where a random run of a simulation puts its faults.
//!
//! Most bugs need one to three faults, of one or two kinds, at particular steps. So each run draws
//! a few kinds, a number of faults, and a way to spread them over the run.

use super::point_counts::Tally;
use crate::runtime::FaultPoint;
use crate::util::{Map, Rng};

const KINDS: usize = u16::BITS as usize;

/// How much weight a point gets, when a run's faults are shared out.
#[derive(Clone, Copy)]
enum Spread {
    Even,
    /// Each class gets as much, so that heartbeats do not hide a rare step.
    ByClass,
    /// The first of a class since the last fault get most: what follows a start or a recovery.
    ByNovelty,
}

const SPREADS: [Spread; 3] = [Spread::Even, Spread::ByClass, Spread::ByNovelty];

#[derive(Default)]
struct Class {
    tally: Tally,
    /// The stretch between two faults in which the class was last seen, and how often it was.
    recent: (u32, u32),
}

/// What the runs so far have shown of the points at which a fault is possible.
#[derive(Default)]
pub(super) struct FaultCounts {
    classes: Map<u64, Class>,
    points: Tally,
    /// For each kind, the weight of its points by each spread.
    weights: [[Tally; SPREADS.len()]; KINDS],
    /// The kinds that have been possible.
    kinds: u16,
    stretch: u32,
    /// The stretch in which this run began.
    first_stretch: u32,
}

fn bits(set: u16) -> impl Iterator<Item = usize> + Clone {
    (0..KINDS).filter(move |bit| set >> bit & 1 == 1)
}

impl FaultCounts {
    /// Whether the test lets faults be inflicted.
    pub(super) fn has_chaos(&self) -> bool {
        self.kinds != 0
    }

    /// Returns the point's weight by each spread.
    pub(super) fn count(&mut self, point: FaultPoint) -> [f64; SPREADS.len()] {
        let class = self.classes.entry(point.class).or_default();
        let before = if class.recent.0 == self.stretch { class.recent.1 } else { 0 };
        class.recent = (self.stretch, before + 1);
        class.tally.add(1.0);
        let weights = [1.0, class.tally.usual().max(1.0).recip(), f64::from(before + 1).recip()];
        for kind in bits(point.kinds) {
            self.weights[kind]
                .iter_mut()
                .zip(weights)
                .for_each(|(tally, weight)| tally.add(weight));
        }
        self.points.add(1.0);
        self.kinds |= point.kinds;
        weights
    }

    pub(super) fn begin_stretch(&mut self) {
        self.stretch += 1;
    }

    pub(super) fn end_run(&mut self) {
        if self.has_chaos() {
            // A crash cuts a run's points short. If that counted, the next run's faults would come
            // sooner still, until none ever reached the end.
            let had_faults = self.stretch != self.first_stretch;
            let end = if had_faults { Tally::end_partial_run } else { Tally::end_run };
            self.begin_stretch();
            end(&mut self.points);
            self.weights.iter_mut().flatten().for_each(end);
            self.classes.values_mut().for_each(|class| end(&mut class.tally));
        }
        self.first_stretch = self.stretch;
    }
}

/// One run's share of faults.
pub(super) struct FaultPlan {
    kinds: u16,
    /// About how many faults of each kind the run has.
    each: f64,
    spread: Spread,
    /// How likely a fault is to bring on another, and in how many points that is due.
    follow_up: f64,
    countdown: Option<u64>,
}

impl FaultPlan {
    pub(super) fn new(rng: &mut Rng, point_counts: &FaultCounts) -> Self {
        let mut kinds = 0;
        if point_counts.has_chaos() {
            for _ in 0..rng.pick(&[1, 1, 1, 2, 2, 3, 4, 12]) {
                kinds |= 1 << rng.pick_from(bits(point_counts.kinds));
            }
        }
        let count = rng.pick(&[1.0, 1.5, 2.0, 2.0, 3.0, 3.0, 4.0, 6.0]);
        Self {
            kinds,
            each: count / f64::from(u16::count_ones(kinds)),
            spread: rng.pick(&SPREADS),
            follow_up: rng.pick(&[0.0, 0.0, 0.5, 0.7]),
            countdown: None,
        }
    }

    /// The kind of fault to inflict at a point that has these weights, if any.
    pub(super) fn choose(
        &mut self,
        rng: &mut Rng,
        (point, weights): (FaultPoint, [f64; SPREADS.len()]),
        point_counts: &FaultCounts,
    ) -> Option<usize> {
        let (possible, spread) = (point.kinds & self.kinds, self.spread as usize);
        self.countdown = self.countdown.map(|left| left.saturating_sub(1));
        let kind = if self.countdown == Some(0) && possible != 0 {
            rng.pick_from(bits(possible))
        } else {
            let share =
                |kind: usize| weights[spread] / point_counts.weights[kind][spread].usual().max(1.0);
            bits(possible).find(|kind| rng.chance((self.each * share(*kind)).min(0.5)))?
        };
        // The next step and the far end of the run are about as likely.
        let scale = 1 << rng.up_to((point_counts.points.usual() as u64).max(1).ilog2().into());
        self.countdown = rng.chance(self.follow_up).then(|| 1 + rng.up_to(scale));
        Some(kind)
    }
}
