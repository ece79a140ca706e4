//! The points at which an exploration may inflict a fault, and which faults each one allows.
//!
//! There is a point before each poll of a task, and before each send and disk operation. The
//! explorer answers with a kind and a number, from which [`inflict`] works out the rest.

mod disk;
mod inflict;
mod options;
mod variation;

pub(super) use disk::{DiskFault, DiskStep};
pub use options::Faults;

use super::fault::FaultId;
use super::network::{HostId, SendFault, SocketId};
use super::world::{Status, World};
use crate::runtime::observe::Site;
use crate::runtime::{Core, FaultPoint};
use crate::util::{Map, mix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Delay,
    Partition,
    Reset,
    Datagram,
    Kill,
    Power,
    Pause,
    Clock,
    Disk,
}

impl Kind {
    /// Replay values name a kind by its place here.
    pub(super) const ALL: [Self; 9] = [
        Self::Delay,
        Self::Partition,
        Self::Reset,
        Self::Datagram,
        Self::Kill,
        Self::Power,
        Self::Pause,
        Self::Clock,
        Self::Disk,
    ];

    pub(super) const fn bit(self) -> u16 {
        1 << self as u16
    }
}

const STOPS: u16 = Kind::Kill.bit() | Kind::Power.bit() | Kind::Pause.bit();

/// Something that a host is about to send.
#[derive(Clone, Copy)]
pub(super) struct Send<'a> {
    pub(super) socket: SocketId,
    pub(super) to: HostId,
    pub(super) is_datagram: bool,
    pub(super) length: usize,
    /// At least the first byte, if there is one.
    pub(super) start: &'a [u8],
}

/// What a host is about to do.
#[derive(Clone, Copy)]
enum Step<'a> {
    Poll(Site),
    Send(Send<'a>),
    Disk(DiskStep<'a>),
}

/// What a fault does to the very step that it comes before.
enum StepFault {
    Send(SendFault),
    Disk(DiskFault),
}

#[derive(Clone, Copy)]
struct Point<'a> {
    host: HostId,
    step: Step<'a>,
}

impl Point<'_> {
    /// The other end of the link that the step uses.
    fn peer(self) -> Option<HostId> {
        match self.step {
            Step::Send(send) if send.to != self.host => Some(send.to),
            _ => None,
        }
    }

    /// Points of one series are counted together, and the count names each. A series is about one
    /// host or link, so that a name survives the shrinking away of faults elsewhere.
    fn series(self) -> u64 {
        let sort = match self.step {
            Step::Poll(_) => 0,
            Step::Disk(_) => 1,
            Step::Send(send) => 2 + u64::from(send.to.0),
        };
        u64::from(self.host.0) << 32 | sort
    }

    /// Points of one class are much alike, as heartbeats are, so that rare ones can get their share.
    fn class(self) -> u64 {
        match self.step {
            Step::Poll(site) => mix(site.line().into(), site.file().len() as u64),
            Step::Disk(step) => step.action.class(),
            Step::Send(send) => {
                let size = usize::BITS - send.length.leading_zeros();
                mix(size.into(), send.start.first().copied().unwrap_or(0).into())
            }
        }
    }
}

/// One call of [`chaos`](super::chaos()).
#[derive(Clone)]
struct ChaosRule {
    id: FaultId,
    /// Sorted.
    hosts: std::rc::Rc<[HostId]>,
    faults: Faults,
    site: Site,
}

impl ChaosRule {
    fn has(&self, host: HostId) -> bool {
        self.hosts.binary_search(&host).is_ok()
    }
}

#[derive(Default)]
pub(super) struct Chaos {
    rules: Vec<ChaosRule>,
    /// How many points of each series there have been.
    counts: Map<u64, u32>,
    /// The hosts that have been stopped, and may be still.
    stopped: std::collections::BTreeSet<HostId>,
}

impl Chaos {
    #[inline]
    pub(super) fn is_in_force(&self) -> bool {
        !self.rules.is_empty()
    }

