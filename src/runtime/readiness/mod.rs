//! Waits that fire when a descriptor is ready.
//!
//! Descriptors are watched level-triggered, so no readiness can be lost. A descriptor enters the
//! poller when it is waited for or drained, and leaves when it is reported and nobody waits.
//!
//! The system may call a descriptor ready although operations still block: for urgent data, an
//! error queue or a shut-down datagram socket. After such a false alarm the descriptor is watched
//! edge-triggered, so that the loop sleeps until something changes.
#![cfg_attr(not(all(unix, feature = "net")), allow(dead_code, reason = "much is for sockets"))]

mod attempts;
mod peers;
mod registered;

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use attempts::Outcome;
pub(crate) use peers::Peer;
pub(crate) use registered::{Registered, with_loop};

use super::in_place::Repeats;
use super::remote::Message;
use super::{Core, Wait, WaitKey};
use crate::sys::{Descriptor, Events, Interest, Report, Trigger};
use crate::util::{Fifo, Pages};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

impl Direction {
    fn interest(self) -> Interest {
        [self == Self::Read, self == Self::Write]
    }
}

/// What the loop last learnt of one direction of a descriptor.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Unknown,
    /// The poller has reported readiness, and no operation has been tried since.
    Reported,
    /// An operation would block.
    Drained,
    /// Drained, although the poller has reported readiness.
    FalseAlarm,
}

/// One direction of a [`Source`].
#[derive(Default)]
struct Side {
    status: Status,
    /// The call into the loop in which `status` was set.
    call: u32,
    /// The waits for this direction. Some may be stale.
    waiting: Vec<WaitKey>,
    /// The wait of `poll_*` methods, which have no future to keep one in.
    shared: Wait,
    pending_polls: Repeats,
}

impl Side {
    #[inline]
    fn is_drained(&self) -> bool {
        matches!(self.status, Status::Drained | Status::FalseAlarm)
    }

    fn is_awaited(&self, core: &Core) -> bool {
        self.waiting.iter().any(|key| core.waits.is_live(*key))
    }

    /// The shared wait may stand in another queue, as when the budget has run out.
    fn is_idle(&self, core: &Core) -> bool {
        !self.is_awaited(core) && (!self.shared.is_of(core) || self.shared.has_fired_on(core))
    }
}

/// What one loop knows of a descriptor.
struct Source {
    /// The source's place in the table, and the key of its events.
    slot: u32,
    descriptor: Arc<Descriptor>,
    peer: Peer,
    watched: Interest,
    trigger: Trigger,
    sides: [Side; 2],
    /// Whether taking an error or urgent data would block, as far as is known since the last report.
    has_no_exception: bool,
    /// Whether the slot is in [`Readiness::drained`].
    is_listed: bool,
    /// How often the descriptor had moved between loops when it last came to this one.
    arrival: usize,
    /// Another loop has used the descriptor since.
    has_left: bool,
    unread: Option<Box<attempts::Unread>>,
}

impl Source {
    #[inline(always)]
    fn side(&mut self, direction: Direction) -> &mut Side {
        &mut self.sides[direction as usize]
    }

    #[inline]
    fn is_in_poller(&self) -> bool {
        self.watched.contains(&true) && self.descriptor.simulated().is_none()
    }

    fn awaited(&self, core: &Core) -> Interest {
        self.sides.each_ref().map(|side| side.is_awaited(core))
    }
}

#[derive(Default)]
pub(crate) struct Readiness {
    sources: RefCell<Pages<Source>>,
    /// How many sources are in the poller.
    watched: Cell<usize>,
    /// The slots that were drained while not in the poller. They enter it only when the loop next
    /// polls, since many are closed before that.
    drained: Fifo<u32>,
    events: RefCell<Events>,
    /// Counts calls of `run`, `block_on`, `enter` and `turn`, and wraps. A call may end before its
    /// poll phase, so the next does not take anything to be drained.
    call: Cell<u32>,
    /// Counts the times that a descriptor was said to be writable without a wait.
    writable_at_once: Cell<u32>,
    peers: peers::Peers,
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

    #[inline(always)]
    pub(super) fn call(&self) -> u32 {
        self.call.get()
    }

    /// How many open descriptors the loop knows.
    pub(crate) fn count(&self) -> usize {
        self.sources.borrow().iter().filter(|(_, source)| source.descriptor.is_open()).count()
    }

    pub(super) fn clear(&self) {
        self.peers.clear();
        drop(self.sources.take());
    }

    pub(super) fn shrink(&self) {
        self.sources.borrow_mut().shrink();
        self.drained.shrink();
    }

    /// Returns the descriptor's slot.
    fn insert(&self, descriptor: Arc<Descriptor>, peer: Peer) -> u32 {
        let mut sources = self.sources.borrow_mut();
        let slot = sources.insert(Source {
            slot: 0,
            descriptor,
            peer,
            watched: [false; 2],
            trigger: Trigger::Level,
            sides: Default::default(),
            has_no_exception: false,
            is_listed: false,
            arrival: 0,
            has_left: false,
            unread: None,
        });
        sources.get_mut(slot).expect("it was inserted just now").slot = slot;
        slot
    }

    /// Drops what is known of a descriptor that has been closed.
    fn forget(&self, slot: u32) {
        self.remove_if(slot, |source| !source.descriptor.is_open());
    }

