//! The record of accepted bytes that were lost.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::runtime::losses::{Loss, LossKind};
use crate::runtime::observe::Site;
use crate::runtime::remote::Remote;
use crate::runtime::{Core, current};
use crate::sys::output::print_error;

/// Dropping a failure that no call has returned prints it, unless `#[phaseloop::main]` has.
pub(crate) struct Failure {
    error: io::Error,
    /// The numbers of the batches that it cut short.
    pub(super) batches: Range<u64>,
    /// What to print, until a call returns the error.
    message: Option<String>,
    /// An entry in the ledger of each loop that lost bytes, until a call returns the error.
    losses: Vec<Loss>,
}

impl Failure {
    pub(crate) fn new(name: &str, site: Site, error: io::Error) -> Self {
        let message = Some(format!("a write to {name}, opened at {site}, failed: {error}"));
        Self { error, batches: 0..0, message, losses: Vec::new() }
    }

    /// Makes the loops that accepted the lost writes end in failure, unless the error is returned.
    pub(crate) fn charge<'a>(&mut self, loops: impl Iterator<Item = &'a Arc<Remote>>) {
        let (mut charged, Some(message)) = (Vec::new(), &self.message) else { return };
        for event_loop in loops {
            if !charged.contains(&event_loop.id) {
                charged.push(event_loop.id);
                self.losses.push(event_loop.losses().record(LossKind::Write, message.clone()));
            }
        }
    }

    /// Whether the program has yet to hear of it.
    pub(crate) fn is_unreported(&self) -> bool {
        self.message.is_some()
    }

    /// The error, for a call to return.
    pub(crate) fn report(&mut self) -> io::Error {
        self.message = None;
        self.losses.drain(..).for_each(Loss::withdraw);
        copy_of(&self.error)
    }
}

impl Drop for Failure {
    fn drop(&mut self) {
        let is_excused = |core: &Core| {
            core.simulation().is_some_and(|it| it.excuses_lost_write(core, &self.error))
        };
        if self.is_unreported() && current::with(|core| core.is_some_and(is_excused)) {
            self.report();
        }
        let printed = self.losses.iter().filter(|loss| !loss.mark_printed()).count();
        if let Some(message) = self.message.as_ref().filter(|_| printed == 0) {
            print_error(&format!("phaseloop: {message}\n"));
        }
    }
}

pub(super) fn copy_of(error: &io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(error.kind(), error.to_string()),
    }
}
