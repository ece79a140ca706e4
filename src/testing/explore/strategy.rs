//! How a run decides where to depart from the default order.

use std::mem::discriminant;

#[cfg(feature = "sim")]
use super::faults::{FaultCounts, FaultPlan};
use super::point_counts::{PointCounts, Share};
use super::schedule::{Action, Departure, Point, Question, Tag};
#[cfg(feature = "sim")]
use crate::runtime::FaultPoint;
use crate::testing::random::{Rng, mix};

pub(super) enum Strategy {
    /// These departures, sorted by point, and no others.
    Script(Vec<Departure>),
    Random(Random),
    Pct(Pct),
}

impl Strategy {
    pub(super) fn script(departures: &[Departure]) -> Self {
        let mut sorted = departures.to_vec();
        sorted.sort_by_key(|departure| departure.point);
        Self::Script(sorted)
    }

    #[inline(always)]
    pub(super) fn choose(
        &mut self,
        point: &Point<'_>,
        tag: impl Fn() -> Tag,
        point_counts: &mut PointCounts,
    ) -> Option<Action> {
        let share = (!point.menu.actions.is_empty()).then(|| point_counts.count(point));
        match self {
            Self::Script(departures) => {
                let at = departures.binary_search_by_key(&tag(), |it| it.point).ok()?;
                Some(departures[at].action).filter(|action| point.menu.allows(*action))
            }
            Self::Random(random) => random.choose(point, share),
            Self::Pct(pct) => share.and_then(|share| pct.choose(point, share)),
        }
    }
}

#[cfg(feature = "sim")]
impl Strategy {
    pub(super) fn choose_fault(
        &mut self,
        point: FaultPoint,
        tag: Tag,
        point_counts: &mut FaultCounts,
    ) -> Option<(u8, u32)> {
        let weights = (!point.is_likely).then(|| point_counts.count(point));
        let (kind, detail) = match self {
            Self::Script(departures) => {
                let at = departures.binary_search_by_key(&tag, |it| it.point).ok()?;
                let Action::Fault { kind, detail } = departures[at].action else { return None };
                (u32::from(point.kinds).checked_shr(kind.into())? & 1 == 1)
                    .then_some((kind, detail))?
            }
            Self::Random(Random { rng, faults, .. }) if !point.is_likely => {
                let plan = faults.get_or_insert_with(|| FaultPlan::new(rng, point_counts));
                (plan.choose(rng, (point, weights?), point_counts)? as u8, rng.next() as u32)
            }
            Self::Random(Random { rng, .. }) | Self::Pct(Pct { rng, .. }) => {
                let is_taken = point.is_likely && rng.chance(0.5);
                is_taken.then(|| (point.kinds.trailing_zeros() as u8, rng.next() as u32))?
            }
        };
        point_counts.begin_stretch();
        Some((kind, detail))
    }
}

/// Picks a kind of action and then one of that kind, so that many of one do not crowd out another.
fn any_action(rng: &mut Rng, point: &Point<'_>) -> Action {
    let menu = point.menu;
    let kinds = || menu.actions.iter().map(discriminant);
    let distinct = kinds().enumerate().filter(|&(at, kind)| !kinds().take(at).any(|it| it == kind));
    let (_, kind) = rng.pick_from(distinct);
    // The menu has the aimed amounts; now and then try another.
    let unaimed = if menu.is_sample { 0.75 } else { 0.2 };
    match menu.most.filter(|most| discriminant(most) == kind && rng.chance(unaimed)) {
        Some(most) => most.with_amount(rng.up_to(most.amount().unwrap_or(0))),
        None => *rng.pick_from(menu.actions.iter().filter(|it| discriminant(*it) == kind)),
    }
}

/// Gives every action and the default an equal chance.
fn any_action_or_none(rng: &mut Rng, point: &Point<'_>) -> Option<Action> {
    if point.menu.is_sample {
        return Some(any_action(rng, point));
    }
    let actions = &point.menu.actions;
    actions.get(rng.up_to(actions.len() as u64) as usize).copied()
}

