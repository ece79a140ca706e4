//! Tells a failure of the code from one that only the exploration has brought about.
//!
//! A test that asks to be explored has agreed to lost time and to a virtual clock. One on which
//! exploration is imposed has not, and may rely on neither happening.

use super::control::{ClockMode, RunHistory};
use super::schedule::{Action, Departure, lost_time};
use super::session::{Plan, Run, Session};
use super::shrink;
use super::steps::Steps;
use crate::testing::failure::{Identity, Kind};
use crate::testing::watchdog::ActiveInstant;

/// So many delays or preemptions are tried alone, to see whether the failure needs another order.
const PROBES: usize = 16;
/// Virtual time is to blame only if it fails the test once more in so many runs.
const RECHECKS: usize = 3;

pub(super) enum Ruling {
    /// With the shrunk run.
    Failure(Box<Run>),
    Dismissed,
    /// The test needs real time, and the session has started afresh on that.
    Restarted,
}

#[derive(Default)]
pub(super) struct FalseAlarms {
    /// The failures that a delay causes without changing any order.
    timing_checks: Vec<Identity>,
    has_dismissed: bool,
}

impl FalseAlarms {
    pub(super) fn examine(&mut self, session: &mut Session<'_>, failed: Run) -> Ruling {
        let ruling = self.rule(session, failed);
        if !matches!(ruling, Ruling::Failure(_)) {
            (session.history.is_shrinking, self.has_dismissed) = (false, true);
        }
        ruling
    }

    fn rule(&mut self, session: &mut Session<'_>, mut run: Run) -> Ruling {
        let is_imposed = session.test.options.is_imposed();
        if has_outrun_a_signal(session, &run) {
            return Ruling::Dismissed;
        }
        let is_known = self.timing_checks.iter().any(|check| check.matches(&run.failures));
        if is_imposed
            && lost_time(&run.departures) > 0
            && (is_known || session.history.has_advanced)
        {
            run = session.run(Plan::script(&without_delays(&run.departures, Some(Action::Hold))));
            if run.failures.first().is_none() {
                return Ruling::Dismissed;
            }
        }
        let run = shrink::shrink(session, run);
        if run.departures.is_empty() && needs_real_time(session, &run) {
            return Ruling::Restarted;
        }
        if let Some(preemption) = preemption_that_fails_alone(session, &run) {
            session.history.barred_preemptions.push(preemption);
            return Ruling::Dismissed;
        }
        if is_imposed && lost_time(&run.departures) > 0 && is_timing_check(session, &run) {
            self.timing_checks.push(run.failures.identity());
            return Ruling::Dismissed;
        }
        Ruling::Failure(Box::new(run))
    }

    /// What a passing report must say of the failures that were set aside, if there were any.
    pub(super) fn caveat(&self, history: &RunHistory) -> Option<&'static str> {
        self.has_dismissed.then_some(match history.clock_mode {
            ClockMode::Real => {
                "It fails on virtual time, as a test may that waits for a thread or needs the real \
                 date. So it ran on real time, and only the order of its tasks was varied"
            }
            _ if !history.barred_preemptions.is_empty() => {
                "It polls a lock or channel by hand: a preemption that changed no order was no failure"
            }
            _ if self.timing_checks.is_empty() => {
                "A run was set aside, in which the clock got ahead of the test"
            }
            _ => "It checks how long something takes: a delay that changed no order was no failure",
        })
    }
}

/// What was late gets `instead`, if anything.
fn without_delays(departures: &[Departure], instead: Option<Action>) -> Vec<Departure> {
    let prompt = |departure: &Departure| match departure.action {
        Action::Delay(_) => None,
        Action::Late(_) => instead.map(|action| Departure { action, ..*departure }),
        _ => Some(*departure),
    };
    departures.iter().filter_map(prompt).collect()
}

/// Whether the run passes if it waits for a signal, which from then on all runs do.
fn has_outrun_a_signal(session: &mut Session<'_>, failed: &Run) -> bool {
    if !failed.has_awaited_signal || session.history.clock_mode != ClockMode::Virtual {
        return false;
    }
    session.history.clock_mode = ClockMode::AwaitsSignals;
    let again = session.run(Plan::script(&failed.departures));
    let has_outrun = again.failures.first().is_none() && again.signals > 0;
    if !has_outrun {
        session.history.clock_mode = ClockMode::Virtual;
    }
    has_outrun
}

