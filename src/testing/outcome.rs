//! What came of a test.

use std::any::Any;
use std::fmt;

use super::failure::Kind;
use super::progress::Finding;
use super::trial::Ending;

/// What [`Runner::check`](super::Runner::check) found. It prints as its report.
///
/// ```
/// use phaseloop::testing::{Runner, below};
///
/// let body = || async { assert_ne!(below(4), 1) };
/// let found = Runner::new().explore(100).check(body);
/// assert!(!found.passed() && found.runs() <= 100);
///
/// let again = Runner::new().replay(found.replay().unwrap()).check(body);
/// assert_eq!((again.passed(), again.runs()), (false, 1));
/// ```
#[must_use = "a failure is only returned; `Runner::run` panics on one"]
pub struct Outcome<T> {
    output: Option<T>,
    pub(super) verdict: Verdict,
    pub(super) report: String,
    pub(super) runs: usize,
    is_exhaustive: bool,
    pub(super) departures: Vec<String>,
    pub(super) replay: Option<String>,
    pub(super) finding: Finding,
}

pub(super) enum Verdict {
    Passed,
    /// The output says all that there is to say of the failure.
    Returned,
    /// So does the body's panic, which has been printed.
    Panicked(Box<dyn Any + Send>),
    Failed,
}

impl<T> Outcome<T> {
    pub(super) fn new(verdict: Verdict, report: String, runs: usize) -> Self {
        let (departures, replay, finding) = (Vec::new(), None, Finding::default());
        let is_exhaustive = false;
        Self { output: None, verdict, report, runs, is_exhaustive, departures, replay, finding }
    }

    pub(super) fn covered(self) -> Self {
        Self { is_exhaustive: true, ..self }
    }

    /// For an exploration that passed, but could not see all of the test.
    pub(super) fn withdraw_coverage(&mut self, why: &str) {
        if std::mem::take(&mut self.is_exhaustive) {
            self.report = format!("explored {} schedule(s); none failed", self.runs);
        }
        if !self.report.is_empty() {
            self.report += &format!(". {why}");
        }
    }

    /// Adds a paragraph to a failure's report, above the replay value that ends it.
    pub(super) fn add_advice(&mut self, advice: &str) {
        let last_line = self.report.rfind("\nTo repeat it").filter(|_| self.replay.is_some());
        match last_line {
            Some(at) => self.report.insert_str(at, &format!("\n{advice}\n")),
            None => self.report += &format!("\n\n{advice}"),
        }
        // The body's panic alone no longer says it all.
        if matches!(self.verdict, Verdict::Panicked(_)) {
            self.verdict = Verdict::Failed;
        }
    }

    /// A test that could not be run, or not to its end.
    pub(super) fn refusal(report: String) -> Self {
        Self::new(Verdict::Failed, report, 0)
    }

    pub(super) fn of_plain_run(ending: Ending<T>) -> Self {
        let verdict = match ending.payload {
            Some(payload) if ending.failures.is_only(Kind::Panic) => Verdict::Panicked(payload),
            _ => ending.failures.verdict(),
        };
        Self { output: ending.output, ..Self::new(verdict, ending.failures.to_string(), 1) }
    }

    /// Whether every run passed.
    pub fn passed(&self) -> bool {
        matches!(self.verdict, Verdict::Passed)
    }

    /// The runs up to and including the first that failed. Those of shrinking do not count.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Whether the exploration passed and stopped because no schedule was left to try.
    pub fn is_exhaustive(&self) -> bool {
        self.is_exhaustive
    }

    /// In words, each way in which the shrunk failing run left the default order.
    pub fn departures(&self) -> &[String] {
        &self.departures
    }

    /// For a failed exploration, the value for `PHASELOOP_REPLAY` or
    /// [`Runner::replay`](super::Runner::replay).
    pub fn replay(&self) -> Option<&str> {
        self.replay.as_deref()
    }

    /// Why the test failed, or how far an exploration got. It is empty for a plain test that passed.
    pub fn report(&self) -> &str {
        &self.report
    }

    /// What the body returned in the last run, if it got that far.
    pub fn into_output(self) -> Option<T> {
        self.output
    }

    /// Passes or fails as a test function does.
    #[track_caller]
    pub(super) fn conclude(self) -> T {
        match (self.verdict, self.output) {
            (Verdict::Panicked(payload), _) => std::panic::resume_unwind(payload),
            (Verdict::Passed | Verdict::Returned, Some(output)) => {
                if !self.report.is_empty() {
                    eprintln!("phaseloop: {}", self.report);
                }
                output
            }
            _ => panic!("{}", self.report),
        }
    }
}

impl Outcome<()> {
    pub(super) fn with_output<T>(self, output: Option<T>) -> Outcome<T> {
        let Self { verdict, report, runs, is_exhaustive, departures, replay, finding, .. } = self;
        Outcome { output, verdict, report, runs, is_exhaustive, departures, replay, finding }
    }
}

impl<T> fmt::Display for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl<T> fmt::Debug for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Outcome");
        fields.field("passed", &self.passed()).field("runs", &self.runs);
        fields.field("report", &self.report).finish_non_exhaustive()
    }
}