    pub(super) fn allow(
        &mut self,
        id: FaultId,
        mut hosts: Vec<HostId>,
        faults: Faults,
        site: Site,
    ) {
        hosts.sort_unstable();
        hosts.dedup();
        self.rules.push(ChaosRule { id, hosts: hosts.into(), faults, site });
    }

    pub(super) fn withdraw(&mut self, id: FaultId) {
        self.rules.retain(|rule| rule.id != id);
    }

    /// Counts a point of a series, and returns its name.
    fn name_next(&mut self, series: u64) -> u64 {
        let count = self.counts.entry(series).or_default();
        *count += 1;
        mix(series, u64::from(*count))
    }

    /// A host has been killed, unpowered or paused, by anybody.
    pub(super) fn note_stop(&mut self, host: HostId) {
        self.stopped.insert(host);
    }
}

/// What becomes of an operation.
pub(super) enum SendOutcome {
    Goes(Option<SendFault>),
    /// Its host has been stopped just before it, so it does not happen, or not yet.
    Stopped,
}

impl World {
    pub(super) fn before_poll(&self, core: &Core, host: HostId, site: Site) {
        self.offer_faults(core, Point { host, step: Step::Poll(site) });
    }

    /// Only an exploration asks.
    pub(super) fn before_send(&self, core: &Core, host: HostId, send: Send<'_>) -> SendOutcome {
        match self.offer_faults(core, Point { host, step: Step::Send(send) }) {
            _ if self.is_caller_stopped() => SendOutcome::Stopped,
            Some(StepFault::Send(fault)) => SendOutcome::Goes(Some(fault)),
            _ => SendOutcome::Goes(self.vary(core, host, send)),
        }
    }

    fn offer_faults(&self, core: &Core, point: Point<'_>) -> Option<StepFault> {
        let hook = core.schedule_hook().filter(|_| self.chaos.borrow().is_in_force())?;
        let name = {
            let chaos = &mut *self.chaos.borrow_mut();
            chaos.stopped.retain(|host| !self.is_running(*host));
            chaos.name_next(point.series())
        };
        let kinds_of = |rule: &ChaosRule| self.possible_kinds(rule, point);
        let kinds = self.chaos.borrow().rules.iter().fold(0, |all, it| all | kinds_of(it));
        let offer = FaultPoint { name, class: point.class(), kinds, is_likely: false };
        let (kind, detail) = hook.choose_fault(offer)?;
        let kind = Kind::ALL[kind];
        let allows = |rule: &&ChaosRule| kinds_of(rule) & kind.bit() != 0;
        let rules = Vec::from_iter(self.chaos.borrow().rules.iter().filter(allows).cloned());
        inflict::inflict(self, core, (point, name), (kind, detail), &rules)
    }

    fn is_running(&self, host: HostId) -> bool {
        self.machine(host, |machine| machine.status == Status::Up) && !self.is_paused(host)
    }

    fn possible_kinds(&self, rule: &ChaosRule, point: Point<'_>) -> u16 {
        let chaos = self.chaos.borrow();
        let down = chaos.stopped.iter().filter(|host| rule.has(**host)).count();
        let stoppable = rule.hosts.len() - usize::from(rule.has(HostId::BODY));
        let mut kinds = Kind::Clock.bit();
        if down < rule.faults.most_down().min(stoppable) {
            kinds |= STOPS;
        }
        if self.machines.borrow().len() > 1 {
            kinds |= Kind::Partition.bit();
        }
        let is_its_link = point.peer().is_some_and(|peer| rule.has(peer) || rule.has(point.host));
        match point.step {
            Step::Send(send) if is_its_link => {
                kinds |= Kind::Delay.bit()
                    | if send.is_datagram { Kind::Datagram } else { Kind::Reset }.bit();
            }
            Step::Disk(step) if step.can_fail() && rule.has(point.host) => {
                kinds |= Kind::Disk.bit();
            }
            // An idle connection may be reset too.
            Step::Poll(_) if self.network.borrow().has_had_streams() => kinds |= Kind::Reset.bit(),
            _ => {}
        }
        kinds & rule.faults.kinds
    }
}
