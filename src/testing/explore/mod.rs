//! Looks for a schedule under which a test fails.

mod control;
mod false_alarms;
#[cfg(feature = "sim")]
mod faults;
mod point_counts;
mod repeats;
mod replay;
mod report;
mod schedule;
mod session;
mod shrink;
mod steps;
mod strategy;
mod tree;

use control::ClockMode;
use false_alarms::{FalseAlarms, Ruling};
use repeats::Repeats;
pub(super) use replay::is_asked_to_replay;
use replay::{Replay, Request};
pub(super) use session::{Body, RunBody};
use session::{Plan, Run, Session};
use shrink::ATTEMPTS;
use strategy::{Pct, Random, Strategy};
use tree::Tree;

use super::outcome::Verdict;
use super::random::{Rng, mix};
use super::trial::Test;
use super::{Order, Outcome, Search, notes};

/// The code may toss coins of its own, as tokio's `select!` does. So a tiny case is covered again
/// and again until it has had this many runs, or a quarter of those asked for.
const FEWEST_RUNS: usize = 64;

/// `name` is that of the body's type, which tells one test's replay values from another's.
pub(super) fn explore<'a>(test: &'a Test, name: &str, body: Body<'a>) -> Outcome<()> {
    let identity = replay::identify(name);
    let mut session = Session::new(test, body, identity);
    let _notes = notes::set(Some(session.notes.clone()));
    match Request::find(test, identity) {
        Request::Explore => search(&mut session, identity),
        Request::Replay(replay) => repeat(&mut session, replay),
        Request::Malformed(report) => Outcome::refusal(report),
    }
}

fn search(session: &mut Session<'_>, identity: u32) -> Outcome<()> {
    let options = &session.test.options;
    let most = options.runs.unwrap_or(1);
    let (mut repeats, mut false_alarms) = (Repeats::new(most), FalseAlarms::default());
    let fewest = if options.search.is_some() { 1 } else { FEWEST_RUNS.min(most / 4) };
    let (mut tree, mut known_timers) = (Tree::whole(most), 0);
    let (mut number, mut is_exhausted) = (0, false);
    while number < most {
        let is_virtual = session.history.clock_mode != ClockMode::Real;
        let is_repeat = is_exhausted || is_virtual && most - number <= repeats.reserved();
        let repeat = if is_repeat { repeats.run_next(session) } else { None };
        if is_exhausted && repeat.is_none() {
            break;
        }
        number += 1;
        let mut run = repeat.unwrap_or_else(|| {
            session.records_next_run = is_virtual && repeats.wants(number);
            run_next(session, &mut tree, number)
        });
        if run.failures.first().is_some() {
            let found = run.departures.len();
            match false_alarms.examine(session, run) {
                Ruling::Failure(run) => {
                    return report::failure(session, identity, *run, (number, found));
                }
                Ruling::Dismissed => continue,
                Ruling::Restarted => (tree, is_exhausted) = (Tree::whole(most), false),
            }
            continue;
        }
        repeats.keep(number, &mut run);
        session.history.buffer_pool.recycle(run);
        if is_exhausted || !is_virtual || !tree.has_covered() {
            continue;
        }
        // Delays are aimed only at timers that were known, so one seen since adds schedules.
        let has_new_timers = known_timers < session.history.known_timers();
        is_exhausted = number + repeats.reserved() >= fewest && !has_new_timers;
        if !is_exhausted {
            (tree, known_timers) = (Tree::whole(most), session.history.known_timers());
        }
    }
    let caveats = [false_alarms.caveat(&session.history), repeats.difference()];
    let mut outcome = if is_exhausted && caveats == [None; 2] {
        exhausted(session, tree.walked(), number)
    } else {
        let report = format!("explored {number} schedule(s), which need not be all; none failed");
        Outcome::new(Verdict::Passed, report, number)
    };
    caveats.into_iter().flatten().for_each(|caveat| outcome.withdraw_coverage(caveat));
    conclude(session, outcome)
}

