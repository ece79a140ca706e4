//! Whether a paused clock may jump while descriptors are awaited.
//!
//! It may, if the other end of each is this loop's too and nothing is on its way between them.
//! Nothing here runs until the clock is paused. Then a [`Census`] matches the ends by name, and
//! before each jump looks only at those that have been used since the last.

use std::collections::HashMap;

use super::{Direction, Readiness, Source};
use crate::runtime::Core;
use crate::runtime::remote::Message;
use crate::sys::{Borrowed, Descriptor};

/// What is behind a descriptor.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Peer {
    /// Something that takes real time.
    Outside,
    /// Nothing in particular, as for datagrams.
    Nobody,
    /// A connection or a listener. The function also readies it for virtual time, and gives
    /// `None` if it cannot tell yet.
    Ask(fn(Borrowed<'_>) -> Option<Link>),
    /// One of two ends that were made together, whose names differ in the lowest bit.
    Twin(u64),
}

/// Names are hashes, which both ends can work out.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Link {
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
    pub(crate) fn between(name: u64, peer: u64) -> Self {
        Self::End { name, peer, listeners: [None; 2], is_in_flight: None }
    }

    fn name(self) -> Option<u64> {
        match self {
            Self::Listener { name } | Self::End { name, .. } => Some(name),
            Self::Stranger => None,
        }
    }
}

/// One descriptor's part of the census.
#[derive(Default)]
pub(super) struct Standing {
    link: Option<Link>,
    is_suspect: bool,
    /// The peer has been seen, so it is in no backlog.
    has_met_peer: bool,
    /// The round in which its waiters were woken to see whether they would wait again.
    questioned_in: Option<u32>,
}

#[derive(Default)]
pub(super) struct Census {
    /// The keys that go by each name: several, if a descriptor was duplicated.
    names: HashMap<u64, Vec<usize>>,
    /// The keys that could not be named.
    unnamed: Vec<usize>,
    /// Whether anything has happened since those were last tried.
    may_name_more: bool,
    /// Every key that may stand for real work. Some may be stale.
    suspects: Vec<usize>,
}

type Sources = [Option<Source>];

fn standing(sources: &mut Sources, key: usize) -> Option<&mut Standing> {
    Some(sources.get_mut(key)?.as_mut()?.standing.get_or_insert_default())
}

impl Census {
    fn take(sources: &mut Sources) -> Self {
        let mut census = Self::default();
        for key in 0..sources.len() {
            if let Some(standing) = standing(sources, key) {
                standing.is_suspect = false;
                census.enrol(sources, key);
                census.suspect(sources, key);
            }
        }
        census
    }

    fn named(&self, name: u64) -> &[usize] {
        self.names.get(&name).map_or(&[], Vec::as_slice)
    }

    fn enrol(&mut self, sources: &mut Sources, key: usize) {
        let Some(source) = sources[key].as_mut().filter(|source| !source.has_left) else { return };
        let known = &mut source.standing.get_or_insert_default().link;
        *known = known.or_else(|| match source.peer {
            Peer::Ask(ask) => source.descriptor.with_open(ask).flatten(),
            Peer::Twin(name) => Some(Link::between(name, name ^ 1)),
            Peer::Outside | Peer::Nobody => Some(Link::Stranger),
        });
        let Some(link) = *known else { return self.unnamed.push(key) };
        if let Some(name) = link.name().filter(|name| !self.named(*name).contains(&key)) {
            self.names.entry(name).or_default().push(key);
        }
        if let Link::End { peer, .. } = link {
            for key in self.named(peer).iter().flat_map(|peer| [key, *peer]) {
                standing(sources, key).expect("it has a name").has_met_peer = true;
            }
        }
    }

    fn suspect(&mut self, sources: &mut Sources, key: usize) {
        self.may_name_more = true;
        if standing(sources, key).is_some_and(|it| !std::mem::replace(&mut it.is_suspect, true)) {
            self.suspects.push(key);
        }
    }

    /// Returns whether it tried.
    fn name_the_rest(&mut self, sources: &mut Sources) -> bool {
        let is_worthwhile = std::mem::take(&mut self.may_name_more) && !self.unnamed.is_empty();
        if is_worthwhile {
            let mut keys = std::mem::take(&mut self.unnamed);
            keys.sort_unstable();
            keys.dedup();
            keys.into_iter().for_each(|key| self.enrol(sources, key));
        }
        is_worthwhile
    }