/// Those that may overtake at a point.
fn rivals(point: &Point<'_>) -> impl Iterator<Item = Tag> {
    point.menu.actions.iter().filter_map(|action| match action {
        Action::Overtake(rival) => Some(*rival),
        _ => None,
    })
}

fn let_go_first(winner: Tag, point: &Point<'_>) -> Option<Action> {
    (winner != point.subject).then_some(Action::Overtake(winner))
}

/// How one run answers one question.
#[derive(Clone, Copy)]
enum Policy {
    /// About so many departures in all.
    Few(f64),
    /// A departure at this share of the points.
    Rate(f64),
    /// An even choice at every point.
    Even,
    /// Each step of a task draws a priority, keeps that until it has run, and the highest goes next.
    /// So a step is often left far behind, however many other tasks are busy.
    Priorities,
    /// Half the tasks are held back before their last step, which mostly undoes or completes what
    /// they began. So many are in the middle of their work at once.
    LastSteps,
}

/// Each run has its own policy for each question. Most bugs need a few departures and are hidden by
/// many, and some are the other way round.
pub(super) struct Random {
    rng: Rng,
    policies: [Policy; Question::COUNT],
    /// Decides how departures are shared out, and which groups of choices are turned on.
    salt: u64,
    priorities: Vec<(Tag, u64)>,
    #[cfg(feature = "sim")]
    faults: Option<FaultPlan>,
}

impl Random {
    pub(super) fn new(mut rng: Rng) -> Self {
        use Policy::{Even, Few, LastSteps, Priorities, Rate};
        let policies = [
            Few(rng.pick(&[0.0, 1.0, 1.0, 1.5, 2.0, 3.0, 6.0])),
            rng.pick(&[
                Few(0.0),
                Few(1.5),
                Few(3.0),
                Few(5.0),
                Even,
                LastSteps,
                Priorities,
                Priorities,
                Priorities,
                Priorities,
            ]),
            rng.pick(&[Few(0.0), Few(1.0), Few(2.0), Few(4.0), Even, Even]),
            rng.pick(&[Few(1.0), Few(2.0), Even, Even]),
            rng.pick(&[Few(0.0), Few(1.0), Few(2.0), Few(4.0), Rate(0.25), Rate(0.6)]),
            rng.pick(&[Few(0.0), Few(1.0), Few(1.0), Few(2.0), Few(4.0), Rate(0.3)]),
        ];
        Self {
            policies,
            salt: rng.next(),
            rng,
            priorities: Vec::new(),
            #[cfg(feature = "sim")]
            faults: None,
        }
    }

    /// For a run with few departures, whatever its policies.
    pub(super) fn sparing(rng: Rng) -> Self {
        let mut random = Self::new(rng);
        for policy in random.policies.iter_mut().filter(|policy| !matches!(policy, Policy::Few(_)))
        {
            *policy = Policy::Few(3.0);
        }
        random
    }

    /// In a test with chaos, gives this share of the runs faults alone, with random draws of their
    /// own. Any other departure would have to be shrunk away, and may rename the faults' points.
    pub(super) fn unless_faults_suffice(mut self, point_counts: &PointCounts, share: f64) -> Self {
        if point_counts.has_chaos() && self.rng.chance(share) {
            self.policies = [Policy::Few(0.0); Question::COUNT];
            self.policies[Question::Draw as usize] = Policy::Few(self.rng.pick(&[0.0, 0.0, 1.0]));
        }
        self
    }

    /// A point without a share has nothing on offer.
    fn choose(&mut self, point: &Point<'_>, share: Option<Share>) -> Option<Action> {
        // One kind of fault can hide another, so a run leaves a third of the groups alone.
        if point.question == Question::Choice
            && mix(self.salt, point.subject.0.into()).is_multiple_of(3)
        {
            return None;
        }
        let (expected, share) = match self.policies[point.question as usize] {
            Policy::Few(expected) => (expected, share?),
            _ if share.is_some_and(|share| !share.may_be_dense) => (2.0, share?),
            Policy::Rate(rate) => {
                let departs = share.is_some() && self.rng.chance(rate);
                return departs.then(|| any_action(&mut self.rng, point));
            }
            Policy::LastSteps if point.menu.is_last_step && point.menu.allows(Action::Hold) => {
                return self.rng.chance(0.5).then_some(Action::Hold);
            }
            Policy::LastSteps => (0.5, share?),
            Policy::Priorities => return self.choose_by_priority(point, share),
            Policy::Even => return share.and_then(|_| any_action_or_none(&mut self.rng, point)),
        };
        let share = 1.0 / if self.salt & 1 == 1 { share.by_site } else { share.by_point };
        self.rng.chance((expected * share).min(0.6)).then(|| any_action(&mut self.rng, point))
    }