fn run_next(session: &mut Session<'_>, tree: &mut Tree, number: usize) -> Run {
    let options = &session.test.options;
    let rng = Rng(mix(options.seed, number as u64));
    let search = match options.search {
        _ if number == 1 => Search::Exhaustive,
        Some(search) => search,
        // A simulation's faults are placed only at random.
        None if session.history.point_counts.has_chaos() => Search::Random,
        None => blend(number, tree),
    };
    let run = match search {
        Search::Pct => {
            let pct = Pct::new(rng, &session.history.point_counts);
            Some(session.run(Plan::new(Strategy::Pct(pct))))
        }
        Search::Exhaustive => tree.run_next(session),
        Search::Random => None,
    };
    // An exhaustive search that could only sample some choice goes on at random.
    run.unwrap_or_else(|| {
        let random = Random::new(rng).unless_faults_suffice(&session.history.point_counts, 0.75);
        session.run(Plan::new(Strategy::Random(random)))
    })
}

/// The outcome of a search that passed, and has no schedule left after `count` of them.
fn exhausted(session: &Session<'_>, count: usize, runs: usize) -> Outcome<()> {
    let (options, history) = (&session.test.options, &session.history);
    if history.has_operations() {
        // Some versions take a lock first and then yield, so no task stops just before one.
        let report = format!(
            "explored the {count} schedule(s) that tokio's budget can bring about, which need not \
             be all; none failed"
        );
        return Outcome::new(Verdict::Passed, report, runs);
    }
    let mut report = format!("exhaustive search covered all {count} schedule(s); none failed");
    if history.known_timers() > 0 {
        let delay = history.delay(options);
        report += &format!(". Races wider than `delay_ms` ({delay:?}) are not reversed");
    }
    if history.has_drawn {
        report += &format!(". `HashMap` order and `getrandom` were those of seed {}", options.seed);
    }
    if options.order == Order::Any && !history.has_preemption {
        report += ". A task is preempted only at the locks and channels of `phaseloop::sync`, and \
                   at tokio's under the facade";
    }
    Outcome::new(Verdict::Passed, report, runs).covered()
}

/// Fails a search whose runs all `passed`, if one of its `sometimes` was never true.
fn conclude(session: &Session<'_>, passed: Outcome<()>) -> Outcome<()> {
    let never_seen = session.notes.never_seen();
    if never_seen.is_empty() {
        return passed;
    }
    let report = format!(
        "no run of {} failed, but `sometimes` was never true for:\n  {}\nExplore more \
         schedules, or have the test bring the case about.",
        passed.runs,
        never_seen.join("\n  ")
    );
    Outcome::new(Verdict::Failed, report, passed.runs)
}

/// The search for one run of a test that names none. The exhaustive one has a share only while it
/// may yet cover the test, or is trying the likeliest departures one by one.
fn blend(number: usize, tree: &Tree) -> Search {
    use Search::{Exhaustive, Pct, Random};
    let turns: &[Search] = if tree.looks_small() || tree.is_promising() {
        &[Exhaustive, Random, Exhaustive, Pct]
    } else if tree.may_cover() {
        &[Exhaustive, Random, Random, Pct, Random]
    } else {
        &[Random, Random, Random, Pct]
    };
    turns[number % turns.len()]
}

fn repeat(session: &mut Session<'_>, replay: Replay) -> Outcome<()> {
    session.history.prepare_replay(replay.seed, replay.usual_polls);
    let mut runs = 0;
    // A failure may also need a coin that the schedule does not toss.
    loop {
        runs += 1;
        let run = session.run(Plan { is_reported: true, ..Plan::script(&replay.departures) });
        // The value does not say whether the search had to fall back on real time.
        let may_be_real = session.test.options.may_need_real_time()
            && session.history.clock_mode != ClockMode::Real;
        if may_be_real && !replay.fits(&run) && run.failures.first().is_some() {
            session.history.clock_mode = ClockMode::Real;
            runs = 0;
        } else if run.failures.first().is_some() || runs == ATTEMPTS {
            return report::replayed(&replay, run, runs);
        }
    }
}