    fn remove_if(&self, slot: u32, condition: impl FnOnce(&mut Source) -> bool) {
        if !self.sources.borrow_mut().get_mut(slot).is_some_and(condition) {
            return;
        }
        // Dropped outside the borrow, since its shared waits may own wakers.
        let source = self.sources.borrow_mut().remove(slot);
        self.watched.set(self.watched.get() - usize::from(source.is_in_poller()));
        self.peers.forget(slot);
    }

    /// Another loop has taken up a descriptor that this one knows. The message may be out of date.
    fn hand_over(&self, core: &Core, slot: u32, descriptor: &Arc<Descriptor>, arrival: usize) {
        let mut is_in_use = false;
        self.remove_if(slot, |source| {
            if !Arc::ptr_eq(&source.descriptor, descriptor) || source.arrival > arrival {
                return false;
            }
            is_in_use = !source.sides.iter().all(|side| side.is_idle(core))
                || self.set_interest(core, source, [false; 2], Trigger::Level).is_err();
            source.has_left = true;
            !is_in_use
        });
        if is_in_use {
            self.peers.forget(slot);
            self.interrupt_shared_waits(slot);
        }
    }

    /// A shared wait outlives a future that is dropped. Whoever still wants one starts it again.
    fn interrupt_shared_waits(&self, slot: u32) {
        let take = |source: &mut Source| {
            source.sides.each_mut().map(|side| std::mem::take(&mut side.shared))
        };
        let waits = self.sources.borrow_mut().get_mut(slot).map(take);
        waits.into_iter().flatten().for_each(|mut wait| wait.interrupt());
    }

    #[inline]
    fn watch(
        &self,
        core: &Core,
        source: &mut Source,
        direction: Direction,
        trigger: Trigger,
    ) -> io::Result<()> {
        let mut interest = source.watched;
        if std::mem::replace(&mut interest[direction as usize], true) && trigger == source.trigger {
            return Ok(());
        }
        // Nearly everything is writable, so an interest that is left over would be reported
        // next, and cost a second call to take back.
        let writing = source.side(Direction::Write);
        if direction == Direction::Read && !writing.is_drained() && !writing.is_awaited(core) {
            interest[Direction::Write as usize] = false;
        }
        self.set_interest(core, source, interest, trigger)
    }

    fn set_interest(
        &self,
        core: &Core,
        source: &mut Source,
        interest: Interest,
        trigger: Trigger,
    ) -> io::Result<()> {
        if (interest, trigger) != (source.watched, source.trigger) {
            let (key, before) = (source.slot as usize, source.is_in_poller());
            match source.descriptor.simulated() {
                Some(socket) => socket.set_interest(key, interest, trigger)?,
                None => source.descriptor.set_interest(core.poller()?, key, interest, trigger)?,
            }
            (source.watched, source.trigger) = (interest, trigger);
            self.watched
                .set(self.watched.get() + usize::from(source.is_in_poller()) - usize::from(before));
        }
        Ok(())
    }

    /// Returns whether any descriptor is in the poller.
    #[inline(always)]
    pub(super) fn prepare_to_poll(&self, core: &Core) -> bool {
        if !self.drained.is_empty() {
            self.watch_drained(core);
        }
        self.is_watching()
    }

    #[inline(never)]
    fn watch_drained(&self, core: &Core) {
        let mut sources = self.sources.borrow_mut();
        while let Some(slot) = self.drained.pop() {
            let Some(source) = sources.get_mut(slot) else { continue };
            source.is_listed = false;
            for direction in [Direction::Read, Direction::Write] {
                if source.side(direction).is_drained()
                    && !source.watched[direction as usize]
                    && self.watch(core, source, direction, Trigger::Level).is_err()
                {
                    source.side(direction).status = Status::Unknown;
                }
            }
        }
    }

    /// Waits on the poller, and moves the waits of each ready descriptor to the poll queue.
    #[inline(always)]
    pub(super) fn poll(&self, core: &Core, timeout: Option<Duration>) {
        let (events, report) = (&mut self.events.borrow_mut(), |report| self.report(core, report));
        (core.poller())
            .and_then(|poller| poller.wait(events, self.watched.get(), timeout, report))
            .expect("phaseloop could not wait for I/O");
    }

    /// Moves the waits of a descriptor that is ready to the poll queue.
    #[inline(never)]
    pub(crate) fn report(&self, core: &Core, report: Report) {
        let mut sources = self.sources.borrow_mut();
        let Some(source) = sources.get_mut(report.key as u32) else { return };
        source.has_no_exception = false;
        let mut interest = source.watched;
        for index in (0..2).filter(|index| report.ready[*index]) {
            let (side, queued) = (&mut source.sides[index], core.poll_queue.len());
            let live = side.waiting.drain(..).filter(|key| core.waits.is_live(*key));
            core.poll_queue.extend(live.map(Message::Fire));
            interest[index] &= core.poll_queue.len() > queued;
            side.status = Status::Reported;
        }
        // Whoever awaits urgent data has been told. A plain `readable` must not be told for ever.
        if report.is_urgent && interest[0] && source.descriptor.is_only_urgent() {
            source.side(Direction::Read).status = Status::FalseAlarm;
        }
        // This fails only for a descriptor that was closed behind our back.
        let _ = self.set_interest(core, source, interest, source.trigger);
    }

    /// Whether a paused clock has to keep real time for a descriptor.
    #[inline]
    pub(super) fn awaits_outside_peer(&self, core: &Core) -> bool {
        self.is_watching() && self.peers.awaits_outsider(core)
    }

    /// To be called when the clock is paused.
    pub(crate) fn note_pause(&self) {
        self.peers.recount(self);
    }
}
