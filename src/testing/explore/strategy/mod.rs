//! How a run decides where to depart from the default order.

mod pct;
mod random;

use std::mem::discriminant;

pub(super) use pct::Pct;
pub(super) use random::Random;

#[cfg(feature = "sim")]
use super::faults::{FaultCounts, FaultPlan};
use super::point_counts::PointCounts;
use super::schedule::{Action, Departure, Point, Tag};
#[cfg(feature = "sim")]
use crate::runtime::FaultPoint;
use crate::testing::random::Rng;
use crate::util;

pub(super) enum Strategy {
    /// These departures, sorted by point, and no others.
    Script(Vec<Departure>),
    Random(Random),
    Pct(Pct),
}

impl Strategy {
    pub(super) fn script(departures: &[Departure]) -> Self {
        let mut sorted = departures.to_vec();
        util::sort_by_key(&mut sorted, |departure| departure.point);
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
