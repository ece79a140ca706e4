//! The feature `hermetic`: inside an explored or simulated run, std's clocks follow the loop's,
//! and the system's randomness follows the seed.
//!
//! Only a thread that is inside [`Run::enter`] or [`Job::run`] is affected. std and rand keep
//! generators in the thread, so randomness is seeded only on one that ends with the run or job.

mod clocks;
mod entropy;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{panic, thread};

use clocks::{Clocks, Reader};
use entropy::Entropy;

use super::random::mix;
use crate::runtime::Core;
use crate::runtime::observe::{Event, Observer};
pub(super) use crate::sys::overrides::ARE_POSSIBLE as IS_ON;
use crate::sys::overrides::{self, ClockKind, Overrides};
use crate::util::Defer;

thread_local! {
    /// The run whose loop is on this thread.
    static WORLD: RefCell<Option<Arc<World>>> = const { RefCell::new(None) };
    /// Whether this thread was started for one run or job, which has yet to begin.
    static IS_DISPOSABLE: Cell<bool> = const { Cell::new(false) };
}

/// What the threads of one run share.
struct World {
    seed: u64,
    clocks: Clocks,
    keeps_time: bool,
    has_drawn: AtomicBool,
}

/// One thread's part in a run.
struct Participant {
    world: Arc<World>,
    /// Empty on a job's thread.
    core: Weak<Core>,
    reader: Reader,
    entropy: Option<Entropy>,
}

impl Participant {
    fn new(world: &Arc<World>, core: Weak<Core>, seed: u64) -> Self {
        let entropy = IS_DISPOSABLE.take().then(|| Entropy::new(seed));
        Self { world: world.clone(), core, reader: Reader::default(), entropy }
    }
}

impl Overrides for Participant {
    fn now(&self, clock: ClockKind) -> i64 {
        self.world.clocks.follow(&self.core);
        let now = self.reader.read(&self.world.clocks);
        match clock {
            ClockKind::Monotonic => now,
            ClockKind::Wall => {
                let step =
                    self.core.upgrade().and_then(|core| Some(core.simulation()?.clock_step()));
                self.world.clocks.wall_time(now).saturating_add(step.unwrap_or(0))
            }
        }
    }

    fn keeps_time(&self) -> bool {
        self.world.keeps_time
    }

    fn note_blocked_until(&self, time: i64) {
        self.world.clocks.reach(time);
    }

    fn fill_random(&self, bytes: &mut [u8]) -> bool {
        let Some(entropy) = &self.entropy else { return false };
        self.world.has_drawn.fetch_or(!bytes.is_empty(), Relaxed);
        entropy.fill(bytes);
        true
    }
}

/// Keeps the time that jobs read up with the loop's.
struct Timekeeper(Arc<World>, Weak<Core>);

impl Observer for Timekeeper {
    fn wants_details(&self) -> bool {
        false
    }

    fn observe(&self, event: Event<'_>) {
        if let Event::Enter(_) = event {
            self.0.clocks.follow(&self.1);
        }
    }
}

/// What makes one run of a loop hermetic. Without the feature it does nothing.
pub(super) struct Run(Option<(Arc<World>, Weak<Core>)>);

impl Run {
    /// Unless it `keeps_time`, only randomness is affected.
    #[inline]
    pub(super) fn new(core: &Rc<Core>, seed: u64, keeps_time: bool) -> Self {
        Self(IS_ON.then(|| {
            let clocks = Clocks::new(core, seed);
            let world =
                Arc::new(World { seed, clocks, keeps_time, has_drawn: AtomicBool::new(false) });
            core.tasks.observers.add(Rc::new(Timekeeper(world.clone(), Rc::downgrade(core))));
            (world, Rc::downgrade(core))
        }))
    }

    /// `run` runs the loop and drops it.
    #[inline]
    pub(super) fn enter<R>(&self, run: impl FnOnce() -> R) -> R {
        let Some((world, core)) = self.0.as_ref().filter(|_| IS_ON) else { return run() };
        let mut outer = WORLD.replace(Some(world.clone()));
        let _restore = Defer(|| WORLD.set(outer.take()));
        overrides::lend(Participant::new(world, core.clone(), world.seed), run)
    }

    /// For about how long the run's threads have really been blocked.
    #[inline]
    pub(super) fn time_blocked(&self) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |(world, _)| world.clocks.lead())
    }

    /// Whether the run has drawn on seeded randomness.
    #[inline]
    pub(super) fn has_drawn(&self) -> bool {
        self.0.as_ref().is_some_and(|(world, _)| world.has_drawn.load(Relaxed))
    }
}

/// Runs `f` on a new thread of this one's name, and waits until that has ended.
pub(super) fn on_new_thread<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    let mut builder = thread::Builder::new();
    if let Some(name) = thread::current().name() {
        builder = builder.name(name.to_owned());
    }
    let mut f = Some(f);
    let mut call = || f.take().expect("a thread that did not start has taken nothing")();
    let ending = thread::scope(|scope| {
        let start = || {
            IS_DISPOSABLE.set(true);
            call()
        };
        builder.spawn_scoped(scope, start).map(thread::ScopedJoinHandle::join)
    });
    match ending {
        Ok(ending) => ending.unwrap_or_else(|payload| panic::resume_unwind(payload)),
        // The work must be done all the same. It then has the system's randomness.
        Err(_) => call(),
    }
}

/// For what a process sets up once, in whichever run comes first. On that run's thread it would
/// change the order of every later `HashMap`.
pub fn outside_the_run<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    let is_inside = IS_ON && WORLD.try_with(|world| world.borrow().is_some()) == Ok(true);
    if is_inside { on_new_thread(f) } else { f() }
}

/// What makes a pool job part of the run that started it.
pub(super) struct Job(Option<(Arc<World>, u64)>);

impl Job {
    /// Call this on the loop's thread. `name` tells the job from the run's others.
    #[inline]
    pub(super) fn new(name: u64) -> Self {
        let world = if IS_ON { WORLD.with_borrow(Clone::clone) } else { None };
        Self(world.map(|world| (world, name)))
    }

    /// Which of the pool's threads takes a job is left to chance, so the job gets a new one.
    #[inline]
    pub(super) fn run(self, work: impl FnOnce() + Send) {
        let Some((world, name)) = self.0.filter(|_| IS_ON) else { return work() };
        on_new_thread(|| {
            overrides::lend(Participant::new(&world, Weak::new(), mix(world.seed, name)), work);
        });
    }
}
