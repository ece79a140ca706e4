//! Pool jobs, made repeatable.
//!
//! A job waits on its thread until the schedule says so, and then runs while the loop stands
//! still. So its real duration changes nothing, and neither does a race between two jobs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::runtime::pool::Job;
use crate::sys::overrides;
use crate::testing::watchdog::ActiveInstant;
use crate::testing::{hermetic, notes, panic_capture, random};
use crate::util::Defer;
use crate::util::shim::unpoison;

/// How long the loop and a job wait for each other before one is taken to need the other running.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// Shows the jobs that are waiting that the loop is not waiting for them.
#[derive(Default)]
pub(super) struct Progress(Option<Arc<AtomicU64>>);

impl Progress {
    pub(super) fn note(&self) {
        if let Some(count) = &self.0 {
            count.fetch_add(1, Relaxed);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Running,
    Done,
}

pub(super) struct Gate {
    stage: Mutex<Stage>,
    changed: Condvar,
}

impl Gate {
    /// Returns the job behind a new gate. Its random draws follow from `seed`.
    pub(super) fn guard(job: Job, seed: u64, progress: &mut Progress) -> (Arc<Self>, Job) {
        let gate = Arc::new(Self { stage: Mutex::new(Stage::Waiting), changed: Condvar::new() });
        let (own, progress) = (gate.clone(), progress.0.get_or_insert_default().clone());
        let (work, is_quiet, notes) = (job.run, panic_capture::is_on(), notes::current());
        let hermetic = hermetic::Job::new(seed);
        let run = Box::new(move || {
            own.pass(&progress);
            let _done = Defer(|| _ = own.advance_to(Stage::Done));
            hermetic.run(|| {
                let _settings = (
                    notes::set(notes),
                    panic_capture::set(is_quiet),
                    random::seed_this_thread(seed),
                );
                work();
            });
        });
        (gate, Job { run, ..job })
    }

    /// Returns false if the job is still at `stage` after [`PATIENCE`].
    fn wait_while(&self, stage: Stage) -> bool {
        let (mut now, began) = (unpoison(self.stage.lock()), ActiveInstant::now());
        while *now == stage
            && let Some(left) = PATIENCE.checked_sub(began.elapsed())
        {
            now = unpoison(self.changed.wait_timeout(now, left)).0;
        }
        *now != stage
    }

    fn pass(&self, progress: &AtomicU64) {
        let mut seen = progress.load(Relaxed);
        while !self.wait_while(Stage::Waiting) {
            if std::mem::replace(&mut seen, progress.load(Relaxed)) == seen {
                self.open();
            }
        }
    }

    /// Returns whether the job had yet to reach `stage`.
    fn advance_to(&self, stage: Stage) -> bool {
        let mut now = unpoison(self.stage.lock());
        let has_pending = (*now as u8) < stage as u8;
        if has_pending {
            *now = stage;
            self.changed.notify_all();
        }
        has_pending
    }

    /// Returns whether the job was still waiting.
    pub(super) fn open(&self) -> bool {
        self.advance_to(Stage::Running)
    }

    /// Runs the job to its end. Returns false if the job cannot do without the loop.
    pub(super) fn run(&self) -> bool {
        self.open() && overrides::suspended(|| self.wait_while(Stage::Running))
    }
}
