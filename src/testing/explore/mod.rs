//! Looks for a schedule under which a test fails.

mod census;
mod control;
#[cfg(feature = "sim")]
mod faults;
mod replay;
mod report;
mod schedule;
mod session;
mod shrink;
mod strategy;
mod tree;

pub(super) use replay::is_asked_to_replay;
use replay::{Replay, Request};
pub(super) use session::{Body, RunBody};
use session::{Plan, Session};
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
    let fewest = if options.search.is_some() { 1 } else { FEWEST_RUNS.min(most / 4) };
    let (mut tree, mut known_timers) = (Tree::whole(most), 0);
    for number in 1..=most {
        let rng = Rng(mix(options.seed, number as u64));
        let search = match options.search {
            _ if number == 1 => Search::Exhaustive,
            Some(search) => search,
            // A simulation's faults are placed only at random.
            None if session.history.census.has_chaos() => Search::Random,
            None => blend(number, &tree),
        };
        let run = match search {
            Search::Pct => {
                let pct = Pct::new(rng, &session.history.census);
                Some(session.run(Plan::new(Strategy::Pct(pct))))
            }
            Search::Exhaustive => tree.run_next(session),
            Search::Random => None,
        };
        // An exhaustive search that could only sample some choice goes on at random.
        let run = run.unwrap_or_else(|| {
            let random = Random::new(rng).unless_faults_suffice(&session.history.census, 0.75);
            session.run(Plan::new(Strategy::Random(random)))
        });
        if run.failures.first().is_some() {
            let found = run.departures.len();
            let run = shrink::shrink(session, run);
            return report::failure(session, identity, run, (number, found));
        }
        session.history.buffer_pool.recycle(run);
        if !tree.has_covered() {
            continue;
        }
        // Delays are aimed only at timers that were known, so one seen since adds schedules.
        if number < fewest || known_timers < session.history.known_timers() {
            (tree, known_timers) = (Tree::whole(most), session.history.known_timers());
        } else {
            return conclude(session, exhausted(session, tree.walked(), number));
        }
    }
    let report = format!("explored {most} schedule(s), which need not be all; none failed");
    conclude(session, Outcome::new(Verdict::Passed, report, most))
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
        report += &format!(". Races wider than `delay_ms` ({:?}) are not reversed", options.delay);
    }
    if history.has_drawn {
        report += &format!(". `HashMap` order and `getrandom` were those of seed {}", options.seed);
    }
    if options.order == Order::Any && !history.has_preemption {
        report += ". A task is preempted at tokio's locks and channels only under the facade";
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
        if run.failures.first().is_some() || runs == ATTEMPTS {
            return report::replayed(&replay, run, runs);
        }
    }
}
