//! What a loop waits for, and how each such thing becomes a callback.
//!
//! Every source of events is a [`Wait`]: an entry in one table, whose [`WaitKey`] stands in a
//! queue until its place in the order comes. [`Core::fire`] then does the same for all of them.

mod abandoned;
mod callbacks;
mod close;
pub(crate) mod current;
mod embedder;
mod endings;
mod in_place;
pub(crate) mod losses;
mod mailbox;
pub(crate) mod observe;
mod poll_queue;
pub(crate) mod pool;
mod readiness;
pub(crate) mod remote;
mod schedule_hook;
pub(crate) mod scope;
#[cfg_attr(not(feature = "sim"), allow(dead_code, reason = "only a simulation uses all of it"))]
mod simulation;
mod spin;
pub(crate) mod task;
mod timers;
mod virtual_idle;
mod wait;
pub(crate) mod waiters;
mod waits;

use std::cell::{Cell, OnceCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use endings::UnrefMark;
pub(crate) use in_place::LastPoll;
#[cfg(all(target_os = "linux", feature = "fs"))]
pub(crate) use in_place::Repeats;
pub(crate) use mailbox::{HasPending, Mailbox};
pub(crate) use readiness::{Direction, Outcome, Peer, Registered, with_loop};
pub(crate) use schedule_hook::{Choice, Ready, ScheduleHook};
#[allow(unused_imports, reason = "which are used depends on the features")]
pub(crate) use simulation::{FaultPoint, refuse_in_simulation, simulated_loop};
#[cfg(feature = "sim")]
pub(crate) use simulation::{Simulation, not_simulated};
pub(crate) use timers::Timers;
pub(crate) use virtual_idle::{IdleStep, RealWork, VirtualIdle};
pub(crate) use wait::{Wait, WaitId};
pub(crate) use waits::WaitKey;

use crate::clock::Clock;
use crate::runtime::observe::Phase;
use crate::runtime::pool::Pool;
use crate::runtime::remote::{LoopId, Remote};
use crate::runtime::task::Scheduler;
use crate::sys::Poller;
use crate::util::Fifo;

/// The settings that the runtime reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) fairness: bool,
    /// Node 10 has one checkpoint for a batch of timers or immediates.
    pub(crate) batches: bool,
    pub(crate) pool_threads: usize,
}

/// A queue of waits that one phase serves.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PhaseQueue {
    Pending,
    Idle,
    Prepare,
    /// For the next poll phase, whatever the operating system says.
    Poll,
    Check,
    Close,
}

/// All the state of one loop. It never leaves its thread.
pub(crate) struct Core {
    pub(crate) id: LoopId,
    pub(crate) settings: Settings,
    pub(crate) clock: Clock,
    pub(crate) phase: Cell<Option<Phase>>,
    /// Whether the code that is running is inside `unref`.
    pub(crate) unref: Cell<bool>,
    /// How many signals tasks have had, once any has waited for one. Exploration must not outrun them.
    #[allow(dead_code, reason = "only the test runner reads it")]
    pub(crate) signals: Cell<Option<u32>>,
    endings: endings::Endings,
    visits: close::Visits,
    pub(crate) waits: waits::Waits,
    pub(crate) timers: timers::Timers,
    pub(crate) readiness: readiness::Readiness,
    pub(crate) maybe_abandoned: abandoned::MaybeAbandoned,
    phase_queues: [Fifo<WaitKey>; 6],
    pub(crate) poll_queue: poll_queue::PollQueue,
    pub(crate) in_place: in_place::InPlace,
    checkpoint_hook: OnceCell<Box<dyn Fn() -> bool>>,
    schedule_hook: OnceCell<Rc<dyn ScheduleHook>>,
    #[cfg(feature = "sim")]
    simulation: OnceCell<Rc<dyn Simulation>>,
    pub(crate) remote: Arc<Remote>,
    pub(crate) embedder: embedder::Embedder,
    pool: OnceCell<Arc<Pool>>,
    poller: OnceCell<Arc<Poller>>,
    pub(crate) tasks: Scheduler,
}

