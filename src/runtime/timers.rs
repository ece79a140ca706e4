//! Waits that fire at a time: by deadline, then in the order of arming.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::{Core, Wait, WaitKey};
use crate::clock::{NEVER, Tick};
use crate::runtime::observe::{Cause, Site};
use crate::sys::{CACHED_ITEMS, LOOKAHEAD};
use crate::util::{Deadlines, Fifo, Map};

/// A deadline and then a key, as one number so that they compare without a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Armed(i128);

impl Armed {
    #[inline(always)]
    fn new(deadline: Tick, key: WaitKey) -> Self {
        Self(i128::from(deadline) << 64 | i128::from(key.0))
    }

    #[inline(always)]
    fn deadline(self) -> Tick {
        (self.0 >> 64) as Tick
    }

    #[inline(always)]
    fn key(self) -> WaitKey {
        WaitKey(self.0 as u64)
    }
}

#[derive(Default)]
pub(crate) struct Timers {
    armed: RefCell<Deadlines<Armed>>,
    /// The batch of the current timers phase.
    due: Fifo<Armed>,
    /// The clock's reading at the start of the last timers phase.
    swept_at: Cell<Option<Tick>>,
    /// The [era](super::waits::Waits::era) of the keys in `armed`.
    era: Cell<u64>,
    /// The duration of the timer in each slot, kept only where timers run in batches.
    durations: RefCell<Map<u32, Tick>>,
    /// Whether on real time every timer waits for a poll as a timeout does. So it is on tokio,
    /// whose libraries make their timeouts of sleeps.
    pub(crate) all_follow_a_poll: Cell<bool>,
}