    fn choose_by_priority(&mut self, point: &Point<'_>, share: Option<Share>) -> Option<Action> {
        // Priorities order only the tasks that are ready together. The other actions reach further.
        if share.is_some_and(|share| self.rng.chance(share.by_point.recip().min(0.3)))
            && let action @ (Action::Start(_) | Action::Late(_) | Action::Hold) =
                any_action(&mut self.rng, point)
        {
            return Some(action);
        }
        let (priorities, rng) = (&mut self.priorities, &mut self.rng);
        let draw = |tag| {
            let at =
                priorities.iter().position(|(holder, _)| *holder == tag).unwrap_or_else(|| {
                    priorities.push((tag, rng.next()));
                    priorities.len() - 1
                });
            (priorities[at].1, at)
        };
        let (_, highest) = rivals(point).chain([point.subject]).map(draw).max()?;
        let_go_first(self.priorities.swap_remove(highest).0, point)
    }
}

const MOST_CHANGES: usize = 3;

/// Probabilistic concurrency testing: of the tasks or arrivals that are ready, the one with the
/// highest random priority goes next, and at a few random steps that one drops to the bottom.
/// Time has no priority, so a step chosen among the delays is simply delayed.
pub(super) struct Pct {
    rng: Rng,
    salt: u64,
    /// For each question, the steps so far and those at which to make a change.
    steps: [(u64, [u64; MOST_CHANGES]); Question::COUNT],
    /// Those that have dropped, the lowest last.
    dropped: Vec<Tag>,
}

impl Pct {
    pub(super) fn new(mut rng: Rng, point_counts: &PointCounts) -> Self {
        let mut steps = [(0, [u64::MAX; MOST_CHANGES]); Question::COUNT];
        let counts = steps.iter_mut().zip(point_counts.usual_counts());
        for ((_, changes), usual) in counts.filter(|(_, usual)| *usual > 0.0) {
            let count = rng.pick(&[0, 1, 1, 2, 2, MOST_CHANGES]);
            changes[..count].iter_mut().for_each(|step| *step = rng.up_to(usual as u64));
        }
        Self { salt: rng.next(), rng, steps, dropped: Vec::new() }
    }

    fn highest(&self, point: &Point<'_>) -> Tag {
        let priority = |tag: Tag| match self.dropped.iter().rev().position(|low| *low == tag) {
            Some(rank) => rank as u64,
            None => mix(self.salt, tag.0.into()) | 1 << 63,
        };
        let mut highest = (priority(point.subject), point.subject);
        for rival in rivals(point) {
            highest = highest.max((priority(rival), rival));
        }
        highest.1
    }

    fn choose(&mut self, point: &Point<'_>, share: Share) -> Option<Action> {
        let (step, changes) = &mut self.steps[point.question as usize];
        let is_change = changes.contains(step);
        *step += 1;
        match point.question {
            Question::Draw if share.may_be_dense => {
                return any_action_or_none(&mut self.rng, point);
            }
            Question::Delay | Question::Draw | Question::Choice | Question::Preemption => {
                return is_change.then(|| any_action(&mut self.rng, point));
            }
            Question::Task | Question::Arrival => {}
        }
        if is_change {
            self.dropped.push(self.highest(point));
            // Priorities order only what is ready together. The other actions reach further.
            match any_action(&mut self.rng, point) {
                Action::Overtake(_) => {}
                Action::Hold if self.dropped.last() != Some(&point.subject) => {}
                action => return Some(action),
            }
        }
        rivals(point)
            .next()
            .filter(|_| share.may_be_dense)
            .and_then(|_| let_go_first(self.highest(point), point))
    }
}
