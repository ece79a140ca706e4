//! Whether a paused clock may jump while descriptors are awaited.
//!
//! The clock may jump if the other end of each descriptor is this loop's too, and nothing is on its
//! way between them. Nothing here runs until the clock is paused. Then a [`Census`] matches the ends
//! by name, and before each jump looks only at those that have been used since the last.

#[cfg(feature = "net")]
mod identity;

use std::cell::RefCell;

use super::{Direction, Readiness, Source};
use crate::runtime::Core;
use crate::runtime::remote::Message;
use crate::sys::Descriptor;
use crate::util::{self, Map, Pages};

/// What kind of descriptor this is, as far as the way to find its other end goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Peer {
    /// The other end takes real time, as a child or a terminal does.
    Outside,
    /// There is no other end in particular, as for datagrams.
    Nobody,
    TcpStream,
    TcpListener,
    UnixStream,
    UnixListener,
    PipeSender,
    PipeReceiver,
    /// One of two ends that were made together, whose names differ in the lowest bit.
    Twin(u64),
}

/// How a descriptor is connected. Names are hashes, which both ends can work out.
#[derive(Clone, Copy, Debug)]
enum Link {
    Listener {
        name: u64,
    },
    End {
        name: u64,
        peer: u64,
        /// The listeners in whose backlog the peer may be.
        listeners: [Option<u64>; 2],
        /// If sending takes time: waits briefly for what the first descriptor has sent to reach
        /// the second, and says whether some has yet to.
        is_in_flight: Option<fn(&Descriptor, &Descriptor) -> bool>,
    },
    /// The other end is surely not ours.
    Stranger,
}

impl Link {
    /// Also readies the descriptor for virtual time. Gives `None` if the link cannot be told yet.
    fn of(source: &Source) -> Option<Self> {
        match source.peer {
            Peer::Twin(name) => Some(Self::between(name, name ^ 1)),
            #[cfg(feature = "net")]
            peer => source.descriptor.with_open(|open| identity::identify(peer, open)).flatten(),
            #[cfg(not(feature = "net"))]
            _ => Some(Self::Stranger),
        }
    }

    fn between(name: u64, peer: u64) -> Self {
        Self::End { name, peer, listeners: [None; 2], is_in_flight: None }
    }

    fn name(self) -> Option<u64> {
        match self {
            Self::Listener { name } | Self::End { name, .. } => Some(name),
            Self::Stranger => None,
        }
    }
}

/// What the census knows of one descriptor.
#[derive(Default)]
struct Record {
    link: Option<Link>,
    is_suspect: bool,
    /// The peer has been seen, so it is in no backlog.
    has_met_peer: bool,
    /// The poll phase in which its shared waits were interrupted, to see whether they would be
    /// started again.
    interrupted_in: Option<u32>,
}

type Sources = Pages<Source>;

/// Descriptors go by their slots in [`Sources`].
#[derive(Default)]
struct Census {
    records: Map<u32, Record>,
    /// Whether the fields below follow from the records.
    is_current: bool,
    /// The slots that go by each name: several, if a descriptor was duplicated.
    names: Map<u64, Vec<u32>>,
    /// The slots that could not be named.
    unnamed: Vec<u32>,
    /// Whether anything has happened since those were last tried.
    may_name_more: bool,
    /// Every slot that may stand for real work. Some may be stale.
    suspects: Vec<u32>,
}

impl Census {
    fn recount(&mut self, sources: &Sources) {
        *self = Self {
            records: std::mem::take(&mut self.records),
            is_current: true,
            ..Self::default()
        };
        for (slot, source) in sources.iter() {
            self.record(slot).is_suspect = false;
            self.enrol(source);
            self.suspect(slot);
        }
    }

    fn record(&mut self, slot: u32) -> &mut Record {
        self.records.entry(slot).or_default()
    }

    fn named(&self, name: u64) -> &[u32] {
        self.names.get(&name).map_or(&[], Vec::as_slice)
    }

    fn enrol(&mut self, source: &Source) {
        if source.has_left {
            return;
        }
        let known = &mut self.record(source.slot).link;
        *known = known.or_else(|| Link::of(source));
        let Some(link) = *known else { return self.unnamed.push(source.slot) };
        if let Some(name) = link.name().filter(|name| !self.named(*name).contains(&source.slot)) {
            self.names.entry(name).or_default().push(source.slot);
        }
        if let Link::End { peer, .. } = link {
            for peer in self.named(peer).to_vec() {
                self.record(peer).has_met_peer = true;
                self.record(source.slot).has_met_peer = true;
            }
        }
    }

    fn strike(&mut self, slot: u32) {
        match self.records.remove(&slot).and_then(|record| record.link) {
            // Anybody may have counted on its backlog.
            Some(Link::Listener { .. }) => self.is_current = false,
            Some(Link::End { name, peer, .. }) if self.is_current => {
                let mut slots = self.names.remove(&name).unwrap_or_default();
                slots.retain(|other| *other != slot);
                self.names.extend((!slots.is_empty()).then_some((name, slots)));
                self.named(peer).to_vec().into_iter().for_each(|peer| self.suspect(peer));
            }
            _ => {}
        }
    }

    fn suspect(&mut self, slot: u32) {
        self.may_name_more = true;
        if !std::mem::replace(&mut self.record(slot).is_suspect, true) {
            self.suspects.push(slot);
        }
    }

