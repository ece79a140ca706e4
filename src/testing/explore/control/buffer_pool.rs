//! Lists that one run leaves to the next, so that a short run need not allocate them.

use super::task_table::TaskRecord;
use super::turns::Rival;
use crate::testing::explore::schedule::{Action, Departure, Tag};
use crate::testing::explore::session::Run;

#[derive(Default)]
pub(in crate::testing::explore) struct BufferPool {
    pub(super) actions: Vec<Action>,
    pub(super) records: Vec<TaskRecord>,
    pub(super) rivals: Vec<Rival>,
    pub(super) departures: Vec<Departure>,
    pub(super) passed_over: Vec<(u32, Tag)>,
}

impl BufferPool {
    /// Keeps the lists of a run that is of no further interest.
    pub(in crate::testing::explore) fn recycle(&mut self, run: Run) {
        (self.departures, self.passed_over) = (run.departures, run.passed_over);
    }
}

/// An empty list with the memory of `used`.
pub(super) fn reuse<T>(used: &mut Vec<T>) -> Vec<T> {
    used.clear();
    std::mem::take(used)
}
