//! What `#[phaseloop::main]` expands to. Not part of the public API.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::Builder;
use crate::runtime::losses::LossKind;

/// Runs `main` on a new loop, and lingers if that is wanted and the output is no failure.
#[track_caller]
pub fn run_main<F: Future>(
    start_paused: bool,
    linger: bool,
    reports_losses: bool,
    main: F,
    is_failure: fn(&F::Output) -> bool,
) -> F::Output {
    let event_loop =
        Builder::new().start_paused(start_paused).build().expect("cannot create the event loop");
    let output = event_loop.run_while(main, |output| linger && !is_failure(output));
    let remote = event_loop.core.remote.clone();
    drop(event_loop);
    let lost = [remote.lost(LossKind::Panic), remote.lost(LossKind::Write)].concat();
    if reports_losses && !lost.is_empty() {
        for line in lost {
            let _ = writeln!(io::stderr(), "phaseloop: {line}");
        }
        if !is_failure(&output) {
            drop(output);
            std::process::exit(1);
        }
    }
    output
}

/// The value that main returned. `(&&&&Output(&value)).is_failure()` picks the first of the
/// implementations below that fits, so it sees through aliases and accepts every type.
#[derive(Debug)]
pub struct Output<'a, T>(pub &'a T);

/// Tells a failure without consuming it, which `Termination` cannot.
pub trait Failure {
    /// Would the process report this value as a failure?
    fn is_failure(&self) -> bool;
}

impl Failure for &&&Output<'_, ExitCode> {
    fn is_failure(&self) -> bool {
        *self.0 != ExitCode::SUCCESS
    }
}

impl<E> Failure for &&Output<'_, Result<ExitCode, E>> {
    fn is_failure(&self) -> bool {
        !self.0.as_ref().is_ok_and(|code| *code == ExitCode::SUCCESS)
    }
}

impl<T, E> Failure for &Output<'_, Result<T, E>> {
    fn is_failure(&self) -> bool {
        self.0.is_err()
    }
}

impl<T> Failure for Output<'_, T> {
    fn is_failure(&self) -> bool {
        false
    }
}
