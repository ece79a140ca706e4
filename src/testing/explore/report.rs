//! Tells a failed exploration in words.

use std::fmt::Write;

use super::replay::{Replay, VARIABLE};
use super::schedule::{Action, Departure, lost_time};
use super::session::{Plan, Run, Session};
use super::shrink::ATTEMPTS;
use crate::testing::Outcome;
use crate::testing::failure::Kind;
use crate::testing::outcome::Verdict;

const REPORTED_OUTPUT: &str = "phaseloop: ---- the output of the reported run begins here ----";
/// A failure that is left to chance must not pass for a race by failing once more.
const CONFIRMATIONS: usize = 4;
const MOST_DEPARTURES_SHOWN: usize = 20;
const UNSTEADY: &str = "\nThe same schedule also passed, so the test depends on something else as \
    well: a thread, state that outlives a run, a `HashMap`'s order or another random source, such \
    as an unbiased `select!`. A replay may pass.";

const VARIES: &str = "one schedule both passed and failed, so it depends on something else: a \
    `static`, a thread or a random source";
const KEEPS_STATE: &str = "the default order passed at first and fails when it is run again, so \
    state outlives a run, as in a `static` or a file";

/// `found` has the number of the run that first failed, and how many departures it had.
pub(super) fn failure(
    session: &mut Session<'_>,
    identity: u32,
    shrunk: Run,
    (number, found): (usize, usize),
) -> Outcome<()> {
    // A run that reached a limit on real time is too dear to repeat.
    let attempts = if shrunk.failures.has(Kind::Overdue) { 0 } else { ATTEMPTS };
    let failure = shrunk.failures.identity();
    let mut is_steady = (0..attempts.min(CONFIRMATIONS))
        .all(|_| failure.matches(&session.run(Plan::script(&shrunk.departures)).failures));
    let again = (0..attempts).find_map(|_| {
        // The harness keeps all that a test prints, and offers no way to take any of it back.
        if session.test.options.attribute.is_some() {
            eprintln!("\n{REPORTED_OUTPUT}");
        }
        let run = session.run(Plan { is_reported: true, ..Plan::script(&shrunk.departures) });
        let has_failed = failure.matches(&run.failures);
        is_steady &= has_failed;
        has_failed.then_some(run)
    });
    // The body's last output is then that of a run that passed.
    let has_its_output = again.is_some();
    let run = again.unwrap_or(shrunk);

    let seed = session.history.seed;
    let mut heading = format!("run {number} of the exploration failed (seed {seed})");
    if found > run.departures.len() {
        let _ = write!(heading, ", and was shrunk from {found} departures");
    }
    let replay = Replay {
        identity,
        seed,
        usual_polls: session.history.usual_polls.unwrap_or(0),
        fit: run.fit,
        departures: run.departures.clone(),
    };
    // State may also make each run fail in another way than the last.
    let keeps_state = number > 1
        && attempts > 0
        && if is_steady { run.departures.is_empty() } else { default_order_always_fails(session) };
    let mut outcome = tell(&heading, &run, &replay, number);
    if keeps_state {
        outcome.report =
            format!("{heading}.\n\n{}\n\nThis is no race: {KEEPS_STATE}.", run.failures);
        outcome.departures.clear();
        outcome.finding.obstacle = Some(KEEPS_STATE);
    } else if !is_steady {
        outcome.report += UNSTEADY;
        outcome.finding.obstacle = Some(VARIES);
    }
    if !has_its_output {
        outcome.verdict = Verdict::Failed;
    }
    outcome
}

fn default_order_always_fails(session: &mut Session<'_>) -> bool {
    (0..ATTEMPTS).all(|_| session.run(Plan::script(&[])).failures.first().is_some())
}

pub(super) fn replayed(replay: &Replay, run: Run, runs: usize) -> Outcome<()> {
    if replay.fits(&run) {
        return match run.failures.first() {
            Some(_) => {
                let mut outcome = tell("the replayed run failed", &run, replay, runs);
                outcome.report += if runs > 1 { UNSTEADY } else { "" };
                outcome
            }
            None => Outcome::new(Verdict::Passed, "the replayed run passed".to_owned(), runs),
        };
    }
    let made = replay.departures.iter().filter(|it| run.departures.contains(it)).count();
    let mut report = format!(
        "the replay value no longer fits the code: the tasks ran in another order than when it \
         was recorded, and {made} of its {} departure(s) could be made. Unset {VARIABLE} to \
         explore again.",
        replay.departures.len()
    );
    if run.failures.first().is_some() {
        let _ = write!(report, "\n\nThe run failed all the same:\n{}", run.failures);
    }
    Outcome::new(Verdict::Failed, report, runs)
}

fn tell(heading: &str, run: &Run, replay: &Replay, runs: usize) -> Outcome<()> {
    let departures: Vec<String> =
        run.words.iter().map(|words| words.iter().map(|part| part()).collect()).collect();
    let mut report = format!("{heading}.\n\n{}\n\n", run.failures);
    let _ = match run.departures.len() {
        count if count > departures.len() => {
            writeln!(
                report,
                "It made {count} departure(s) from the default order, which a replay lists."
            )
        }
        0 => writeln!(report, "It fails in the default order."),
        1 => writeln!(report, "It takes 1 departure from the default order:"),
        count => writeln!(report, "It takes {count} departures from the default order:"),
    };
    for (index, words) in departures.iter().enumerate().take(MOST_DEPARTURES_SHOWN) {
        let _ = writeln!(report, "  {}. {words}", index + 1);
    }
    if departures.len() > MOST_DEPARTURES_SHOWN {
        let _ = writeln!(report, "  and {} more", departures.len() - MOST_DEPARTURES_SHOWN);
    }
    let trusts_a_yield = run.has_early_yield
        && matches!(
            run.departures[..],
            [Departure { action: Action::Hold | Action::Overtake(_), .. }]
        );
    if trusts_a_yield {
        report += "The test expects other tasks to have run when its `yield_now` returns. That is so \
                   on one thread and with `order = \"node\"`, but tokio does not promise it.\n";
    }
    if !run.timeline.is_empty() {
        let _ = write!(report, "\nThe timeline of that run:\n{}", run.timeline);
    }
    let _ = write!(report, "\nTo repeat it, run the test with {VARIABLE}={replay}");
    let mut outcome = Outcome::new(run.failures.verdict(), report, runs);
    outcome.finding.trusts_a_yield = trusts_a_yield;
    outcome.finding.delay = lost_time(&run.departures);
    (outcome.departures, outcome.replay) = (departures, Some(replay.to_string()));
    outcome
}