/// Whether the default order, which has `failed`, passes on real time. If so the session stays there.
fn needs_real_time(session: &mut Session<'_>, failed: &Run) -> bool {
    let history = &session.history;
    // Without timers, a deadlock has had as long to end as it would on real time.
    let is_timeless = failed.failures.has(Kind::Deadlock) && history.known_timers() == 0;
    let may_switch =
        session.test.options.may_need_real_time() && history.clock_mode != ClockMode::Real;
    if !may_switch || is_timeless || failed.failures.has(Kind::Overdue) {
        return false;
    }
    let began = ActiveInstant::now();
    if (0..RECHECKS).all(|_| session.run(Plan::script(&[])).failures.first().is_none()) {
        return false;
    }
    // A test that is simply wrong must not sit out its longest timeout.
    let time_limit =
        Some(began.elapsed().saturating_add(session.test.options.stall).saturating_mul(2));
    let mut afresh = Box::new(RunHistory::new(session.history.seed));
    afresh.clock_mode = ClockMode::Real;
    let virtual_history = std::mem::replace(&mut session.history, afresh);
    let passes = session.run(Plan { time_limit, ..Plan::script(&[]) }).failures.first().is_none();
    if !passes {
        session.history = virtual_history;
    }
    passes
}

/// A preemption of `shrunk` that brings about its failure even if the task goes on at once.
///
/// A budget that has run out refuses whatever is polled next, and nothing tells whose waker that
/// has. Code that polls by hand takes such a `Pending` for an answer, and never asks again.
fn preemption_that_fails_alone(session: &mut Session<'_>, shrunk: &Run) -> Option<Departure> {
    let (failure, departures) = (shrunk.failures.identity(), &shrunk.departures);
    let preemptions = departures.iter().filter(|it| matches!(it.action, Action::Preempt(_)));
    preemptions.take(PROBES).copied().find(|preemption| {
        let plan = Plan { resumes_at: Some(preemption.point), ..Plan::script(departures) };
        failure.matches(&session.run(plan).failures)
    })
}

/// Whether a delay that changes no order can bring about the failure of `shrunk`.
fn is_timing_check(session: &mut Session<'_>, shrunk: &Run) -> bool {
    if shrunk.failures.has(Kind::Overdue) {
        return false;
    }
    let (failure, departures) = (shrunk.failures.identity(), &shrunk.departures);
    let mut record = |plan| session.run(Plan { records_steps: true, ..plan });
    let differs_only_in_time = |late: &Run, prompt: &Run, has_held| {
        let steps = late.steps.as_ref().zip(prompt.steps.as_ref());
        failure.matches(&late.failures)
            && prompt.failures.first().is_none()
            && steps.is_some_and(|(late, prompt)| late.keeps_the_order_of(prompt, has_held))
    };
    let late = record(Plan::script(departures));
    let has_held = departures.iter().any(|it| matches!(it.action, Action::Late(_)));
    let instead = has_held.then_some(Action::Hold);
    let prompt = record(Plan::script(&without_delays(departures, instead)));
    if differs_only_in_time(&late, &prompt, has_held) {
        return true;
    }
    let usual = record(Plan { branches: PROBES * 16, with_extras: true, ..Plan::script(&[]) });
    if usual.failures.first().is_none() && usual.steps.as_ref().is_some_and(Steps::only_sleeps) {
        return true;
    }
    // That delay changes an order, but perhaps only by the way.
    let delays = usual.branches.iter().map(|it| it.departure);
    let delays = delays.filter(|it| matches!(it.action, Action::Delay(_)));
    let mut points = Vec::from_iter(delays.map(|it| it.point));
    points.dedup();
    let action = Action::Delay(lost_time(departures));
    points.into_iter().take(PROBES).any(|point| {
        differs_only_in_time(&record(Plan::script(&[Departure { point, action }])), &usual, false)
    })
}