    /// Returns whether there was anything to try.
    fn name_the_rest(&mut self, sources: &Sources) -> bool {
        let is_worthwhile = std::mem::take(&mut self.may_name_more) && !self.unnamed.is_empty();
        if is_worthwhile {
            let mut slots = std::mem::take(&mut self.unnamed);
            util::sort_by(&mut slots, Ord::cmp);
            slots.dedup();
            slots.into_iter().filter_map(|slot| sources.get(slot)).for_each(|it| self.enrol(it));
        }
        is_worthwhile
    }

    /// The slot of a descriptor on which real work is awaited.
    fn find_real_work(&mut self, core: &Core, sources: &Sources) -> Option<u32> {
        while let Some(&slot) = self.suspects.last() {
            if self.records.get(&slot).is_some_and(|record| record.is_suspect) {
                if sources.get(slot).is_some_and(|it| self.is_real_work(core, sources, it)) {
                    if self.name_the_rest(sources) {
                        continue;
                    }
                    return Some(slot);
                }
                self.record(slot).is_suspect = false;
            }
            self.suspects.pop();
        }
        None
    }

    /// Whether something is awaited from this descriptor, or by its peer, that takes real time.
    fn is_real_work(&self, core: &Core, sources: &Sources, source: &Source) -> bool {
        let (is_awaited, record) =
            (source.awaited(core).contains(&true), &self.records[&source.slot]);
        let named = |name| self.named(name).iter().filter_map(|slot| sources.get(*slot));
        let (peer, listeners, is_in_flight) = match (source.peer, record.link) {
            (Peer::Nobody, _) | (_, Some(Link::Listener { .. })) => return false,
            (_, Some(Link::End { peer, listeners, is_in_flight, .. })) => {
                (peer, listeners, is_in_flight)
            }
            (_, Some(Link::Stranger) | None) => return is_awaited,
        };
        if let Some(peer) = named(peer).next() {
            return is_in_flight.is_some_and(|is_in_flight| {
                [(source, peer), (peer, source)].into_iter().any(|(from, to)| {
                    let is_expected = to.sides[Direction::Read as usize].is_awaited(core);
                    is_expected && is_in_flight(&from.descriptor, &to.descriptor)
                        || is_due(core, to)
                })
            });
        }
        let mut listeners = listeners.into_iter().flatten().flat_map(named);
        let backlog = listeners.find(|listener| listener.descriptor.is_ready([true, false]));
        match backlog.filter(|_| !record.has_met_peer) {
            Some(listener) => is_due(core, listener) || is_due(core, source),
            None => is_awaited,
        }
    }
}

/// Whether a wait will end at the next poll, because something has arrived since the last.
fn is_due(core: &Core, source: &Source) -> bool {
    let awaited = source.awaited(core);
    // An edge-triggered descriptor may be ready without ever being reported again.
    source.trigger == crate::sys::Trigger::Level
        && awaited.contains(&true)
        && source.descriptor.is_ready(awaited)
}

/// The census, which exists only once the clock has been paused.
#[derive(Default)]
pub(super) struct Peers(RefCell<Option<Box<Census>>>);

impl Peers {
    fn with_census<R>(&self, of: &Readiness, f: impl FnOnce(&mut Census, &Sources) -> R) -> R {
        let (sources, mut census) = (of.sources.borrow(), self.0.borrow_mut());
        let census = census.get_or_insert_default();
        if !census.is_current {
            census.recount(&sources);
        }
        f(census, &sources)
    }

    pub(super) fn clear(&self) {
        self.0.take();
    }

    /// Catches up with all that happened while the clock ran.
    pub(super) fn recount(&self, readiness: &Readiness) {
        self.0.borrow_mut().get_or_insert_default().recount(&readiness.sources.borrow());
    }

    /// A descriptor is no longer this loop's.
    #[inline]
    pub(super) fn forget(&self, slot: u32) {
        if let Some(census) = &mut *self.0.borrow_mut() {
            census.strike(slot);
        }
    }

    /// A descriptor has joined this loop, is awaited, or has sent something.
    #[inline]
    pub(super) fn note_activity(&self, core: &Core, slot: u32) {
        if core.clock.is_paused() {
            self.note_activity_while_paused(core, slot);
        }
    }

    #[cold]
    fn note_activity_while_paused(&self, core: &Core, slot: u32) {
        self.with_census(&core.readiness, |census, sources| {
            if !census.records.contains_key(&slot) {
                sources.get(slot).into_iter().for_each(|source| census.enrol(source));
            }
            census.suspect(slot);
        });
    }

    /// Whether something is awaited that takes real time.
    ///
    /// The wait of a `poll_*` method outlives a future that is dropped, as by a timeout, and must
    /// not then hold the clock. So that wait is interrupted, and counts only if it is started again
    /// at once.
    pub(super) fn awaits_outsider(&self, core: &Core) -> bool {
        self.with_census(&core.readiness, |census, sources| {
            let Some(slot) = census.find_real_work(core, sources) else { return false };
            let (round, interrupted_in) =
                (core.poll_queue.round(), &mut census.record(slot).interrupted_in);
            let is_shared =
                |source: &Source| source.sides.iter().any(|side| side.shared.is_of(core));
            if *interrupted_in != Some(round.wrapping_sub(1))
                && sources.get(slot).is_some_and(is_shared)
            {
                *interrupted_in = Some(round);
                let interrupt = move |core: &Core| core.readiness.interrupt_shared_waits(slot);
                core.remote.post(Message::Call(Box::new(interrupt)));
            }
            true
        })
    }
}
