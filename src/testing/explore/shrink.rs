//! Makes a failing run's departures as few and as small as it can.

use super::schedule::{Action, Departure};
use super::session::{Plan, Run, Session};
use super::strategy::{Random, Strategy};
use super::tree::Tree;
use crate::testing::failure::{Identity, Kind};
use crate::testing::random::Rng;
use crate::util;

/// How often a failure is tried again before it is taken to depend on more than the schedule.
pub(super) const ATTEMPTS: usize = 20;
/// The effort for each stage, in short runs. Counting it, not timing it, keeps the result the same
/// on every machine.
const BUDGET: u64 = 4000;
/// The stages that work by halves get this many runs, however long each is.
const HALVING_RUNS: u64 = 50;
/// How many of the steps that were passed over are tried for holding back: alone, in pairs, and
/// in threes.
const SUSPECTS: [usize; 3] = [60, 45, 16];
/// With more departures than this left, it is worth looking for another failure altogether.
const FEW: usize = 3;

/// Returns the simplest run found that has the same failure.
pub(super) fn shrink(session: &mut Session<'_>, failed: Run) -> Run {
    session.history.is_shrinking = true;
    if failed.failures.has(Kind::Overdue) {
        return failed;
    }
    let identity = failed.failures.identity();
    let mut shrinker =
        Shrinker { session, best: failed, identity, budget: BUDGET, most_cost: BUDGET };
    let departures = shrinker.best.departures.clone();
    if !(0..ATTEMPTS).any(|_| shrinker.attempt(&departures, departures.len())) {
        return shrinker.best;
    }
    let stages: [(fn(&mut _), u64); 8] = [
        (Shrinker::hold_the_passed_over, 1),
        (Shrinker::remove_departures, HALVING_RUNS),
        (Shrinker::hold_the_passed_over, 1),
        (Shrinker::hold_instead, 1),
        (Shrinker::search_afresh, 1),
        (Shrinker::search_for_fewer, 1),
        (Shrinker::remove_departures, HALVING_RUNS),
        (Shrinker::lower_amounts, HALVING_RUNS),
    ];
    for (stage, fewest_runs) in stages {
        (shrinker.budget, shrinker.most_cost) = (BUDGET, BUDGET / fewest_runs);
        stage(&mut shrinker);
    }
    shrinker.best
}

/// Each way to choose `size` of `count` things, as bits.
fn subsets(size: u32, count: usize) -> impl Iterator<Item = u64> {
    // Gosper's rule for the next number with as many bits set.
    let next = |&set: &u64| {
        let carried = set + (1 << set.trailing_zeros());
        Some(carried | (set ^ carried) >> (set.trailing_zeros() + 2))
    };
    std::iter::successors(Some((1 << size) - 1), next).take_while(move |set| set >> count == 0)
}

struct Shrinker<'a, 'b> {
    session: &'a mut Session<'b>,
    best: Run,
    identity: Identity,
    budget: u64,
    /// The most that one run takes from the budget in this stage.
    most_cost: u64,
}

impl Shrinker<'_, '_> {
    fn len(&self) -> usize {
        self.best.departures.len()
    }

    /// Keeps `run` if it fails alike, with at most `most` departures.
    fn consider(&mut self, run: Run, most: usize) -> bool {
        let cost = match run.failures.has(Kind::Overdue) {
            true => BUDGET,
            false => {
                let dumped = run.failures.dumped_tasks() as u64;
                (1 + run.polls / 200 + 10 * run.real_waits + dumped / 4).min(self.most_cost)
            }
        };
        self.budget = self.budget.saturating_sub(cost);
        let is_better = run.departures.len() <= most && self.identity.matches(&run.failures);
        if is_better {
            self.best = run;
        }
        is_better
    }

    fn attempt(&mut self, departures: &[Departure], most: usize) -> bool {
        self.budget > 0 && {
            let run = self.session.run(Plan::script(departures));
            self.consider(run, most)
        }
    }

