//! What the attributes expand to. Not part of the public API.

use std::io::{self, Write};
use std::process::{self, ExitCode};

use crate::diagnostics::Dump;
use crate::runtime::losses::LossKind;
use crate::runtime::{Core, current};
use crate::util::box_if_large;
pub use crate::util::verdict::{Function, Judge, Judged, Known, Output, Verdict};
use crate::{Builder, EventLoop};

/// The options of a `main` attribute.
#[derive(Clone, Copy, Debug)]
pub struct Main {
    /// Whether the loop starts on virtual time.
    pub start_paused: bool,
    /// Whether the loop goes on after main has succeeded.
    pub linger: bool,
    /// Whether lost work fails the process, which on tokio it does not.
    pub reports_losses: bool,
}

impl Main {
    /// Runs `main` on a new loop. If work was lost and the output is no failure, exits instead
    /// of returning.
    #[track_caller]
    pub fn run<F: Future>(self, main: F, judge: Judge<F::Output>) -> F::Output {
        let builder = Builder::new().start_paused(self.start_paused);
        let event_loop = builder.build().expect("cannot create the event loop");
        let lingers = |output: &F::Output| self.linger && !judge(output).is_failure();
        let output = box_if_large!(main: F => event_loop.run_while(main, lingers));
        if !self.reports_losses || !close_and_report(event_loop, lingers(&output)) {
            return output;
        }
        let own_code = match judge(&output) {
            Verdict::Failure => return output,
            Verdict::Sealed(report) => report(output),
            Verdict::Success | Verdict::Unreadable => {
                drop(output);
                ExitCode::SUCCESS
            }
        };
        // An `ExitCode` does not give up its number.
        let number = (1..=u8::MAX).find(|number| ExitCode::from(*number) == own_code);
        process::exit(number.unwrap_or(1).into())
    }
}

/// Drops the loop, and prints the work that it lost. Returns whether there was any.
fn close_and_report(event_loop: EventLoop, has_lingered: bool) -> bool {
    let stranded = has_lingered.then(|| report_stranded(&event_loop.core)).flatten();
    // Before the loop is dropped, since that may hang in a job that waits for one of the tasks.
    stranded.iter().for_each(print);
    let remote = event_loop.core.remote.clone();
    drop(event_loop);
    let panics = remote.lost(LossKind::Panic);
    panics.iter().chain(&remote.losses().take_unprinted_writes()).for_each(print);
    stranded.is_some() || !panics.is_empty() || !remote.lost(LossKind::Write).is_empty()
}

fn report_stranded(core: &Core) -> Option<String> {
    let tasks = Some(core.essential_tasks()).filter(|tasks| !tasks.is_empty())?;
    let dump = current::enter(core, || Dump::of_tasks(core, &tasks));
    let may_be_woken = core.might_wake_tasks();
    let advice = match dump.cycles(may_be_woken) {
        Some(_) => "",
        None if may_be_woken => return None,
        None => {
            "\nIf a thread is to wake such a task, give the thread a `keep_alive()`. If the task \
             need not finish, wrap it in `unref`."
        }
    };
    let dump = current::enter(core, || dump.with_awaits(core, None));
    Some(format!("the event loop ran dry with work left undone. {dump}{advice}"))
}

/// Unlike `eprintln!`, this neither panics nor is captured by a harness that will never show it.
fn print(report: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "phaseloop: {report}");
}
