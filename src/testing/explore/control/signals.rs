//! Keeps virtual time from outrunning a signal that the test sends to its own process.
//!
//! Such a signal goes to any thread, and nothing shows that it is on its way. Waiting for one at
//! each jump of the clock would slow every test that merely listens for Ctrl-C. So the first run
//! waits a little, and the others only for as many signals as an earlier run has had.

use std::time::Duration;

use super::State;
use super::history::ClockMode;
use super::jobs::PATIENCE;
use crate::clock::{self, Tick};
use crate::runtime::Core;
use crate::testing::watchdog::ActiveInstant;

/// How long the first run waits in all.
const FIRST_PATIENCE: Duration = Duration::from_millis(100);

impl State {
    /// Gives one more signal than the run has `had` the real time until `deadline`.
    /// Returns whether anything came.
    #[cold]
    pub(super) fn wait_for_a_signal(&mut self, core: &Core, had: u32, deadline: Tick) -> bool {
        let history = &self.history;
        self.choices.run.has_awaited_signal = true;
        let is_expected = had < history.signals || history.clock_mode == ClockMode::AwaitsSignals;
        let patience = match history.usual_polls {
            _ if is_expected || history.is_replay => PATIENCE,
            None => FIRST_PATIENCE,
            Some(_) => Duration::ZERO,
        };
        let left = patience.saturating_sub(self.idle.spent_on_signals);
        let limit = left.min(clock::between(core.clock.latest(), deadline));
        let (began, mut has_come) = (ActiveInstant::now(), false);
        while !has_come && began.elapsed() < limit {
            core.poll_queue.poll_blocking(core, Some(limit.saturating_sub(began.elapsed())));
            has_come = self.collect_arrivals(core, true);
        }
        self.idle.spent_on_signals += began.elapsed();
        self.choices.run.note_real_time(began.elapsed());
        has_come
    }
}