    /// Whether something is awaited from this descriptor, or by its peer, that takes real time.
    fn is_real_work(&self, core: &Core, sources: &Sources, source: &Source) -> bool {
        let is_awaited = source.awaited(core).contains(&true);
        let standing = source.standing.as_ref().expect("a suspect has a standing");
        let named = |name| self.named(name).iter().filter_map(|key| sources[*key].as_ref());
        let (peer, listeners, is_in_flight) = match (source.peer, standing.link) {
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
        match backlog.filter(|_| !standing.has_met_peer) {
            Some(listener) => is_due(core, listener) || is_due(core, source),
            None => is_awaited,
        }
    }
}

/// Whether a wait will end at the next look, because something has arrived since the last.
fn is_due(core: &Core, source: &Source) -> bool {
    let awaited = source.awaited(core);
    awaited.contains(&true) && source.descriptor.is_ready(awaited)
}

impl Readiness {
    /// A descriptor is no longer this loop's.
    #[inline]
    pub(super) fn strike_from_census(&self, key: usize, standing: Option<Box<Standing>>) {
        let Some(link) = standing.and_then(|standing| standing.link) else { return };
        let mut slot = self.census.borrow_mut();
        let Some(census) = slot.as_mut() else { return };
        match link {
            // Anybody may have counted on its backlog.
            Link::Listener { .. } => *slot = None,
            Link::End { name, peer, .. } => {
                let mut keys = census.names.remove(&name).unwrap_or_default();
                keys.retain(|other| *other != key);
                census.names.extend((!keys.is_empty()).then_some((name, keys)));
                for key in census.named(peer).to_vec() {
                    census.suspect(&mut self.sources.borrow_mut(), key);
                }
            }
            Link::Stranger => {}
        }
    }
}

impl Core {
    fn with_census<R>(&self, f: impl FnOnce(&mut Census, &mut Sources) -> R) -> R {
        let mut sources = self.readiness.sources.borrow_mut();
        let mut census = self.readiness.census.borrow_mut();
        f(census.get_or_insert_with(|| Census::take(&mut sources)), &mut sources)
    }

    /// To be called when the clock is paused, since no census is kept while it runs.
    pub(crate) fn retake_census(&self) {
        self.readiness.census.take();
        self.with_census(|_, _| ());
    }

    /// A descriptor has joined this loop, is awaited, or has sent something.
    #[inline]
    pub(super) fn note_activity(&self, key: usize) {
        if self.clock.is_paused() {
            self.note_in_census(key);
        }
    }

    #[cold]
    fn note_in_census(&self, key: usize) {
        self.with_census(|census, sources| {
            if sources[key].as_ref().is_some_and(|source| source.standing.is_none()) {
                census.enrol(sources, key);
            }
            census.suspect(sources, key);
        });
    }

    /// Whether a paused clock has to wait in real time.
    #[inline]
    pub(crate) fn awaits_real_work(&self) -> bool {
        self.waits.has_real_work() || self.readiness.is_watching() && self.awaits_a_peer()
    }

    fn awaits_a_peer(&self) -> bool {
        self.with_census(|census, sources| {
            while let Some(&key) = census.suspects.last() {
                if standing(sources, key).is_some_and(|standing| standing.is_suspect) {
                    let source = sources[key].as_ref().expect("it has a standing");
                    if census.is_real_work(self, sources, source) {
                        if census.name_the_rest(sources) {
                            continue;
                        }
                        self.question(sources[key].as_mut().expect("it has a standing"));
                        return true;
                    }
                    standing(sources, key).expect("it has a standing").is_suspect = false;
                }
                census.suspects.pop();
            }
            false
        })
    }

    /// The wait of a `poll_*` method outlives a future that is dropped, as by a timeout, and must
    /// not then hold the clock. So it is fired, and counts only if it is started again at once.
    fn question(&self, source: &mut Source) {
        let round = self.readiness.round.get();
        let questioned_in = &mut source.standing.get_or_insert_default().questioned_in;
        if *questioned_in == Some(round.wrapping_sub(1)) {
            return;
        }
        *questioned_in = Some(round);
        for side in source.sides.iter().filter(|side| side.shared.is_of(self)) {
            let shared = side.live_waits(self).find(|key| key.slot() == side.shared.slot(self));
            shared.into_iter().for_each(|key| self.remote.post(Message::Fire(key)));
        }
    }
}
