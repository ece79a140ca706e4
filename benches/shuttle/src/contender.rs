//! One search of one tool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use phaseloop::testing::{Order, Runner, Search};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};

use crate::collection::{Program, on_shuttle};

/// The depth of bug that shuttle's PCT aims at. No program here needs more.
const PCT_DEPTH: usize = 3;

#[derive(Clone, Copy)]
pub(crate) enum Contender {
    Phaseloop(Option<Search>),
    ShuttleRandom,
    ShuttlePct,
}

pub(crate) struct Case {
    pub(crate) program: &'static Program,
    pub(crate) order: Order,
}

pub(crate) struct Result {
    pub(crate) runs: usize,
    pub(crate) has_failed: bool,
    pub(crate) departures: usize,
}

impl Contender {
    /// `None` if it cannot express the case.
    pub(crate) fn run(self, case: &Case, fixed: bool, seed: u64, runs: usize) -> Option<Result> {
        let name = case.program.name;
        let ported = || on_shuttle::tasks::PROGRAMS.iter().find(|program| program.name == name);
        Some(match self {
            Self::Phaseloop(search) => {
                let runner = Runner::new().explore(runs).seed(seed).order(case.order).stall_ms(0);
                let runner = search.into_iter().fold(runner, Runner::search);
                let outcome = runner.check(|| (case.program.start)(fixed));
                let departures = outcome.departures().len();
                Result { runs: outcome.runs(), has_failed: !outcome.passed(), departures }
            }
            Self::ShuttleRandom => {
                shuttle(RandomScheduler::new_from_seed(seed, runs), ported()?, fixed)
            }
            Self::ShuttlePct => {
                shuttle(PctScheduler::new_from_seed(seed, PCT_DEPTH, runs), ported()?, fixed)
            }
        })
    }
}

fn shuttle(scheduler: impl Scheduler + 'static, program: &'static Program, fixed: bool) -> Result {
    let mut config = shuttle::Config::new();
    config.failure_persistence = shuttle::FailurePersistence::None;
    config.silence_warnings = true;
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let body = move || {
        counter.fetch_add(1, Relaxed);
        shuttle::future::block_on((program.start)(fixed));
    };
    let result =
        catch_unwind(AssertUnwindSafe(|| shuttle::Runner::new(scheduler, config).run(body)));
    Result { runs: runs.load(Relaxed), has_failed: result.is_err(), departures: 0 }
}