impl Timers {
    /// At least as many as are armed.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.armed.borrow().len() + self.due.len()
    }

    #[inline(always)]
    pub(crate) fn follow_a_poll(&self, core: &Core) -> bool {
        self.all_follow_a_poll.get() && !core.clock.is_paused()
    }

    /// Whether a timer outside the batch may be due at `now`.
    pub(crate) fn has_due(&self, now: Tick) -> bool {
        self.armed.borrow().first().is_some_and(|first| first.deadline() <= now)
    }

    /// Shows `visit` the rest of the batch, and returns false as soon as it does.
    pub(super) fn visit_due(&self, mut visit: impl FnMut(WaitKey) -> bool) -> bool {
        self.due.iter().all(|timer| visit(timer.key()))
    }

    /// Whether the next timer of the batch has the same duration as this one.
    pub(crate) fn is_next_as_long_as(&self, key: WaitKey) -> bool {
        let durations = self.durations.borrow();
        let duration = |key: WaitKey| durations.get(&key.slot());
        self.due.first().is_some_and(|next| duration(next.key()) == duration(key))
    }

    /// Whether a timer for `deadline` would have been the next to run in the last timers phase.
    pub(crate) fn has_passed(&self, deadline: Tick) -> bool {
        self.swept_at.get().is_some_and(|swept| deadline <= swept)
            && self.due.first().is_none_or(|next| deadline < next.deadline())
            && self.armed.borrow().first().is_none_or(|next| deadline < next.deadline())
    }

    /// Starts a timer that counts from `from`.
    #[inline(always)]
    pub(crate) fn start(
        &self,
        core: &Core,
        cause: Cause,
        site: Site,
        from: Tick,
        deadline: Tick,
    ) -> Wait {
        let (wait, key) = Wait::start(core, cause, site);
        self.arm(core, key, from, deadline);
        wait
    }

    /// Starts a timer for work of the loop's own, such as a pause between two attempts.
    pub(crate) fn start_rest(&self, core: &Core, span: Duration, site: Site) -> Wait {
        let now = core.clock.now();
        self.start(core, Cause::Timer, site, now, crate::clock::after(now, span))
    }

    /// What a timer that is given only a deadline counts from. Only batches need the true time.
    #[inline]
    pub(crate) fn batch_origin(core: &Core) -> Tick {
        if core.settings.batches { core.clock.now() } else { 0 }
    }

    /// Arms a timer of this loop anew, whether or not it has fired.
    #[inline(always)]
    pub(crate) fn restart(&self, core: &Core, wait: &Wait, from: Tick, deadline: Tick) {
        let slot = wait.slot(core);
        let key = core.waits.rearm(slot);
        self.forget(core, slot);
        self.arm(core, key, from, deadline);
    }

    #[inline(always)]
    fn arm(&self, core: &Core, mut key: WaitKey, from: Tick, deadline: Tick) {
        if core.settings.batches | core.tasks.observers.any() | (self.era.get() != core.waits.era())
        {
            key = self.prepare_to_arm(core, key, from, deadline);
        }
        if deadline != NEVER {
            self.armed.borrow_mut().push(Armed::new(deadline, key));
        }
    }

    #[cold]
    fn prepare_to_arm(&self, core: &Core, key: WaitKey, from: Tick, deadline: Tick) -> WaitKey {
        if core.settings.batches {
            self.durations.borrow_mut().insert(key.slot(), deadline.saturating_sub(from));
        }
        if let Some(hook) = core.schedule_hook().filter(|_| deadline != NEVER) {
            hook.note_timer(core, deadline, key);
        }
        if self.era.replace(core.waits.era()) == core.waits.era() {
            return key;
        }
        // The stamps have wrapped, and ties are broken by stamp: give out new ones in order.
        let mut old = self.armed.take();
        let mut live = Vec::new();
        while let Some(first) = old.first() {
            old.remove_first(first, true);
            live.extend(Some(first).filter(|_| core.waits.is_live(first.key())));
        }
        for timer in live {
            let key = core.waits.rearm(timer.key().slot());
            self.armed.borrow_mut().push(Armed::new(timer.deadline(), key));
        }
        core.waits.rearm(key.slot())
    }

    /// Notes that the key under which this slot's timer was armed has gone stale.
    #[inline]
    pub(super) fn forget(&self, core: &Core, slot: u32) {
        let mut armed = self.armed.borrow_mut();
        if armed.withdraw(|timer| timer.key().slot() == slot) {
            armed.purge(|timer| core.waits.is_live(timer.key()));
        }
    }

    /// The earliest deadline of any timer, whether or not it holds the loop.
    #[inline]
    pub(crate) fn next_deadline(&self, core: &Core) -> Option<Tick> {
        if let Some(timer) = self.due.first() {
            return Some(timer.deadline());
        }
        let mut armed = self.armed.borrow_mut();
        loop {
            let first = armed.first()?;
            if core.waits.is_live(first.key()) {
                return Some(first.deadline());
            }
            Self::remove_first(core, &mut armed, first, false);
        }
    }

    /// The deadline of every armed timer, in no order.
    pub(crate) fn deadlines(&self, core: &Core) -> Vec<(Tick, WaitKey)> {
        let armed = self.armed.borrow();
        let live = armed.iter().filter(|timer| core.waits.is_live(timer.key()));
        live.map(|timer| (timer.deadline(), timer.key())).collect()
    }

    /// Reads the clock and makes a batch of the timers that are due. Returns its size.
    ///
    /// A timeout for which the loop has not yet polled ends the batch: it and the timers behind
    /// it wait a turn, and so stay in order.
    #[inline(always)]
    pub(crate) fn take_due(&self, core: &Core) -> usize {
        let now = core.clock.now();
        let last_sweep = self.swept_at.replace(Some(now));
        let mut armed = self.armed.borrow_mut();
        while let Some(first) = armed.first().filter(|first| first.deadline() <= now) {
            let cause = core.waits.with_live(first.key(), |entry| entry.cause);
            // A sleep waits only one turn, since short `block_on` calls may never reach a poll phase.
            let follows_a_poll = cause == Some(Cause::Timeout)
                || self.follow_a_poll(core) && last_sweep < Some(first.deadline());
            if follows_a_poll && !core.poll_queue.may_time_out(first.deadline()) {
                break;
            }
            Self::remove_first(core, &mut armed, first, cause.is_some());
            if cause.is_some() {
                self.due.push(first);
            }
        }
        self.due.len()
    }

    /// Where timers outgrow the cache, this also starts to load those that come next: a wait's
    /// entry first, and a step later the task that it names.
    #[inline(always)]
    fn remove_first(core: &Core, armed: &mut Deadlines<Armed>, first: Armed, was_live: bool) {
        if let Some([soon, later]) = armed.remove_first(first, was_live)
            && armed.len() > CACHED_ITEMS
        {
            core.waits.prefetch(later.key());
            Self::prefetch_task(core, soon);
        }
    }

    #[inline(always)]
    fn prefetch_task(core: &Core, timer: Armed) {
        core.waits.info(timer.key()).inspect(|wait| core.tasks.prefetch(wait.task));
    }

    /// Takes the next timer of the batch.
    #[inline]
    pub(crate) fn next_due(&self, core: &Core) -> Option<WaitKey> {
        self.due.get(LOOKAHEAD).inspect(|soon| Self::prefetch_task(core, *soon));
        self.due.pop().map(Armed::key)
    }

    pub(super) fn shrink(&self, core: &Core) {
        let mut armed = self.armed.borrow_mut();
        armed.purge(|timer| core.waits.is_live(timer.key()));
        self.due.shrink();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;
    use std::time::Duration;

    use crate::runtime::current;

    #[test]
    fn ties_keep_their_order_when_the_stamps_wrap() {
        let order = Rc::new(RefCell::new(Vec::new()));
        crate::run(async {
            crate::time::pause();
            current::expect("", |core| core.waits.skip_armings((1 << 32) - 5));
            for number in 0..10 {
                let order = order.clone();
                crate::set_timeout(Duration::from_secs(1), move || order.borrow_mut().push(number));
            }
        });
        assert_eq!(*order.borrow(), Vec::from_iter(0..10));
    }
}
