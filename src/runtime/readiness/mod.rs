//! Waits that fire when a descriptor is ready.
//!
//! Descriptors are watched level-triggered, so no readiness can be lost. One enters the poller
//! when it is first waited for, and leaves when it is reported and nobody waits any more.
#![cfg_attr(not(all(unix, feature = "net")), allow(dead_code, reason = "much is for sockets"))]

mod hints;
mod peers;
mod registered;

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "net")]
pub(crate) use peers::Link;
pub(crate) use peers::Peer;
pub(crate) use registered::{Registered, with_loop};

use super::{Core, Wait, WaitKey};
use crate::runtime::remote::Message;
use crate::sys::{Descriptor, Events, Interest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

#[derive(Default)]
struct Side {
    /// Some may be stale.
    waiting: Vec<WaitKey>,
    /// The wait of `poll_*` methods, which have no future to keep one in.
    shared: Wait,
    silence: hints::Silence,
}

impl Side {
    fn live_waits(&self, core: &Core) -> impl Iterator<Item = WaitKey> {
        self.waiting.iter().copied().filter(|key| core.waits.is_live(*key))
    }

    fn is_awaited(&self, core: &Core) -> bool {
        self.live_waits(core).next().is_some()
    }

    /// The shared wait may stand in another queue, as when the budget has run out.
    fn is_idle(&self, core: &Core) -> bool {
        let has_fired = || core.waits.with_slot(self.shared.slot(core), |entry| entry.fired);
        !self.is_awaited(core) && (!self.shared.is_of(core) || has_fired())
    }
}

/// What one loop knows of a descriptor.
struct Source {
    descriptor: Arc<Descriptor>,
    peer: Peer,
    watched: Interest,
    sides: [Side; 2],
    /// Which of its arrivals at a loop was the latest at this one.
    arrival: usize,
    /// Another loop has used it since.
    has_left: bool,
    /// What a paused clock has found out about it.
    standing: Option<Box<peers::Standing>>,
}

impl Source {
    fn awaited(&self, core: &Core) -> Interest {
        self.sides.each_ref().map(|side| side.is_awaited(core))
    }
}

#[derive(Default)]
pub(crate) struct Readiness {
    /// By the descriptors' keys.
    sources: RefCell<Vec<Option<Source>>>,
    /// How many are in the poller.
    watched: Cell<usize>,
    events: RefCell<Events>,
    /// Counts poll phases, and wraps.
    round: Cell<u32>,
    /// Counts calls of `run`, `block_on`, `enter` and `turn`, and wraps.
    call: Cell<u32>,
    /// Counts the times that a descriptor was said to be writable without a wait.
    writable_at_once: Cell<u32>,
    /// Kept only while the clock is paused.
    census: RefCell<Option<peers::Census>>,
}

impl Readiness {
    #[inline(always)]
    pub(crate) fn is_watching(&self) -> bool {
        self.watched.get() > 0
    }

    #[inline(always)]
    pub(crate) fn begin_call(&self) {
        self.call.set(self.call.get().wrapping_add(1));
    }

    /// Called as each poll phase begins.
    #[inline(always)]
    pub(crate) fn begin_round(&self) {
        self.round.set(self.round.get().wrapping_add(1));
    }

    /// How many open descriptors the loop knows.
    pub(crate) fn count(&self) -> usize {
        self.sources.borrow().iter().flatten().filter(|source| source.descriptor.is_open()).count()
    }

    pub(super) fn clear(&self) {
        self.census.take();
        drop(self.sources.take());
    }

    /// Drops what is known of a descriptor that has been closed.
    fn forget(&self, key: usize) {
        self.remove_if(key, |source| !source.descriptor.is_open());
    }

    fn remove_if(&self, key: usize, condition: impl FnOnce(&mut Source) -> bool) {
        let source =
            self.sources.borrow_mut().get_mut(key).and_then(|slot| slot.take_if(condition));
        let Some(mut source) = source else { return };
        if source.watched.contains(&true) {
            self.watched.set(self.watched.get() - 1);
        }
        self.strike_from_census(key, source.standing.take());
    }
}

impl Core {
    fn watch(&self, source: &mut Source, direction: Direction, on: bool) -> io::Result<()> {
        let mut interest = source.watched;
        interest[direction as usize] = on;
        if interest == source.watched {
            return Ok(());
        }
        // Nearly everything is writable, so an interest that is left over would be reported
        // next, and cost a second call to take back.
        let writing = Direction::Write as usize;
        if direction == Direction::Read && !source.sides[writing].is_awaited(self) {
            interest[writing] = false;
        }
        self.set_interest(source, interest)
    }

    fn set_interest(&self, source: &mut Source, interest: Interest) -> io::Result<()> {
        if interest != source.watched {
            source.descriptor.set_interest(self.remote.poller()?, interest)?;
            let count = |interest: Interest| usize::from(interest.contains(&true));
            let watched = &self.readiness.watched;
            watched.set(watched.get() + count(interest) - count(source.watched));
            source.watched = interest;
        }
        Ok(())
    }

    /// Another loop has taken up a descriptor that this one knows. The news may be out of date.
    fn hand_over(&self, descriptor: &Arc<Descriptor>, arrival: usize) {
        let key = descriptor.key();
        let (mut shared, mut standing) = ([Wait::IDLE; 2], None);
        self.readiness.remove_if(key, |source| {
            if !Arc::ptr_eq(&source.descriptor, descriptor) || source.arrival > arrival {
                return false;
            }
            let is_idle = source.sides.iter().all(|side| side.is_idle(self));
            if is_idle && self.set_interest(source, [false; 2]).is_ok() {
                return true;
            }
            source.has_left = true;
            standing = source.standing.take();
            shared = source.sides.each_mut().map(|side| std::mem::take(&mut side.shared));
            false
        });
        self.readiness.strike_from_census(key, standing);
        // These may have been abandoned. Whoever still wants one starts it again.
        shared.iter_mut().for_each(Wait::interrupt);
    }

    /// Waits on the poller, and lands the waits of each ready descriptor.
    #[inline(always)]
    pub(crate) fn poll_descriptors(&self, timeout: Option<Duration>) -> io::Result<()> {
        let (events, watched) = (&mut self.readiness.events.borrow_mut(), &self.readiness.watched);
        self.remote
            .poller()?
            .wait(events, watched.get(), timeout, |key, ready| self.land_ready(key, ready))
    }

    #[inline(never)]
    fn land_ready(&self, key: usize, ready: Interest) {
        let mut sources = self.readiness.sources.borrow_mut();
        let Some(Some(source)) = sources.get_mut(key) else { return };
        let mut landed = self.landed.borrow_mut();
        let mut is_wanted = |direction: Direction| {
            if !ready[direction as usize] {
                return source.watched[direction as usize];
            }
            let Side { waiting, silence, .. } = &mut source.sides[direction as usize];
            *silence = hints::Silence::default();
            let before = landed.len();
            for &key in waiting.iter() {
                if self.waits.is_live(key) {
                    landed.push_back(Message::Fire(key));
                }
            }
            waiting.clear();
            source.watched[direction as usize] && landed.len() > before
        };
        let interest = [is_wanted(Direction::Read), is_wanted(Direction::Write)];
        // This fails only for a descriptor that was closed behind our back.
        let _ = self.set_interest(source, interest);
    }
}
