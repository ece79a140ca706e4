//! What each run of an exploration learns from those before it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::buffer_pool::BufferPool;
use super::ports::Ports;
use crate::clock::Tick;
use crate::runtime::observe::Site;
use crate::testing::Runner;
use crate::testing::explore::point_counts::PointCounts;
use crate::testing::explore::schedule::{Action, Departure, Tag};
use crate::util::Map;

const MOST_DURATIONS: usize = 6;
const MOST_DEADLINES: usize = 4096;
/// Later polls of a task count as this one.
const MOST_POLLS: u32 = 64;

/// How the runs keep time.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::testing::explore) enum ClockMode {
    #[default]
    Virtual,
    /// The virtual clock has outrun a signal, and now waits for one before it jumps.
    AwaitsSignals,
    /// The clocks are those of a plain run.
    Real,
}

#[derive(Default)]
pub(in crate::testing::explore) struct RunHistory {
    pub(in crate::testing::explore) seed: u64,
    pub(in crate::testing::explore) point_counts: PointCounts,
    pub(in crate::testing::explore) buffer_pool: BufferPool,
    /// How long the default run was, once it is over.
    pub(in crate::testing::explore) usual_polls: Option<u64>,
    /// Whether a failure has been found, so that runs like it need no benefit of the doubt.
    pub(in crate::testing::explore) is_shrinking: bool,
    pub(in crate::testing::explore) is_replay: bool,
    pub(in crate::testing::explore) clock_mode: ClockMode,
    /// Whether a run has called `time::advance`.
    pub(in crate::testing::explore) has_advanced: bool,
    /// The most signals that one run has had.
    pub(super) signals: u32,
    /// Whether a hermetic run has drawn on randomness that follows the seed.
    pub(in crate::testing::explore) has_drawn: bool,
    /// Whether the code has asked if it is to be preempted.
    pub(in crate::testing::explore) has_preemption: bool,
    /// The preemptions that fail the test though nothing overtakes the task. None is made again.
    pub(in crate::testing::explore) barred_preemptions: Vec<Departure>,
    /// The most operations on locks and channels that each task has made in each of its polls.
    operations: Map<(Tag, u32), u32>,
    pub(super) ports: Ports,
    /// How often each task was polled in the default run, in the order of spawning.
    pub(super) lifetimes: Vec<(Tag, u32)>,
    /// The durations of the timers that each task has set in each of its polls.
    durations: Map<(Tag, u32), Vec<Tick>>,
    /// The default run's deadlines, counted from its start, and the task that set each.
    pub(super) deadlines: BTreeMap<Tick, Tag>,
    /// Where jobs were started that cannot run while the loop stands still.
    pub(super) free_jobs: Vec<Site>,
    /// Whether real work has outlasted the loop's patience.
    pub(super) has_slow_work: bool,
    /// The most events that threads and the like have brought to one run.
    pub(super) from_outside: u64,
    /// The longest that the loop has waited for a thread that nothing told it of.
    pub(super) longest_wait: Duration,
}

impl RunHistory {
    pub(in crate::testing::explore) fn new(seed: u64) -> Self {
        Self { seed, point_counts: PointCounts::new(seed), ..Self::default() }
    }

    pub(in crate::testing::explore) fn prepare_replay(&mut self, seed: u64, usual_polls: u64) {
        (self.seed, self.is_replay) = (seed, true);
        self.usual_polls = Some(usual_polls).filter(|polls| *polls > 0);
    }

    pub(super) fn end_run(&mut self, polls: u64, from_outside: u64) {
        self.point_counts.end_run();
        self.ports.end_run();
        self.usual_polls.get_or_insert(polls);
        self.from_outside = self.from_outside.max(from_outside);
    }

    /// How much time a run may lose. A test that steps the clock by hand means it to be exact,
    /// unless it has asked to be explored.
    pub(in crate::testing::explore) fn delay(&self, options: &Runner) -> Duration {
        if self.has_advanced && options.is_imposed() { Duration::ZERO } else { options.delay }
    }

    pub(in crate::testing::explore) fn known_timers(&self) -> usize {
        self.durations.values().map(Vec::len).sum()
    }

    pub(super) fn has_timers(&self) -> bool {
        !self.durations.is_empty()
    }

    pub(super) fn durations(&self, task: Tag, poll: u32) -> &[Tick] {
        self.durations.get(&(task, poll.min(MOST_POLLS))).map_or(&[], Vec::as_slice)
    }

    /// Whether a task has used one of tokio's locks or channels.
    pub(in crate::testing::explore) fn has_operations(&self) -> bool {
        self.operations.values().any(|count| *count > 0)
    }

    pub(super) fn may_preempt(&self, point: Tag, operations: u32) -> bool {
        let action = Action::Preempt(operations.into());
        !self.barred_preemptions.contains(&Departure { point, action })
    }

    pub(super) fn operations(&self, task: Tag, poll: u32) -> Option<u32> {
        self.operations.get(&(task, poll.min(MOST_POLLS))).copied()
    }

    pub(super) fn note_operations(&mut self, task: Tag, poll: u32, count: u32) {
        let most = self.operations.entry((task, poll.min(MOST_POLLS))).or_default();
        *most = count.max(*most);
    }

    pub(super) fn note_timer(&mut self, (task, poll): (Tag, u32), duration: Tick, deadline: Tick) {
        let known = self.durations.entry((task, poll.min(MOST_POLLS))).or_default();
        if known.len() < MOST_DURATIONS && !known.contains(&duration) {
            known.push(duration);
        }
        if self.usual_polls.is_none() && self.deadlines.len() < MOST_DEADLINES {
            self.deadlines.insert(deadline, task);
        }
    }
}