    /// Takes out ever shorter stretches, and single departures until none can go.
    fn remove_departures(&mut self) {
        let mut width = self.len();
        while width > 0 && self.budget > 0 {
            let before = self.len();
            let mut end = before;
            while end > 0 {
                let start = end.saturating_sub(width);
                let mut rest = self.best.departures.clone();
                rest.drain(start..end);
                self.attempt(&rest, rest.len());
                end = start.min(self.len());
            }
            if width > 1 || self.len() == before {
                width /= 2;
            }
        }
    }

    /// When many tasks overtake each other, what matters is mostly that a few steps are left far
    /// behind. Tries holding back just one, two or three of those that were passed over most.
    fn hold_the_passed_over(&mut self) {
        let mut steps = self.best.passed_over.clone();
        util::sort_by_key(&mut steps, |(count, _)| std::cmp::Reverse(*count));
        steps.truncate(SUSPECTS[0]);
        let mut others = self.best.departures.clone();
        others.retain(|departure| !matches!(departure.action, Action::Overtake(_)));
        let sets =
            (1..).zip(SUSPECTS).flat_map(|(size, most)| subsets(size, most.min(steps.len())));
        for set in sets {
            let chosen = steps.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1);
            let holds = chosen.map(|(_, &(_, point))| Departure { point, action: Action::Hold });
            let schedule = Vec::from_iter(holds.chain(others.iter().copied()));
            if schedule.len() >= self.len() || self.attempt(&schedule, self.len() - 1) {
                return;
            }
        }
    }

    /// A task that is overtaken again and again may as well be held back once.
    fn hold_instead(&mut self) {
        let mut at = 0;
        while at + 1 < self.len() {
            let departures = self.best.departures.clone();
            let is_overtaking = |it: &&Departure| matches!(it.action, Action::Overtake(_));
            let streak = departures[at..].iter().take_while(is_overtaking).count();
            let hold = Departure { action: Action::Hold, ..departures[at] };
            let has_shrunk = streak > 0
                && [departures.len(), at + streak, at + 1].into_iter().any(|resume| {
                    let held = [&departures[..at], &[hold], &departures[resume..]].concat();
                    self.attempt(&held, departures.len() - 1)
                });
            if has_shrunk {
                self.remove_departures();
            }
            at += 1;
        }
    }

    fn search_afresh(&mut self) {
        let mut rng = Rng(self.session.history.seed);
        while self.len() > FEW && self.budget > 0 {
            let random = Random::sparing(Rng(rng.next()));
            let random = random.unless_faults_suffice(&self.session.history.point_counts, 1.0);
            let run = self.session.run(Plan::new(Strategy::Random(random)));
            if self.consider(run, self.len() - 1) {
                self.remove_departures();
            }
        }
    }

    /// Other departures may do what several of these do. Tries one departure alone, then one
    /// after each beginning of the best schedule, and then everything that is shorter.
    fn search_for_fewer(&mut self) {
        let mut kept = 0;
        while kept + 1 < self.len() && self.budget > 0 {
            let beginning = self.best.departures[..kept].to_vec();
            self.search(&beginning, 1);
            kept += 1;
        }
        if self.len() > 2 {
            self.search(&[], self.len() - 1);
        }
    }

    fn search(&mut self, root: &[Departure], depth: usize) {
        let mut tree = Tree::below(root, depth, self.budget as usize);
        while self.budget > 0
            && let Some(run) = tree.run_next(self.session)
            && !self.consider(run, self.len() - 1)
        {}
    }

    /// Halves its way to the least delay or draw that still fails.
    fn lower_amounts(&mut self) {
        let mut at = 0;
        while at < self.len() {
            let mut least = 0;
            while let Some(most) = self.best.departures.get(at).and_then(|it| it.action.amount())
                && least < most
                && self.budget > 0
            {
                let middle = if least == 0 { 0 } else { least + (most - least) / 2 };
                let mut lower = self.best.departures.clone();
                lower[at].action = lower[at].action.with_amount(middle);
                if !self.attempt(&lower, lower.len()) {
                    least = middle + 1;
                }
            }
            at += 1;
        }
    }
}