impl Core {
    pub(crate) fn new(settings: Settings) -> io::Result<Rc<Self>> {
        let remote = Remote::open()?;
        // Unlike `Rc::new`, this allocates first, so that the value need not be copied.
        let core = Rc::new_cyclic(|_| Self {
            id: remote.id,
            settings,
            clock: Clock::default(),
            phase: Cell::new(None),
            unref: Cell::new(false),
            signals: Cell::new(None),
            endings: endings::Endings::default(),
            visits: close::Visits::default(),
            waits: waits::Waits::default(),
            timers: timers::Timers::default(),
            readiness: readiness::Readiness::default(),
            maybe_abandoned: abandoned::MaybeAbandoned::default(),
            phase_queues: Default::default(),
            poll_queue: poll_queue::PollQueue::default(),
            in_place: in_place::InPlace::default(),
            checkpoint_hook: OnceCell::new(),
            schedule_hook: OnceCell::new(),
            #[cfg(feature = "sim")]
            simulation: OnceCell::new(),
            embedder: embedder::Embedder::default(),
            pool: OnceCell::new(),
            poller: OnceCell::new(),
            tasks: Scheduler::new(remote.id, settings.fairness),
            remote,
        });
        current::register(&core);
        Ok(core)
    }

    #[inline(always)]
    pub(crate) fn queue(&self, queue: PhaseQueue) -> &Fifo<WaitKey> {
        &self.phase_queues[queue as usize]
    }

    #[inline(always)]
    pub(crate) fn enqueue(&self, queue: PhaseQueue, key: WaitKey) {
        self.queue(queue).push(key);
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        self.pool.get_or_init(|| Pool::new(self.settings.pool_threads))
    }

    /// Created when first needed, which takes ten microseconds.
    #[inline(always)]
    pub(crate) fn poller(&self) -> io::Result<&Arc<Poller>> {
        self.poller.get().map_or_else(|| self.create_poller(), Ok)
    }

    #[cold]
    fn create_poller(&self) -> io::Result<&Arc<Poller>> {
        let poller = Arc::new(Poller::new()?);
        self.remote.set_poller(&poller);
        Ok(self.poller.get_or_init(|| poller))
    }

    /// Whether anything but the main future holds the loop.
    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        let is_held = self.waits.held() > 0
            || self.tasks.needs_check_phase()
            || self.tasks.needs_checkpoint()
            || !self.poll_queue.is_empty()
            || self.remote.has_mail();
        is_held && !self.is_only_background_left()
    }

    /// Whether a callback is waiting for a phase, so that the loop must not sleep.
    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        self.tasks.needs_check_phase()
            || self.waits.held_immediates() > 0
            || self.has_queued_waits()
    }

    /// Whether anything waits in a queue that keeps the loop from sleeping.
    #[inline]
    pub(crate) fn has_queued_waits(&self) -> bool {
        // Written out, since an iterator here is slow in a debug build.
        !(self.queue(PhaseQueue::Idle).is_empty()
            && self.queue(PhaseQueue::Pending).is_empty()
            && self.queue(PhaseQueue::Poll).is_empty()
            && self.queue(PhaseQueue::Close).is_empty())
    }

    /// The bytes of tasks and waits that are in use, and the bytes held for them.
    #[inline]
    pub(crate) fn memory(&self) -> (usize, usize) {
        let (tasks, waits) = (self.tasks.usage(), self.waits.usage());
        (tasks.0 + waits.0, tasks.1 + waits.1)
    }

    /// Frees the memory that is not in use.
    pub(crate) fn shrink(&self) {
        self.tasks.shrink();
        self.waits.shrink();
        waiters::shrink();
        self.timers.shrink(self);
        self.maybe_abandoned.shrink(self);
        self.phase_queues.iter().for_each(Fifo::shrink);
        self.poll_queue.shrink();
        self.readiness.shrink();
        self.in_place.shrink();
    }
}
