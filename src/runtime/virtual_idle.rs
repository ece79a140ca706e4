//! What a loop on a paused clock does when it has nothing to run.

use std::time::Duration;

use super::Core;
use crate::clock::{self, Tick};
use crate::util::shim::{MODEL, Stopwatch};

/// The longest single wait before a deadline. One that takes far longer was spent at a breakpoint,
/// or stopped by a signal, and counts as no more than this.
const SLICE: Duration = Duration::from_millis(100);

/// How a paused clock treats awaited work that takes real time, such as a pool job.
#[derive(Clone, Copy)]
pub(crate) enum RealWork {
    /// The clock jumps regardless.
    Ignored,
    /// The clock keeps real time meanwhile.
    TakesItsTime,
    /// The clock stands still, unless the work outlasts both the next deadline and this patience.
    TakesNoTime { patience: Duration },
}

/// What [`VirtualIdle::step`] did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IdleStep {
    /// The thread waited for real work, and the poll queue has whatever came.
    Waited,
    /// The clock jumped to the deadline.
    Jumped,
    /// The same, because the patience with real work ran out.
    GaveUp,
    /// There is neither a deadline nor real work, so only another thread can wake the loop.
    Stuck,
}

#[derive(Default)]
pub(crate) struct VirtualIdle {
    /// The real time spent waiting since the clock last jumped.
    waited: Duration,
}

impl RealWork {
    /// How a loop that is not being explored treats real work.
    #[inline]
    pub(crate) fn usual(core: &Core) -> Self {
        match core.simulation() {
            Some(_) => Self::TakesNoTime { patience: Duration::from_secs(1) },
            None => Self::TakesItsTime,
        }
    }
}

impl VirtualIdle {
    /// Waits for real work or jumps to `deadline`, or to a simulation's next event if that is
    /// sooner. The loop must have polled and found nothing.
    #[inline]
    pub(crate) fn step(&mut self, core: &Core, deadline: Option<Tick>, work: RealWork) -> IdleStep {
        let event = core.simulation().and_then(|simulation| simulation.next_event());
        let deadline = event.map_or(deadline, |event| Some(event.min(deadline.unwrap_or(event))));
        let awaits_work = !matches!(work, RealWork::Ignored) && awaits_real_work(core);
        if awaits_work && self.wait(core, deadline, work) {
            return IdleStep::Waited;
        }
        let Some(deadline) = deadline else { return IdleStep::Stuck };
        core.poll_queue.jump_clock(core, deadline);
        self.waited = Duration::ZERO;
        if awaits_work { IdleStep::GaveUp } else { IdleStep::Jumped }
    }

    /// Returns false instead if the patience has run out.
    fn wait(&mut self, core: &Core, deadline: Option<Tick>, work: RealWork) -> bool {
        let now = core.clock.latest();
        let mut limit = deadline.map(|deadline| clock::between(now, deadline));
        if let RealWork::TakesNoTime { patience } = work {
            limit = limit.map(|limit| limit.max(patience).saturating_sub(self.waited));
            if limit == Some(Duration::ZERO) {
                return false;
            }
        }
        let began = Stopwatch::now();
        core.poll_queue.poll_blocking(core, limit.map(|it| if MODEL { it } else { it.min(SLICE) }));
        let elapsed = Some(began.elapsed())
            .filter(|it| MODEL || limit.is_none() || *it < 3 * SLICE)
            .unwrap_or(SLICE);
        self.waited += elapsed;
        if let RealWork::TakesItsTime = work {
            core.clock.jump_to(clock::after(now, elapsed).min(deadline.unwrap_or(Tick::MAX)));
        }
        true
    }
}

#[inline]
fn awaits_real_work(core: &Core) -> bool {
    core.waits.has_real_work() || core.readiness.awaits_outside_peer(core)
}
